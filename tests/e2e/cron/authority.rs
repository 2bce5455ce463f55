//! A job has no more authority than its creator has now, and never stalls on a question.

use serde_json::{Value, json};
use yabby_fakes::{Message, Record, Reply, Telegram};

use super::{add, reminder, string, task, with};
use crate::channel::{Channel, mention};
use crate::world::{GUEST, OTHER_GUEST, OWNER, World, assert_has, assert_lacks};

async fn call(world: &World, user: i64, arguments: Value) -> String {
    world.use_tool::<Telegram>(Message::direct(user, "please"), arguments).await
}

fn command(script: &str) -> Value {
    with(reminder(""), "payload", json!({ "kind": "command", "argv": ["sh", "-c", script] }))
}

fn delete(path: &str) -> Reply {
    Reply::call("delete", json!({ "path": path }))
}

/// Every deletion needs approval, and there are two files to delete.
fn careful() -> World {
    let mut world = World::new();
    let script = r#"[ "$YABBY_TOOL" != delete ] || echo '{"decision": "ask"}'"#;
    let hook = json!({ "events": ["before_tool_call"], "command": ["sh", "-c", script] });
    world.set("hooks.internal.entries.careful", hook);
    world.write("a.txt", "");
    world.write("b.txt", "");
    world
}

/// The owner asks for a call that needs approval. Returns the question.
async fn propose(world: &World, call: Reply) -> String {
    world.model.script([call]);
    world.telegram.ask(OWNER, "please").await
}

async fn decide(world: &World, question: &str, verdict: &str) {
    world.telegram.say(OWNER, question.lines().find(|line| line.ends_with(verdict)).unwrap());
    world.settle().await;
}

#[tokio::test]
async fn a_guest_sees_and_manages_only_their_own_jobs() {
    let world = World::new();
    let _daemon = world.start().await;
    let owners = world.hourly(&["--text", "the owner's"]).await;
    call(&world, OTHER_GUEST, add(reminder("the neighbour's"))).await;
    let neighbours = world.newest_job().await;
    call(&world, GUEST, add(reminder("my own"))).await;
    let (own, before) = (world.newest_job().await, world.jobs().await);

    let listed = call(&world, GUEST, json!({ "action": "list" })).await;
    for list in [listed, world.telegram.ask(GUEST, "/cron").await] {
        assert_eq!([&own, &owners, &neighbours].map(|id| list.contains(id)), [true, false, false]);
    }
    for action in ["get", "update", "run", "runs", "remove"] {
        let arguments = json!({ "action": action, "jobId": neighbours, "job": { "name": "x" } });
        assert_has(call(&world, GUEST, arguments).await, "there is no job");
    }
    assert_has(world.telegram.ask(GUEST, &format!("/cron rm {owners}")).await, "There is no job");
    assert_eq!(world.jobs().await, before);
    assert_has(world.telegram.ask(GUEST, &format!("/cron rm {own}")).await, "Removed");
}

#[tokio::test]
async fn a_group_is_shown_none_of_the_owners_private_jobs() {
    let world = World::of::<Telegram>();
    let _daemon = world.start().await;
    world.hourly(&["--text", "See the doctor."]).await;
    world.use_tool::<Telegram>(mention::<Telegram>(GUEST, "please"), add(reminder("Bins."))).await;
    let list = world.telegram.answer_to(mention::<Telegram>(OWNER, "/cron")).await;
    assert_has(&list, "Bins.");
    assert_lacks(&list, "doctor");
}

#[tokio::test]
async fn a_guest_stays_within_the_quota_and_has_none_of_the_owners_powers() {
    let mut world = World::new();
    world.set("cron.guestQuota.jobs", 1);
    let _daemon = world.start().await;
    let needs = json!([{ "tool": "delete", "arguments": { "path": "a.txt" } }]);
    let elsewhere = json!({ "channel": "telegram", "to": OTHER_GUEST });
    for (job, result) in [
        (with(reminder("x"), "schedule", json!({ "expr": "0,5 9 * * *" })), "at most every 15m"),
        (command("true"), "only the owner's job can run a command"),
        (with(task("x"), "needs", needs), "only the owner's job can make calls"),
        (with(reminder("x"), "delivery", elsewhere), "only the owner's job can deliver"),
        (reminder("first"), "next: "),
        (reminder("second"), "the limit of 1 jobs is reached"),
    ] {
        assert_has(call(&world, GUEST, add(job)).await, result);
    }
    assert_has(call(&world, OTHER_GUEST, add(reminder("first"))).await, "next: ");
    assert_eq!(world.jobs().await.len(), 2);
}

#[tokio::test]
async fn a_guests_job_reads_their_own_files_even_if_it_asks_for_the_main_session() {
    let world = World::new();
    world.write("MEMORY.md", "the owner's secret");
    world.write(&format!("{}/MEMORY.md", Telegram::folder_of(GUEST)), "the guest's note");
    let _daemon = world.start().await;
    world.telegram.ask(OWNER, "the owner's words").await;
    call(&world, GUEST, add(with(task("report"), "sessionTarget", "main"))).await;
    world.occur(&world.newest_job().await).await;
    let run = world.model.request(3).await;
    let known = ["the guest's note", "the owner's secret", "the owner's words"];
    assert_eq!(known.map(|text| run.mentions(text)), [true, false, false]);
    assert_eq!(world.telegram.shown(GUEST, 2).await[1], "re: report");
}

