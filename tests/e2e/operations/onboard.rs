//! `yabby onboard`

use std::fs;

use serde_json::json;
use yabby_fakes::{FakeModel, FakeSlack, FakeTelegram};

use crate::world::{OWNER, World, assert_has, assert_lacks};

/// Nothing is set but where the platforms are.
fn fresh() -> World {
    let mut world = World::bare();
    let (telegram, slack) = (world.telegram.url(), world.slack.url());
    world.configure(json!({ "gateway": { "port": 0 }, "channels": { "telegram": { "apiRoot": telegram }, "slack": { "apiRoot": slack } } }));
    world
}

fn saved(world: &World) -> String {
    fs::read_to_string(world.home().join(".env")).unwrap()
}

#[tokio::test]
async fn its_questions_lead_past_wrong_keys_to_a_bot_that_answers_its_owner() {
    let world = fresh();
    let (url, mut onboarding) = (format!("{}/v1", world.model.url()), world.spawn(&["onboard"]));
    let answers = [
        &["llama", "vllm", &url, "wrong-model-key", ""][..],
        &["vllm", &url, FakeModel::KEY, ""],
        &["", "4242:wrong-bot-token-0123456789abcdefghij"],
        &["1", FakeTelegram::TOKEN],
    ];
    for answer in answers.concat() {
        onboarding.type_line(answer).await;
    }
    let printed = onboarding.prints("Waiting for it").await;
    let code =
        printed.split("become its owner:").nth(1).unwrap().split_whitespace().next().unwrap();
    world.telegram.ask(OWNER, code).await;
    // Only a machine that runs systemd is offered the service.
    onboarding.type_line("no").await;
    let finished = onboarding.finish().await;
    assert_eq!(finished.code, 0, "{}", finished.stderr);
    assert_eq!(finished.stdout.matches("was not saved").count(), 2, "{}", finished.stdout);
    assert_has(&finished.stdout, "telegram:1000 is the owner");
    assert_lacks(&finished.stdout, FakeModel::KEY);
    assert_lacks(saved(&world), "wrong");

    assert_eq!(world.output(&["config", "get", "agents.defaults.model"]).await, "vllm/scripted\n");
    let _daemon = world.start().await;
    assert_has(world.telegram.ask(OWNER, "/whoami").await, "agent:main:main");
    assert_eq!(world.telegram.ask(OWNER, "hello").await, "re: hello");
}

#[tokio::test]
async fn flags_do_the_same_without_questions_and_can_be_repeated() {
    let mut world = fresh().with_systemd();
    world.env.push(("SLACK_APP_TOKEN", FakeSlack::APP_TOKEN.to_owned()));
    let url = format!("{}/v1", world.model.url());
    let model =
        ["onboard", "--provider", "openai", "--base-url", &url, "--model", "scripted", "--api-key"];
    assert_has(world.refusal(&[&model[..], &["wrong-model-key"]].concat()).await, "was not saved");
    assert_lacks(saved(&world), "wrong");

    let rest = [
        FakeModel::KEY,
        "--channel",
        "slack",
        "--bot-token",
        FakeSlack::BOT_TOKEN,
        "--owner",
        "U1000",
        "--service",
    ];
    for _ in 0..2 {
        world.output(&[&model[..], &rest].concat()).await;
    }
    assert_has(world.systemd_calls(), "restart yabby.service");
    assert_eq!(saved(&world).matches(FakeSlack::APP_TOKEN).count(), 1);
    assert_eq!(
        world.json(&["status"]).await["owners"],
        json!([{ "person": "slack:U1000", "pairedOn": null }])
    );
    assert_eq!(world.output(&["agent", "-m", "hello"]).await, "re: hello\n");
}

#[tokio::test]
async fn with_nobody_to_answer_it_points_to_the_flags() {
    assert_has(fresh().refusal(&["onboard"]).await, "--help");
}
