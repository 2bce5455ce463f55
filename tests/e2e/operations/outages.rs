//! A full disk, and a channel that stays down.

use serde_json::json;
use yabby_fakes::{Gate, Platform, Reply, Slack};

use crate::world::{GUEST, OWNER, World, assert_has};

#[cfg(target_os = "linux")]
#[tokio::test]
async fn with_no_room_to_write_it_acknowledges_nothing_says_so_and_recovers() {
    let world = World::new();
    let daemon = world.start().await;
    world.telegram.ask(GUEST, "before").await;
    world.settle().await;

    daemon.limit_files(Some(0));
    world.telegram.say(GUEST, "during");
    assert_has(&world.telegram.shown(OWNER, 1).await[0], "I cannot store anything");
    assert_eq!(world.telegram.read(|log| log.unconfirmed.len()), 1);
    assert_has(world.output(&["status"]).await, "NOT STORING");
    let readiness =
        reqwest::Client::builder().no_proxy().build().unwrap().get(daemon.url().await + "/readyz");
    assert_eq!(readiness.send().await.unwrap().status(), 503);

    daemon.limit_files(None);
    assert_eq!(world.telegram.shown(GUEST, 2).await, ["re: before", "re: during"]);
    assert_has(&world.telegram.shown(OWNER, 2).await[1], "I can store messages again");
    assert!(world.settle().await["storageProblem"].is_null());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_disk_that_keeps_filling_is_not_taken_for_crashes() {
    use crate::world::eventually;

    let (world, gates) = (World::new(), <[Gate; 3]>::default());
    world.model.script(gates.iter().map(|gate| Reply::text("Not stored.").after(gate)));
    let daemon = world.start().await;
    world.telegram.say(GUEST, "hello");
    for (attempt, gate) in gates.iter().enumerate() {
        world.model.request(attempt).await;
        eventually(async || world.session_keys().await, |keys| !keys.is_empty()).await;
        let failures = daemon.logs("").await.matches("agent.sqlite").count();
        daemon.limit_files(Some(0));
        gate.open();
        daemon.logs_times("agent.sqlite", failures + 1).await;
        daemon.limit_files(None);
    }
    assert_eq!(world.telegram.shown(GUEST, 1).await, ["re: hello"]);
}

#[tokio::test]
async fn a_call_that_cannot_be_put_on_record_waits_until_it_can() {
    let (world, gate) = (World::new(), Gate::default());
    let write = Reply::call("write", json!({ "path": "list.md", "content": "rice" }));
    world.model.script([write.after(&gate), Reply::text("Added.")]);
    let daemon = world.start().await;
    world.telegram.say(OWNER, "add rice");
    world.model.request(0).await;
    let database = world.database("gateway.sqlite");
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    gate.open();
    daemon.logs("cannot write; retrying").await;
    assert!(!world.path("list.md").exists());

    drop(database);
    world.telegram.until("the answer", |log| log.texts(OWNER).contains(&"Added.".into())).await;
    assert_eq!(world.read("list.md"), "rice");
}

#[tokio::test]
async fn a_channel_that_stays_down_is_reported_through_another_and_so_is_its_return() {
    let mut world = World::new();
    world.add::<Slack>();
    world.set("gateway.channelDownSeconds", 1);
    world.set("channels.telegram.pollTimeoutSeconds", 1);
    world.telegram.go_down().await;
    let _daemon = world.start().await;
    let told = world.slack.shown(Slack::direct_chat(OWNER), 1).await.remove(0);
    assert_has(&told, "telegram is not receiving messages");
    assert_has(&told, "cannot reach");
    world.telegram.come_up().unwrap();
    assert_eq!(world.telegram.shown(OWNER, 1).await, ["telegram is receiving again."]);
}
