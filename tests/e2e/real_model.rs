//! A real model behind the fake Telegram. `docs/testing.md` says how to run this.

use std::time::Duration;

use serde_json::json;
use yabby_fakes::Wire;

use crate::world::{OWNER, World, assert_has};

const URL_VARIABLE: &str = "YABBY_TEST_MODEL_URL";

/// A small model on a slow machine takes longer than any fake.
const PATIENCE: Duration = Duration::from_secs(900);

const WIRES: [Wire; 3] = [Wire::Anthropic, Wire::OpenAi, Wire::Responses];

async fn ask(world: &World, text: &str) -> String {
    let before = world.telegram.read(|log| log.sent.len());
    world.telegram.say(OWNER, text);
    assert!(world.telegram.reaches(PATIENCE, |log| log.sent.len() > before).await);
    world.settle().await;
    let answer = world.telegram.shown(OWNER, before + 1).await.swap_remove(before);
    println!("user: {text:.80}\nbot:  {answer:.200}");
    answer
}

#[tokio::test]
async fn a_real_model_answers_and_reads_a_file_on_each_wire_that_llama_cpp_serves() {
    let Ok(url) = std::env::var(URL_VARIABLE) else {
        return println!("skipped: {URL_VARIABLE} is not set");
    };
    for wire in WIRES {
        println!("--- {}", wire.api());
        let mut world = World::on(wire);
        world.set("models.providers.fake.baseUrl", url.as_str());
        world.set("models.providers.fake.models", json!([{ "id": "scripted", "maxTokens": 200 }]));
        world.set("tools.allow", json!(["read"]));
        world.write("notes.txt", "The locker code is 7291.");
        let _daemon = world.start().await;

        ask(&world, "What is the capital of France?").await;
        let last = async || {
            let session = world.json(&["sessions", "show", "agent:main:main"]).await;
            session["entries"].as_array().unwrap().clone()
        };
        assert_eq!(last().await.last().unwrap()["message"]["role"], "assistant");

        ask(&world, "/new").await;
        assert_has(ask(&world, "Read the file notes.txt").await, "7291");
        let entries = last().await;
        let call = &entries[1]["message"]["calls"][0];
        println!("call: {} {}", call["name"], call["arguments"]);
        assert_eq!(call["name"], "read");
        assert_eq!(entries[2]["message"]["content"], "The locker code is 7291.");
    }
}

/// The server's window must be 8,192 tokens. The config does not say so, and so it overflows.
#[tokio::test]
async fn a_real_overflow_is_recovered_from() {
    let Ok(url) = std::env::var(URL_VARIABLE) else {
        return println!("skipped: {URL_VARIABLE} is not set");
    };
    let mut world = World::new();
    world.set("models.providers.fake.baseUrl", url.as_str());
    world.set("models.providers.fake.timeoutSeconds", 300);
    world.set("models.providers.fake.models", json!([{ "id": "scripted", "maxTokens": 100 }]));
    world.set("tools.allow", json!(["read"]));
    let daemon = world.start().await;
    for day in 1..=5 {
        let log = String::from_iter(
            (0..100).map(|hour| format!("Day {day}, reading {hour}: {} mm of rain. ", hour * day)),
        );
        ask(&world, &format!("{log}Say only: noted.")).await;
    }
    daemon.logs("has a window of 8192 tokens").await;
    daemon.logs("compacted the history").await;
    ask(&world, "What is the capital of France?").await;
    let failed = "SELECT count(*) FROM inbox WHERE outcome != 'answered'";
    assert_eq!(world.database("gateway.sqlite").query_row(failed, [], |row| row.get(0)), Ok(0));
    let session = world.run(&["sessions", "show", "agent:main:main"]).await.stdout;
    assert_has(&session, "Day 1, reading 99");
    println!("{:.900}", session.split("sent as this summary:").last().unwrap());
}
