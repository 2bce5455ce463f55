//! Nothing is dropped or done twice, wherever the process dies.

use rustix::process::Signal;
use serde_json::json;
use yabby_fakes::{Fault, Gate, Reply, Wire};

use crate::world::{GUEST, OWNER, World, assert_has};

fn add_rice() -> Reply {
    let edit = json!({ "oldText": "# List\n", "newText": "# List\n- rice\n" });
    Reply::call("edit", json!({ "path": "list.md", "edits": [edit] }))
}

#[tokio::test]
async fn an_update_served_again_after_a_kill_runs_once() {
    let world = World::new();
    world.write("list.md", "# List\n");
    world.model.script([add_rice(), Reply::text("Added.")]);
    let daemon = world.start().await;
    let update = world.telegram.say(OWNER, "add rice to the list");
    world.settle().await;
    daemon.kill().await;

    world.telegram.deliver(update);
    let _daemon = world.start().await;
    world.settle().await;
    assert_eq!(world.telegram.shown(OWNER, 1).await, ["Added."]);
    assert_eq!(world.model.requests().len(), 2);
    assert_eq!(world.read("list.md"), "# List\n- rice\n");
}

#[tokio::test]
async fn an_acknowledged_message_is_answered_after_a_kill() {
    let world = World::new();
    world.model.script([Reply::hang()]);
    let daemon = world.start().await;
    world.telegram.say(OWNER, "hello");
    world.telegram.until("the acknowledgement", |log| log.unconfirmed.is_empty()).await;
    world.model.request(0).await;
    daemon.kill().await;

    let _daemon = world.start().await;
    world.settle().await;
    assert_eq!(world.telegram.shown(OWNER, 1).await, ["re: hello"]);
    assert_eq!(world.model.request(1).await.messages.len(), 1);
}

#[tokio::test]
async fn nothing_is_acknowledged_while_it_cannot_be_stored() {
    let world = World::new();
    let daemon = world.start().await;
    world.telegram.until("the first poll", |log| log.polls > 0).await;
    let database = rusqlite::Connection::open(world.home().join("gateway.sqlite")).unwrap();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    world.telegram.say(OWNER, "hello");
    daemon.logs("messages cannot be stored").await;
    let polls = world.telegram.read(|log| log.polls);
    world.telegram.until("another poll", |log| log.polls > polls).await;
    assert_eq!(world.telegram.read(|log| log.unconfirmed.len()), 1);

    database.execute_batch("COMMIT").unwrap();
    world.settle().await;
    assert_eq!(
        world
            .telegram
            .read(|log| log.texts(OWNER))
            .iter()
            .filter(|text| *text == "re: hello")
            .count(),
        1
    );
}

#[tokio::test]
async fn a_turn_resumes_after_its_last_step_with_the_prompt_it_began_with() {
    for wire in Wire::ALL {
        let world = World::on(wire);
        world.write("list.md", "# List\n");
        world.model.script([
            add_rice().reasoning("rice it is"),
            Reply::hang(),
            Reply::text("Added."),
        ]);
        let daemon = world.start().await;
        world.telegram.say(OWNER, "add rice");
        let interrupted = world.model.request(1).await;
        daemon.kill().await;
        world.write("SOUL.md", "Edited while Yabby was down.");

        let _daemon = world.start().await;
        assert_eq!(world.telegram.shown(OWNER, 1).await, ["Added."]);
        assert_eq!(world.model.request(2).await.body, interrupted.body);
        assert_eq!(world.read("list.md"), "# List\n- rice\n");
    }
}

#[tokio::test]
async fn an_unsafe_call_that_was_cut_off_is_not_run_again() {
    let world = World::new();
    world.write("list.md", "# List\n");
    world.model.script([add_rice().and_call("read", json!({ "path": "list.md" })), Reply::hang()]);
    let daemon = world.start().await;
    world.telegram.say(OWNER, "add rice");
    world.model.request(1).await;
    daemon.kill().await;
    // A file tool is too quick to kill half-way, so this leaves what such a kill would: the edit
    // has happened, and its result was never recorded.
    let database =
        rusqlite::Connection::open(world.home().join("agents/main/agent.sqlite")).unwrap();
    let forget = "DELETE FROM entries WHERE message ->> 'role' = 'tool'";
    assert_eq!(database.execute(forget, []).unwrap(), 2);

    let _daemon = world.start().await;
    let resumed = world.model.request(2).await;
    assert_has(resumed.texts_of("tool")[0], "its outcome is unknown");
    assert_eq!(resumed.texts_of("tool")[1], "# List\n- rice\n");
}

