//! Cron jobs.

use serde_json::{Value, json};

use super::OldHome;
use crate::world::{GUEST, OWNER, World, assert_has, assert_lacks};

pub(super) fn daily(id: &str, more: Value) -> Value {
    let mut job = json!({
        "id": id, "name": id, "enabled": true, "sessionTarget": "isolated",
        "schedule": { "kind": "cron", "expr": "0 7 1 1 *", "tz": "Asia/Taipei" },
        "payload": { "kind": "agentTurn", "message": "Brief me", "toolsAllow": ["*"] },
    });
    job.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    job
}

#[tokio::test]
async fn a_job_arrives_paused_and_works_once_the_owner_resumes_it() {
    let world = World::bare();
    let old = OldHome::new(&world);
    old.job(&daily("brief", json!({ "delivery": { "mode": "announce", "channel": "telegram", "to": OWNER.to_string(), "bestEffort": true } })));
    let older = json!({
        "jobId": "Flight", "name": "flight", "schedule": { "kind": "at", "atMs": 4_102_444_800_000_i64 },
        "payload": { "kind": "agentTurn", "message": "Check in", "model": "gone/model", "deliver": true, "provider": "telegram", "to": GUEST },
    });
    old.write(
        "cron/jobs.json",
        format!("\u{feff}// Edited\r\n{}", json!({ "version": 1, "jobs": [older] })),
    );
    let report = world.import(&old).await;
    report.has("imported", "brief", "paused until `yabby cron resume brief`");
    report.has("changed", "flight", "does not list gone/model");

    let _daemon = world.start().await;
    let [brief, flight] = world.jobs().await.try_into().unwrap();
    assert!(
        [&brief, &flight]
            .iter()
            .all(|job| job["paused"] == "imported from OpenClaw" && job["nextAt"].is_null())
    );
    assert_eq!(flight["deliversTo"], "2000 on telegram");
    assert_eq!(world.cron(&["resume", "flight"]).await["nextAt"], "2100-01-01T00:00:00Z");
    assert_has(
        world.cron(&["resume", "brief"]).await["next"][0].as_str().unwrap(),
        "-01-01 07:00 +08:00",
    );
    world.cron(&["run", "brief"]).await;
    world.telegram.shown(OWNER, 1).await;
    assert!(world.model.request(0).await.mentions("Brief me"));
}

#[tokio::test]
async fn a_guests_job_has_a_guests_tools_and_is_not_theirs_to_resume() {
    let world = World::bare();
    let old = OldHome::new(&world);
    old.job(&daily(
        "theirs",
        json!({ "sessionKey": "agent:main:telegram:direct:2000", "sessionTarget": "main" }),
    ));
    world.import(&old).await.has("changed", "theirs", "a guest's tools");
    let _daemon = world.start().await;
    assert_lacks(world.telegram.ask(GUEST, "/cron resume theirs").await, "Brief me");
    assert!(world.jobs().await[0]["paused"].is_string());

    world.cron(&["run", "theirs"]).await;
    world.telegram.shown(GUEST, 2).await;
    assert!(!world.model.request(0).await.tools.contains(&"exec".into()));
}

#[tokio::test]
async fn a_job_that_would_do_more_or_something_else_here_stays_behind() {
    let world = World::bare();
    let old = OldHome::new(&world);
    let cases = [
        (
            "limited",
            json!({ "payload": { "kind": "agentTurn", "message": "x", "toolsAllow": ["read"] } }),
            "toolsAllow",
        ),
        ("watcher", json!({ "trigger": { "script": "x" } }), "no trigger"),
        ("stream", json!({ "schedule": { "kind": "stream" } }), "\"stream\""),
        ("script", json!({ "payload": { "kind": "script" } }), "\"script\""),
        ("abroad", json!({ "delivery": { "channel": "signal", "to": "1" } }), "signal"),
        ("upkeep", json!({ "declarationKey": "memory-core:dreaming" }), "upkeep"),
        ("orphan", json!({ "agentId": "gone" }), "no agent \"gone\""),
        (
            "shell",
            json!({ "sessionKey": "agent:main:telegram:group:-5", "payload": { "kind": "command", "argv": ["id"] } }),
            "run a command",
        ),
    ];
    cases.iter().for_each(|(id, more, _)| old.job(&daily(id, more.clone())));
    let report = world.import(&old).await;
    cases.iter().for_each(|(id, _, why)| report.has("unsupported", id, why));
    assert!(world.jobs().await.is_empty());
}
