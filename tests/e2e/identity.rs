//! IDENTITY.md as the agent's outward face.

use serde_json::json;
use yabby_fakes::{Discord, File, Slack, Telegram};

use crate::channel::Channel;
use crate::world::{OWNER, World};

async fn the_profile_is_pushed_only_when_it_changes<P: Channel>() {
    let world = World::of::<P>();
    let avatar = File::photo("pip.jpg").bytes;
    world.write("pip.jpg", &avatar);
    world.write("IDENTITY.md", "- Name: Pip\n- Emoji: 🐦\n- Avatar: pip.jpg\n");
    let (daemon, chat) = world.connect::<P>().await;
    chat.recorded("a profile", |record| record.names.len() + record.avatars.len() == 2).await;
    world.dealt_with::<P>().await;
    daemon.terminate().await;

    let _daemon = world.connect::<P>().await;
    world.dealt_with::<P>().await;
    world.write("IDENTITY.md", "- Name: 小航\n- Emoji: 🐦\n- Avatar: pip.jpg\n");
    let record = chat.recorded("a new name", |record| record.names.len() > 1).await;
    assert_eq!(record.names, ["Pip 🐦", "小航 🐦"]);
    assert_eq!(record.avatars, [avatar]);
}

#[tokio::test]
async fn telegrams_profile_is_pushed_only_when_it_changes() {
    the_profile_is_pushed_only_when_it_changes::<Telegram>().await;
}

#[tokio::test]
async fn discords_profile_is_pushed_only_when_it_changes() {
    the_profile_is_pushed_only_when_it_changes::<Discord>().await;
}

#[tokio::test]
async fn the_stock_identity_and_a_channel_that_opts_out_leave_the_profile_alone() {
    for (name, syncs) in [("Yabby", true), ("Pip", false)] {
        let mut world = World::of_all();
        world.write("IDENTITY.md", format!("- Name: {name}\n- Emoji: 🦞\n"));
        for channel in ["telegram", "slack", "discord"] {
            world.set(&format!("channels.{channel}.syncProfile"), syncs);
        }
        let _daemon = world.connect::<Discord>().await;
        world.slack.ask(OWNER, "hello").await;
        world.dealt_with::<Telegram>().await;
        world.dealt_with::<Discord>().await;
        assert_eq!([world.telegram.record().names, world.discord.record().names].concat(), [""; 0]);
        assert_eq!(world.slack.record().messages[0].arguments["username"], json!(null));
    }
}

#[tokio::test]
async fn slack_gets_the_identity_with_each_message() {
    let avatar = "https://a.example/pip.png";
    for (line, field, icon) in [
        ("Emoji: 🐦".to_owned(), "icon_emoji", ":bird:"),
        (format!("Avatar: {avatar}"), "icon_url", avatar),
    ] {
        let world = World::of::<Slack>();
        world.write("IDENTITY.md", format!("- Name: Pip\n- {line}\n"));
        let (_daemon, slack) = world.connect::<Slack>().await;
        slack.ask(OWNER, "hello").await;
        let sent = slack.record().messages.remove(0).arguments;
        assert_eq!((&sent["username"], &sent[field]), (&json!("Pip"), &json!(icon)));
        // Such a post comes back with no `user`, and is still known for the bot's own.
        world.dealt_with::<Slack>().await;
        assert_eq!(world.model.requests().len(), 1);
    }
}

#[tokio::test]
async fn the_model_line_yields_to_the_agents_entry_and_must_name_a_configured_model() {
    for (line, entry, expected) in [
        ("fake/chosen", None, "chosen"),
        ("fake/chosen", Some("fake/own"), "own"),
        ("nowhere/chosen", None, "scripted"),
    ] {
        let mut world = World::new();
        world.set("models.providers.fake.models", json!([{ "id": "chosen" }, { "id": "own" }]));
        world.set("agents.list", json!([{ "id": "main", "model": entry }]));
        world.write("IDENTITY.md", format!("- Name: Pip\n- Model: {line}\n"));
        world.run(&["agent", "-m", "hello"]).await;
        assert_eq!(world.model.request(0).await.body["model"], expected);
    }
}
