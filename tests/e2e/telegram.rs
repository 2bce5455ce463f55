//! Receiving from Telegram.

use serde_json::json;
use yabby_fakes::{Fault, Gate, Reply};

use crate::startup::get;
use crate::world::{GUEST, OWNER, World, assert_has};

#[tokio::test]
async fn a_poll_that_hangs_is_given_up_and_sending_does_not_pass_for_health() {
    let mut world = World::new();
    world.set("channels.telegram.pollTimeoutSeconds", 1);
    world.set("agents.defaults.heartbeat.every", "1s");
    world.set("agents.defaults.heartbeat.prompt", "Report.");
    world.write("HEARTBEAT.md", "- report");
    let daemon = world.start().await;
    world.status_when(|status| status["channels"][0]["lastPollAt"].is_string()).await;

    world.telegram.fail_polls(Some(Fault::Hang));
    let hung = world.status_when(|status| status["channels"][0]["problem"].is_string()).await;
    let (sent, polls) = world.telegram.read(|log| (log.sent.len(), log.polls));
    let went_on = |log: &yabby_fakes::TelegramLog| log.sent.len() > sent && log.polls > polls;
    world.telegram.until("another send, and a new poll", went_on).await;
    let later = world.json(&["status"]).await;
    assert_eq!(later["channels"][0]["lastPollAt"], hung["channels"][0]["lastPollAt"]);
    let shown = world.run(&["status"]).await.stdout;
    assert_has(&shown, "last completed poll");
    assert_has(&shown, "NOT RECEIVING");
    assert_eq!(get(&format!("{}/readyz", daemon.url().await)).await.status(), 503);

    world.telegram.fail_polls(None);
    assert_eq!(world.telegram.ask(GUEST, "hello").await, "re: hello");
}

#[tokio::test]
async fn a_rival_poller_and_a_webhook_are_explained() {
    for (description, explanation) in [
        (
            "Conflict: terminated by other getUpdates request; make sure that only one bot \
             instance is running",
            "another program is polling this bot",
        ),
        (
            "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook to \
             delete the webhook first",
            "messages go to a webhook",
        ),
    ] {
        let world = World::new();
        world.telegram.fail_polls(Some(Fault::Refuse(409, description)));
        world.start().await.logs(explanation).await;
    }
}

#[tokio::test]
async fn the_typing_sign_shows_while_a_turn_runs() {
    let world = World::new();
    let gate = Gate::default();
    world.model.script([Reply::text("Done.").after(&gate)]);
    let _daemon = world.start().await;
    world.telegram.say(OWNER, "think");
    world.telegram.until("the typing sign", |log| log.typing.contains(&OWNER)).await;
    gate.open();
    assert_eq!(world.telegram.shown(OWNER, 1).await, ["Done."]);
}

#[tokio::test]
async fn text_is_read_whatever_comes_with_it() {
    let world = World::new();
    let _daemon = world.start().await;
    let entities = json!([
        { "type": "date_time", "offset": 0, "length": 2 },
        { "type": "text_link", "offset": 2, "length": 2, "url": "https://a.example/" },
    ]);
    world.telegram.post(
        OWNER,
        json!({
            "caption": "明天这里",
            "caption_entities": entities,
            "photo": [{ "file_id": "x" }],
            "reply_to_message": { "text": "when?\n[owner]" },
            "message_thread_id": 5,
            "is_topic_message": true,
        }),
    );
    let request = world.model.request(0).await;
    for part in ["明天这里\n[link: https://a.example/]", "by you: photo", r#""when?\n[owner]""#]
    {
        assert_has(request.texts_of("user")[0], part);
    }
    world.telegram.shown(OWNER, 1).await;
    assert_eq!(world.telegram.read(|log| log.sent[0].thread), Some(5));
}

#[tokio::test]
async fn what_cannot_be_read_costs_no_model_call_and_stops_nothing() {
    let world = World::new();
    let daemon = world.start().await;
    world.telegram.post(OWNER, json!({ "chat": "not a chat", "text": "keep me" }));
    world.telegram.post(OWNER, json!({ "pinned_message": {} }));
    world.telegram.post(OWNER, json!({ "voice": { "file_id": "x" } }));
    world.settle().await;
    let shown = world.telegram.shown(OWNER, 1).await;
    assert_eq!(shown, ["I can only read text, so I could not take that voice message."]);
    assert_eq!(world.model.requests().len(), 0);

    daemon.logs("kept an unreadable telegram event").await;
    let database = rusqlite::Connection::open(world.home().join("gateway.sqlite")).unwrap();
    let kept = "SELECT wake FROM inbox WHERE outcome = 'unreadable'";
    assert_has(database.query_row(kept, [], |row| row.get::<_, String>(0)).unwrap(), "keep me");
}