#[tokio::test]
async fn the_job_of_a_guest_who_is_no_longer_let_in_is_blocked() {
    let mut world = World::new();
    let daemon = world.start().await;
    call(&world, GUEST, add(task("report"))).await;
    world.set("channels.telegram.allowFrom", json!([OTHER_GUEST]));
    daemon.logs("reloaded the config").await;
    assert_eq!(world.occur(&world.newest_job().await).await["status"], "blocked");
    assert_has(&world.telegram.shown(OWNER, 1).await[0], "its creator is no longer let in");
    assert_eq!(world.telegram.shown(GUEST, 1).await, ["Done."]);
    assert_eq!(world.model.requests().len(), 2);
}

#[tokio::test]
async fn a_former_owners_jobs_keep_only_a_guests_authority() {
    let mut world = World::new();
    world.set("tools.exec.mode", "full");
    world.write("USER.md", "the owner's secret");
    let daemon = world.start().await;
    call(&world, OWNER, add(command("echo > ran"))).await;
    call(&world, OWNER, add(task("report"))).await;
    let ids = Vec::from_iter(world.jobs().await.iter().map(|job| string(&job["id"])));
    world.configure(json!({
        "commands": { "ownerAllowFrom": [Telegram::address(GUEST)] },
        "channels": { "telegram": { "allowFrom": [OWNER] } },
    }));
    daemon.logs("reloaded the config").await;

    assert_eq!(world.occur(&ids[0]).await["status"], "blocked");
    assert!(!world.path("ran").exists());
    assert_eq!(world.occur(&ids[1]).await["status"], "on time");
    assert!(!world.model.request(4).await.mentions("the owner's secret"));
}

#[tokio::test]
async fn a_command_is_approved_when_its_job_is_made_and_again_only_if_it_changes() {
    let world = World::new();
    let _daemon = world.start().await;
    let question = propose(&world, Reply::call("cron", add(command("echo 93% full")))).await;
    assert_has(&question, "echo 93% full");
    assert_eq!(world.jobs().await.len(), 0);
    decide(&world, &question, " once").await;

    let id = world.newest_job().await;
    let update = json!({ "action": "update", "jobId": id, "job": command("echo other") });
    decide(&world, &propose(&world, Reply::call("cron", update)).await, " deny").await;
    let calls = world.model.requests().len();
    world.occur(&id).await;
    assert_eq!(world.telegram.record().messages.pop().unwrap().text, "93% full");
    assert_eq!(world.model.requests().len(), calls);
}

#[tokio::test]
async fn the_exec_policy_stops_old_command_jobs_and_new_ones() {
    let mut world = World::new();
    let id = world.hourly(&["--", "sh", "-c", "echo > ran"]).await;
    world.set("tools.exec.mode", "deny");
    let _daemon = world.start().await;
    assert_eq!(world.occur(&id).await["status"], "blocked");
    assert!(!world.path("ran").exists());
    let refused = world.run(&["cron", "add", "--every", "1h", "--", "true"]).await;
    assert_has(refused.stderr, "tools.exec.mode forbids commands");
}

#[tokio::test]
async fn a_job_makes_the_calls_approved_as_its_needs_and_is_blocked_on_any_other() {
    let world = careful();
    let _daemon = world.start().await;
    let needs = json!([{ "tool": "delete", "arguments": { "path": "a.txt" } }]);
    let question = propose(&world, Reply::call("cron", add(with(task("tidy"), "needs", needs))));
    decide(&world, &question.await, " once").await;
    let id = world.newest_job().await;

    world.model.script([delete("a.txt"), Reply::text("Tidied."), delete("b.txt")]);
    assert_eq!(world.occur(&id).await["status"], "on time");
    assert_eq!(world.occur(&id).await["status"], "blocked");
    assert_eq!(["a.txt", "b.txt"].map(|file| world.path(file).exists()), [false, true]);
    world.idle().await;
    let alert = world.telegram.record().messages.pop().unwrap().text;
    assert_has(&alert, &format!("({id}) was blocked"));
    assert_has(&alert, "b.txt");
}

#[tokio::test]
async fn a_standing_approval_holds_for_jobs_across_a_restart_until_it_is_forgotten() {
    let world = careful();
    let daemon = world.start().await;
    decide(&world, &propose(&world, delete("a.txt")).await, " always").await;
    daemon.terminate().await;

    let _daemon = world.start().await;
    let id = world.hourly(&["-m", "tidy"]).await;
    world.write("a.txt", "");
    world.model.script([delete("a.txt"), Reply::text("Tidied."), delete("a.txt")]);
    world.occur(&id).await;
    assert!(!world.path("a.txt").exists());
    world.telegram.ask(OWNER, "/approve forget").await;
    assert_eq!(world.occur(&id).await["status"], "blocked");
}

#[tokio::test]
async fn a_standing_approval_holds_for_a_heartbeat_and_a_blocked_beat_is_reported() {
    let mut world = careful();
    world.set("agents.defaults.heartbeat.every", "1s");
    let _daemon = world.start().await;
    decide(&world, &propose(&world, delete("a.txt")).await, " always").await;
    world.write("a.txt", "");
    world.model.script([delete("a.txt"), delete("b.txt"), Reply::hang()]);
    world.write("HEARTBEAT.md", "- Tidy up");
    let is_told = |r: &Record| r.glimpses.iter().any(|t| t.contains("was blocked"));
    world.telegram.recorded("the report", is_told).await;
    assert_eq!(["a.txt", "b.txt"].map(|file| world.path(file).exists()), [false, true]);
}
