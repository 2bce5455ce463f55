//! The agent at work while nobody talks to it.

use serde_json::{Value, json};
use yabby_fakes::Reply;

use crate::world::{OWNER, World, assert_has};

fn beating(checklist: &str) -> World {
    let mut world = World::new();
    world.set("agents.defaults.heartbeat.every", "1s");
    world.write("HEARTBEAT.md", checklist);
    world
}

fn has_beaten(status: &Value) -> bool {
    status["agents"][0]["heartbeat"]["lastAt"].is_string()
}

#[tokio::test]
async fn only_an_alert_reaches_the_owner_and_their_reply_is_understood() {
    let world = beating("- Check bills.md");
    world.write("bills.md", "rent");
    world.model.script([
        Reply::call("read", json!({ "path": "bills.md" })),
        Reply::text("HEARTBEAT_OK"),
        Reply::text("Rent is due."),
        Reply::hang(),
    ]);

    let _daemon = world.start().await;
    assert_eq!(world.telegram.shown(OWNER, 1).await, ["Rent is due."]);
    let second_beat = world.model.request(2).await;
    assert!(second_beat.mentions("- Check bills.md"));
    assert_eq!(second_beat.messages.len(), 1);

    world.model.request(3).await;
    world.telegram.ask(OWNER, "pay it").await;
    let reply = world.model.request(4).await;
    assert!(reply.mentions("[Your heartbeat sent this to the chat]\nRent is due."));
    assert_eq!(reply.texts_of("tool").len(), 0);
}

#[tokio::test]
async fn the_default_checklist_costs_no_model_call() {
    let world = beating(include_str!("../../workspaces/default/HEARTBEAT.md"));
    let _daemon = world.start().await;
    world.status_when(has_beaten).await;
    assert_eq!(world.model.requests().len(), 0);
    assert_has(world.run(&["status"]).await.stdout, "HEARTBEAT.md lists nothing");
}

#[tokio::test]
async fn with_nowhere_to_deliver_status_says_so_and_no_model_is_called() {
    let mut world = beating("- Check bills.md");
    world.set("commands", Value::Null);
    let expected = "nowhere to deliver: the bot has no owner yet";
    assert_has(world.run(&["status"]).await.stdout, expected);
    let _daemon = world.start().await;
    world.status_when(has_beaten).await;
    assert_has(world.run(&["status"]).await.stdout, expected);
    assert_eq!(world.model.requests().len(), 0);
}

#[tokio::test]
async fn a_failing_heartbeat_pauses_with_one_message_and_resumes_once_the_owner_is_answered() {
    let world = beating("- Check bills.md");
    let refusal = Reply::refuse(400, json!({}));
    world.model.script([refusal.clone(), refusal.clone(), refusal]);
    world.model.script([Reply::text("Here."), Reply::text("Back."), Reply::hang()]);
    let _daemon = world.start().await;
    assert_has(&world.telegram.shown(OWNER, 1).await[0], "keeps failing, so it is paused");
    world.telegram.ask(OWNER, "are you there?").await;
    assert_eq!(world.telegram.shown(OWNER, 3).await[1..], ["Here.", "Back."]);
}
