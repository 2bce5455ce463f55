//! `yabby doctor`

use std::fs::{self, Permissions};
use std::os::unix::fs::{FileExt, PermissionsExt};

use serde_json::{Value, json};
use yabby_fakes::{FakeTelegram, Platform, Telegram};

use crate::world::{World, assert_has, assert_lacks};

/// The level of the finding that has these words. Every problem must come with a fix.
#[track_caller]
fn level<'a>(findings: &'a Value, words: &str) -> &'a str {
    let all = findings.as_array().unwrap();
    assert!(all.iter().all(|finding| (finding["level"] == "ok") == finding["fix"].is_null()));
    let found = all.iter().find(|finding| finding["text"].as_str().unwrap().contains(words));
    found.unwrap_or_else(|| panic!("{words:?} is not in {findings:#}"))["level"].as_str().unwrap()
}

#[tokio::test]
async fn a_sound_home_passes_with_each_credential_used_and_the_gateway_undisturbed() {
    let world = World::of_all();
    let _daemon = world.start().await;
    world.discord.until("the Identify", |discord| discord.identifies.len() == 1).await;
    let findings = world.json(&["doctor"]).await;
    for words in [
        "is valid",
        "is intact",
        "closed to other users",
        "fake/scripted answered",
        "@fake_bot",
        "opens Socket Mode",
        "intent is on",
    ] {
        assert_eq!(level(&findings, words), "ok");
    }
    assert_eq!(world.discord.read(|discord| discord.identifies.len()), 1);
    assert_has(world.output(&["doctor", "--offline"]).await, "Errors: 0");
    assert_eq!(world.model.requests().len(), 1);
}

#[tokio::test]
async fn each_problem_is_found_and_comes_with_its_fix() {
    let mut world = World::of_all();
    world.output(&["agent", "-m", "hello"]).await;
    world.configure(json!({
        "gateway": { "auth": { "token": "short-token" }, "colour": "red" },
        "models": { "providers": { "fake": { "apiKey": "wrong-model-key" } } },
        "channels": { "telegram": { "dmPolicy": "open", "allowFrom": ["*"] }, "slack": { "appToken": "xapp-wrong-token" } },
        "tools": { "exec": { "mode": "full" }, "guests": { "alsoAllow": ["ex*"] } },
    }));
    world.list::<Telegram>(Telegram::ROOM, json!({}));
    let rival = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    world.set("gateway.port", rival.local_addr().unwrap().port());
    world.write("SOUL.md", "Long. ".repeat(5_000));
    world.write("skills/odd/SKILL.md", "---\nname: [\n---\n");
    fs::set_permissions(world.home(), Permissions::from_mode(0o755)).unwrap();
    fs::set_permissions(world.home().join(".env"), Permissions::from_mode(0o644)).unwrap();
    world.telegram.change(|telegram| telegram.is_in_privacy_mode = true);
    world.slack.change(|slack| slack.scopes = Some("chat:write,im:history, users:read"));
    world.discord.change(|discord| discord.lacks_message_content = true);

    let findings = world.json(&["doctor"]).await;
    let warnings = [
        "colour",
        "/.env",
        "not running",
        "SOUL.md of agent main has",
        "odd/SKILL.md is broken",
        "short enough",
        "dmPolicy is open",
        "without asking",
        "privacy mode",
        "every guest of agent main",
        "lacks the scopes app_mentions:read, commands",
    ];
    assert_eq!(warnings.map(|words| level(&findings, words)), ["warning"; 11]);
    let errors = ["did not answer", "Slack refused the token", "intent is off", "cannot listen"];
    assert_eq!(errors.map(|words| level(&findings, words)), ["error"; 4]);
    assert_lacks(findings.to_string(), "users:read");
    assert_lacks(findings.to_string(), FakeTelegram::TOKEN);
    assert_eq!(world.run(&["doctor"]).await.code, 1);
}

#[tokio::test]
async fn a_bad_config_and_a_damaged_database_stop_no_other_check() {
    let mut world = World::new();
    world.output(&["agent", "-m", "hello"]).await;
    world.set("gateway.port", "many");
    let database = fs::File::options()
        .write(true)
        .open(world.home().join("agents/main/agent.sqlite"))
        .unwrap();
    database.write_all_at(&[0xff; 4096], 4096).unwrap();
    let findings = world.json(&["doctor"]).await;
    assert_eq!(
        ["gateway.port", "agent.sqlite", "@fake_bot"].map(|words| level(&findings, words)),
        ["error", "error", "ok"]
    );
}