#[tokio::test]
async fn a_send_in_flight_at_a_kill_is_repeated_with_a_mark() {
    let world = World::new();
    world.telegram.fail_sends([Fault::ShowThenHang]);
    let daemon = world.start().await;
    world.telegram.ask(OWNER, "hello").await;
    daemon.kill().await;

    let _daemon = world.start().await;
    world.settle().await;
    assert_eq!(world.telegram.shown(OWNER, 2).await, ["re: hello", "(possible repeat)\nre: hello"]);
    assert_eq!(world.model.requests().len(), 1);
}

#[tokio::test]
async fn a_turn_that_keeps_dying_is_parked_and_explained() {
    let world = World::new();
    world.model.script([Reply::hang(), Reply::hang(), Reply::hang()]);
    world.telegram.say(OWNER, "poison");
    for attempt in 0..3 {
        let daemon = world.start().await;
        world.model.request(attempt).await;
        // The owner's /status is answered from the same database, so the turn's start is on disk.
        world.telegram.ask(OWNER, "/status").await;
        world.status_when(|status| status["queues"]["unsent"] == 0).await;
        daemon.kill().await;
    }
    let _daemon = world.start().await;
    assert_has(&world.telegram.shown(OWNER, 4).await[3], "went down 3 times");
    assert_eq!(world.telegram.ask(OWNER, "still there?").await, "re: still there?");
    assert_eq!(world.model.requests().len(), 4);
}

#[tokio::test]
async fn sigterm_lets_a_running_turn_finish_and_keeps_what_waits() {
    let world = World::new();
    let gate = Gate::default();
    world.model.script([Reply::text("First.").after(&gate)]);
    let daemon = world.start().await;
    world.telegram.say(OWNER, "one");
    world.telegram.say(OWNER, "two");
    world.status_when(|status| status["queues"]["open"] == 2).await;
    world.model.request(0).await;

    let url = daemon.url().await;
    daemon.signal(Signal::TERM);
    daemon.logs("stopping").await;
    assert_eq!(crate::startup::get(&format!("{url}/readyz")).await.status(), 503);
    gate.open();
    assert_eq!(daemon.finish().await.code, 0);
    assert_eq!(world.telegram.shown(OWNER, 1).await, ["First."]);

    let _daemon = world.start().await;
    assert_eq!(world.telegram.shown(OWNER, 2).await, ["First.", "re: two"]);
}

#[tokio::test]
async fn a_turn_that_outlasts_the_drain_resumes_and_is_not_counted_as_a_crash() {
    let mut world = World::new();
    world.set("gateway.drainTimeoutSeconds", 0);
    world.model.script([Reply::hang(), Reply::hang(), Reply::hang()]);
    world.telegram.say(GUEST, "slow");
    for attempt in 0..3 {
        let daemon = world.start().await;
        world.model.request(attempt).await;
        assert_eq!(daemon.terminate().await.code, 0);
    }
    let _daemon = world.start().await;
    assert_eq!(world.telegram.shown(GUEST, 1).await, ["re: slow"]);
}

#[tokio::test]
async fn a_conversation_continues_after_a_restart_on_the_other_wire() {
    for [first, second] in [[Wire::Anthropic, Wire::OpenAi], [Wire::OpenAi, Wire::Anthropic]] {
        let mut world = World::on(first);
        world.model.script([Reply::call("list", "{}"), Reply::text("Noted: 42.").reasoning("hm")]);
        let daemon = world.start().await;
        world.telegram.ask(OWNER, "my number is 42").await;
        daemon.terminate().await;

        world.set("models.providers.fake.api", second.api());
        let _daemon = world.start().await;
        assert_eq!(world.telegram.ask(OWNER, "which number?").await, "re: which number?");
        let request = world.model.request(2).await;
        assert!(request.mentions("my number is 42") && request.mentions("Noted: 42."));
        assert_has(request.texts_of("tool")[0], "AGENTS.md");
    }
}
