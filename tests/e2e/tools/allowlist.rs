//! The allowlist judges what the shell would run.

use serde_json::json;

use super::{audit, decide, exec, from, make_executable, propose, results, sh};
use crate::world::{OWNER, World, assert_has};

/// Each of these would make the file `marker`.
const RIDERS: [&str; 17] = [
    "date; touch marker",
    "date && touch marker",
    "date --wrong || touch marker",
    "date\ntouch marker",
    "date & touch marker",
    "date | tee marker",
    "date > marker",
    "date 2>/dev/null >marker",
    "date $(touch marker)",
    "date \"`touch marker`\"",
    "date <(touch marker; echo); wait $!",
    "X=$(touch marker) date",
    "date() { touch marker; }; date",
    "./date",
    "env touch marker",
    "sh -c 'touch marker'",
    "find . -name date -exec touch marker ';'",
];

fn listing(mode: &str) -> World {
    let mut world = World::new();
    let allowlist = ["date", "echo", "env", "find", "ls", "sh", "tr"];
    world.set("tools.exec", json!({ "mode": mode, "allowlist": allowlist }));
    world
}

#[tokio::test]
async fn nothing_rides_along_with_a_listed_program() {
    let world = listing("allowlist");
    world.write("date", "#!/bin/sh\ntouch marker\n");
    make_executable(&world.path("date"));
    let _daemon = world.start().await;
    let mut calls = Vec::from(RIDERS.map(|command| ("exec", json!({ "command": command }))));
    calls.push(("exec", json!({ "command": "date", "env": { "BASH_ENV": "./date" } })));
    for (call, result) in calls.iter().zip(results(&world, from(OWNER), &calls).await) {
        assert!(result.contains("and nothing else may run"), "{call:?}: {result}");
    }
    assert!(!world.path("marker").exists());
}

#[tokio::test]
async fn harmless_redirections_quotes_pipes_and_patterns_run_without_a_question() {
    let world = listing("ask");
    let _daemon = world.start().await;
    for (command, output) in [
        ("date +ok 2>/dev/null", "ok"),
        ("echo 'a; touch marker' \"it's\" 2>&1", "a; touch marker it's"),
        ("echo '$(touch marker)' \\`x\\`", "$(touch marker) `x`"),
        ("echo abc | tr a-c A-C && ls AG*.md", "ABC\nAGENTS.md"),
    ] {
        assert_eq!(sh(&world, OWNER, command).await, format!("[exit code 0]\n{output}"));
    }
    assert!(!world.path("marker").exists());
    assert_eq!(audit(&world, "why").await, ["tools.exec.allowlist"; 4]);
}

#[tokio::test]
async fn what_is_not_covered_is_asked_about_and_none_of_it_runs_until_then() {
    let world = listing("ask");
    let _daemon = world.start().await;
    let question = propose(&world, exec("date; touch marker")).await;
    assert_has(&question, "touch is not on tools.exec.allowlist");
    assert_has(propose(&world, exec("date $(touch marker)")).await, "it uses more of the shell");
    assert!(!world.path("marker").exists());
    decide(&world, OWNER, &question, "once").await;
    assert!(world.path("marker").exists());
}
