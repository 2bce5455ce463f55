//! Finding the old home, leaving it alone, and refusing with a reason.

use serde_json::json;

use super::jobs::daily;
use super::old_home::contents;
use super::{MAIN, OldHome, Report, chain, said};
use crate::world::{OWNER, STRANGER, World, assert_has};

#[tokio::test]
async fn the_old_home_is_never_changed_whether_or_not_its_databases_are_open() {
    let world = World::bare();
    let old = OldHome::new(&world);
    old.pair("telegram", STRANGER);
    let _held_open = old.sessions();
    old.session(MAIN, &chain([said("only in the log")]));
    assert!(old.path("agents/main/agent/openclaw-agent.sqlite-wal").exists());
    assert!(!old.path("state/openclaw.sqlite-wal").exists());
    let before = contents(&old.path(""));

    world.import(&old).await.has("imported", "9000", "guest");
    let daemon = world.start().await;
    assert!(world.next_request(OWNER).await.mentions("only in the log"));
    daemon.terminate().await;
    assert!(contents(&old.path("")) == before);
    assert_eq!(
        contents(&world.home().join("tmp/import")).keys().filter(|path| path.is_file()).count(),
        0
    );
}

#[tokio::test]
async fn a_dry_run_writes_nothing_and_lists_what_an_import_does() {
    let mut world = World::bare();
    let old = OldHome::new(&world);
    old.write(".env", "FARES_KEY=fares-key-0123456789");
    old.session(MAIN, &chain([said("walnut")]));
    old.job(&daily("brief", json!({})));
    old.pair("telegram", STRANGER);
    world.env.push(("OPENCLAW_STATE_DIR", old.name().to_owned()));
    let foreseen = world.json(&["import", "openclaw", "--dry-run"]).await;
    assert!(!world.home().exists());
    assert_eq!(foreseen["items"], world.import(&old).await.0["items"]);
}

#[tokio::test]
async fn beside_a_running_gateway_only_a_dry_run_works() {
    let world = World::new();
    let (old, _daemon) = (OldHome::new(&world), world.start().await);
    old.session(MAIN, &chain([said("walnut")]));
    let refused = world.run(&["import", "openclaw", old.name()]).await;
    assert_eq!(refused.code, 1);
    ["a gateway is running", "Stop its service"]
        .iter()
        .for_each(|text| assert_has(&refused.stderr, text));
    Report(world.json(&["import", "openclaw", old.name(), "--dry-run"]).await).has(
        "imported",
        MAIN,
        "1 message",
    );
    assert!(world.all_sessions().await.is_empty());
}

#[tokio::test]
async fn a_wrong_folder_or_a_broken_config_is_named_with_the_fix() {
    let mut world = World::bare();
    let old = OldHome::new(&world);
    let refusal = async |world: &World, more: &[&str]| {
        let finished = world.run(&[&["import", "openclaw"], more].concat()).await;
        assert_ne!(finished.code, 0);
        finished.stderr
    };
    assert_has(refusal(&world, &[]).await, ".openclaw: No such file or directory");
    assert_has(
        refusal(&world, &[old.path("workspace").to_str().unwrap()]).await,
        "has no openclaw.json",
    );
    assert!(!world.home().exists());
    old.write("openclaw.json", "{\n  gateway: { port: 1 \n");
    assert_has(refusal(&world, &[old.name()]).await, "openclaw.json:2: not valid JSON5");
    world.env.push(("YABBY_HOME", format!("{}/yabby", old.name())));
    assert_has(refusal(&world, &[old.name()]).await, "set YABBY_HOME to a folder outside it");
    assert!(!old.path("yabby").exists());
}
