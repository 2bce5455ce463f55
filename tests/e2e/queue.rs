//! Messages that arrive while a turn runs.

use serde_json::json;
use yabby_fakes::{Gate, Message, Platform, Reply, Telegram};

use crate::world::{GUEST, OTHER_GUEST, OWNER, World, assert_has, user_text};

/// The owner says "one", and then the rest while the model is held at `gate`.
async fn interject(world: &World, rest: &[&str], gate: &Gate) -> Vec<String> {
    let before = world.telegram.read(|log| log.texts(OWNER).len());
    world.telegram.say(OWNER, "one");
    world.model.request(0).await;
    rest.iter().for_each(|text| drop(world.telegram.say(OWNER, text)));
    world.status_when(|status| status["queues"]["open"] == 1 + rest.len()).await;
    gate.open();
    world.settle().await;
    world.telegram.read(|log| log.texts(OWNER).split_off(before))
}

fn write_a_file(gate: &Gate) -> Reply {
    Reply::call("write", json!({ "path": "a.md", "content": "x" })).after(gate)
}

#[tokio::test]
async fn by_default_a_message_steers_the_running_turn() {
    let mut world = World::new();
    world.set("messages.queue", json!(null));
    let gate = Gate::default();
    world.model.script([write_a_file(&gate)]);
    let _daemon = world.start().await;
    assert_eq!(interject(&world, &["no, wait"], &gate).await, ["re: no, wait"]);
    assert_has(world.model.request(1).await.texts_of("tool")[0], "Not run");
    assert!(!world.path("a.md").exists());
}

#[tokio::test]
async fn someone_else_in_the_room_does_not_steer_it() {
    let mut world = World::of::<Telegram>();
    world.set("messages.queue.mode", "steer");
    world.set("channels.telegram.requireMention", false);
    let gate = Gate::default();
    world.model.script([write_a_file(&gate), Reply::text("Written.")]);
    let (_daemon, chat) = world.connect::<Telegram>().await;
    chat.write(Message::in_room(Telegram::ROOM, GUEST, "write it"));
    world.model.request(0).await;
    chat.write(Message::in_room(Telegram::ROOM, OTHER_GUEST, "no, wait"));
    world.status_when(|status| status["queues"]["open"] == 2).await;
    gate.open();
    assert_eq!(chat.shown(Telegram::ROOM, 2).await, ["Written.", "re: no, wait"]);
    assert!(!world.model.request(1).await.mentions("Not run"));
}

#[tokio::test]
async fn followup_gives_each_a_turn_and_collect_gives_them_one() {
    for (mode, expected) in [
        ("followup", &["First.", "re: two", "re: three"][..]),
        ("collect", &["First.", "re: three"]),
    ] {
        let mut world = World::new();
        world.set(
            "messages.queue",
            json!({ "mode": "interrupt", "byChannel": { "telegram": mode } }),
        );
        let gate = Gate::default();
        world.model.script([Reply::text("First.").after(&gate)]);
        let _daemon = world.start().await;
        assert_eq!(interject(&world, &["two", "three"], &gate).await, expected);
        assert_has(user_text(&world.model.request(1).await), "two");
    }
}

#[tokio::test]
async fn a_chat_that_never_pauses_is_answered_every_hundred_messages() {
    let mut world = World::new();
    world.set("messages.queue", json!({ "mode": "steer", "cap": 200 }));
    let gate = Gate::default();
    world.model.script([Reply::text("First.").after(&gate)]);
    let _daemon = world.start().await;
    let stream = Vec::from_iter((1..=150).map(|number| format!("line {number}")));
    let stream = Vec::from_iter(stream.iter().map(String::as_str));
    assert_eq!(interject(&world, &stream, &gate).await, ["First.", "re: line 100", "re: line 150"]);
}

#[tokio::test]
async fn interrupt_abandons_the_running_call() {
    let mut world = World::new();
    world.set("messages.queue.mode", "interrupt");
    world.model.script([Reply::hang()]);
    let _daemon = world.start().await;
    world.telegram.say(OWNER, "one");
    world.model.request(0).await;
    world.telegram.say(OWNER, "two");
    world.settle().await;
    assert_eq!(world.telegram.shown(OWNER, 1).await, ["re: two"]);
}

#[tokio::test]
async fn the_queue_command_outranks_the_config_until_it_is_reset() {
    for (commands, answers) in
        [(&["/queue collect"][..], 2), (&["/queue collect", "/queue reset"], 3)]
    {
        let world = World::new();
        let gate = Gate::default();
        world.model.script([Reply::text("First.").after(&gate)]);
        let _daemon = world.start().await;
        for command in commands {
            world.telegram.ask(OWNER, command).await;
        }
        assert_eq!(interject(&world, &["two", "three"], &gate).await.len(), answers);
    }
}

#[tokio::test]
async fn quick_messages_are_one_turn_with_a_debounce() {
    let mut world = World::new();
    world.set("messages.inbound.debounceMs", 1_000);
    let (_daemon, chat) = world.connect::<Telegram>().await;
    chat.say(OWNER, "one");
    chat.until("the acknowledgement", Telegram::is_acknowledged).await;
    chat.say(OWNER, "two");
    world.settle().await;
    assert_eq!(chat.shown(OWNER, 1).await, ["re: two"]);
    assert_has(user_text(&world.model.request(0).await), "one");
}

#[tokio::test]
async fn a_message_beyond_the_cap_is_refused_aloud_and_the_rest_are_answered() {
    let (mut world, gate) = (World::new(), Gate::default());
    world.set("messages.queue.cap", 1);
    world.model.script([Reply::text("First.").after(&gate)]);
    let _daemon = world.start().await;
    world.telegram.say(OWNER, "one");
    world.telegram.say(OWNER, "two");
    assert_has(world.telegram.ask(OWNER, "three").await, "Too many messages are waiting");
    gate.open();
    world.settle().await;
    assert_eq!(world.telegram.shown(OWNER, 3).await[1..], ["First.", "re: two"]);
}
