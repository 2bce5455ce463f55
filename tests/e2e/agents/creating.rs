//! The `create_agent` tool, and a new agent's first turn.

use std::fs;

use serde_json::{Value, json};
use yabby_fakes::Reply;

use super::{approval, is_for, last, requests_for, spawn};
use crate::world::{GUEST, OWNER, World, assert_has, assert_lacks};

fn create(id: &str) -> Value {
    json!({ "agentId": id, "name": "Scout", "purpose": "Find cheap flights" })
}

async fn create_and_approve(world: &World, arguments: Value) {
    world.model.script([Reply::call("create_agent", arguments), Reply::text("Made.")]);
    let question = world.telegram.ask(OWNER, "make one").await;
    world.telegram.say(OWNER, approval(&question).unwrap());
    world.settle().await;
}

async fn ids(world: &World) -> Vec<String> {
    let agents = world.json(&["agents", "list"]).await;
    agents.as_array().unwrap().iter().map(|a| a["id"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn a_new_agent_is_idle_can_be_given_work_and_leaves_the_config_as_written() {
    let mut world = World::new();
    world.set("agents.defaults.userTimezone", "${ZONE}");
    world.env.push(("ZONE", "Asia/Taipei".into()));
    let file = world.home().join("yabby.json");
    fs::write(&file, format!("// 我的設定\n{}", fs::read_to_string(&file).unwrap())).unwrap();
    let _daemon = world.start().await;

    create_and_approve(&world, create("scout")).await;
    let written = fs::read_to_string(&file).unwrap();
    assert!(written.starts_with("// 我的設定\n") && written.contains("${ZONE}"), "{written}");
    assert!(requests_for(&world, "scout").is_empty());

    world.model.script([Reply::call("agents_list", "{}")]);
    assert_has(world.telegram.ask(OWNER, "who is there?").await, "Find cheap flights");
    world.model.script([spawn(json!({ "agentId": "scout", "task": "look" }))]);
    world.telegram.say(OWNER, "send it");
    world.settle().await;
    assert_has(&requests_for(&world, "scout")[0].system, "Find cheap flights");
}

#[tokio::test]
async fn a_bad_wish_is_refused_with_the_reason_before_anyone_is_asked() {
    let world = World::new();
    let theirs = world.home().join("workspace-old/SOUL.md");
    fs::create_dir_all(theirs.parent().unwrap()).unwrap();
    fs::write(&theirs, "mine").unwrap();
    let _daemon = world.start().await;
    for (id, why) in [
        ("main", "already an agent main"),
        ("票規", "is no agent id"),
        ("../up", "is no agent id"),
        ("old", "is already there"),
    ] {
        world.model.script([Reply::call("create_agent", create(id))]);
        assert_has(world.telegram.ask(OWNER, "make one").await, why);
    }
    assert_eq!(ids(&world).await, ["main"]);
    assert_eq!(fs::read_to_string(theirs).unwrap(), "mine");
}

#[tokio::test]
async fn a_guest_makes_no_agent_even_if_policy_gives_them_the_tool() {
    let mut world = World::new();
    world.set("tools.guests.alsoAllow", json!(["create_agent"]));
    let _daemon = world.start().await;
    world.model.script([Reply::call("create_agent", create("scout"))]);
    assert_has(world.telegram.ask(GUEST, "make one").await, "only the owner");
    assert_eq!(ids(&world).await, ["main"]);
}

#[tokio::test]
async fn a_new_agent_has_no_tool_that_its_creator_lacks_now_or_later() {
    let mut world = World::new();
    world.set("agents.entries.main.tools.deny", json!(["exec"]));
    let _daemon = world.start().await;
    create_and_approve(&world, create("scout")).await;
    let tools = async || {
        world.run(&["agent", "--agent", "scout", "--message", "hi"]).await;
        requests_for(&world, "scout").pop().unwrap().tools.join(" ")
    };
    assert_lacks(tools().await, "exec");
    assert_has(tools().await, "web_fetch");

    world.run(&["config", "set", "agents.entries.main.tools.deny", "['web_fetch']"]).await;
    crate::world::eventually(tools, |tools| !tools.contains("web_fetch")).await;
}

#[tokio::test]
async fn a_created_agent_has_no_command_sandbox_or_delegate_beyond_its_creators() {
    let mut world = World::new();
    let main = json!({ "default": true, "tools": { "exec": { "mode": "allowlist", "allowlist": ["echo *"] } } });
    let scout = json!({
        "createdBy": "main",
        "sandbox": { "mode": "off" },
        "tools": { "exec": { "mode": "full", "allowlist": ["date", "echo hi"] } },
        "subagents": { "allowAgents": ["*"] },
    });
    world.set("agents.entries", json!({ "main": main, "scout": scout, "ops": {} }));
    let notes = async |agent| {
        world.json(&["tools", "--session", &format!("agent:{agent}:main")]).await["notes"][0]
            .to_string()
    };
    let _daemon = world.start().await;
    assert_eq!(notes("scout").await.replace("2 on", "1 on"), notes("main").await);

    let calls = Reply::call("exec", json!({ "command": "date" }))
        .and_call("sessions_spawn", json!({ "agentId": "ops", "task": "go" }));
    world.model.script([calls]);
    world.run(&["agent", "--agent", "scout", "--message", "go"]).await;
    let request = world.model.request(1).await;
    assert_has(request.texts_of("tool")[0], "Denied");
    assert_has(request.texts_of("tool")[1], "Not spawned");
    assert_has(world.run(&["agents", "rm", "scout"]).await.stdout, "Removed");
}

#[tokio::test]
async fn a_bootstrap_cannot_spawn_and_one_that_is_blocked_is_kept_and_reported() {
    let world = World::new();
    let _daemon = world.start().await;
    let mut wish = create("scout");
    wish["bootstrap"] = "Look around.".into();
    create_and_approve(&world, wish).await;
    world.model.script([Reply::call("exec", json!({ "command": "uname" }))]);
    assert_eq!(
        world.run(&["agent", "--agent", "scout", "--message", "hi"]).await.stdout,
        "re: hi\n"
    );
    assert!(!requests_for(&world, "scout")[0].tools.contains(&"sessions_spawn".into()));
    assert!(world.home().join("workspace-scout/BOOTSTRAP.md").exists());
    world.settle().await;
    assert_has(
        world.telegram.shown(OWNER, 1).await.pop().unwrap(),
        "scout could not set itself up",
    );
}

#[tokio::test]
async fn a_bootstrap_runs_once_for_the_owner_before_two_first_tasks() {
    let world = World::new();
    let _daemon = world.start().await;
    let mut wish = create("scout");
    wish["bootstrap"] = "Call yourself Magpie.".into();
    create_and_approve(&world, wish).await;

    world.model.improvise(|request| match last(request) {
        _ if !is_for(request, "scout") => Reply::text("NO_REPLY"),
        said if said.contains("just been created") => {
            Reply::call("write", json!({ "path": "IDENTITY.md", "content": "- Name: Magpie" }))
        }
        _ => Reply::text("fine"),
    });
    let task = |task: &str| json!({ "agentId": "scout", "task": task });
    world.model.script([spawn(task("one")).and_call("sessions_spawn", task("two"))]);
    world.telegram.say(GUEST, "go");
    world.settle().await;

    let requests = requests_for(&world, "scout");
    let is_birth = Vec::from_iter(requests.iter().map(|r| r.mentions("Call yourself Magpie.")));
    assert_eq!(is_birth, [true, true, false, false]);
    assert_has(&requests[0].system, "Audience: your owner");
    assert!(!world.home().join("workspace-scout/BOOTSTRAP.md").exists());
}
