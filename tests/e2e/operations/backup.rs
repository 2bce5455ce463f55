//! `yabby backup` and `yabby restore`

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;
use yabby_fakes::Reply;

use crate::calling::result_of;
use crate::world::{OWNER, World, assert_has, assert_lacks, user_text};

const DATABASES: [&str; 2] = ["gateway.sqlite", "agents/main/agent.sqlite"];

impl World {
    async fn back_up(&self) -> String {
        let file = self.beside("backup.tar.gz").to_str().unwrap().to_owned();
        self.output(&["backup", &file]).await;
        file
    }

    fn assert_intact(&self) {
        for name in DATABASES {
            let verdict: String = self
                .database(name)
                .query_row("PRAGMA integrity_check", [], |row| row.get(0))
                .unwrap();
            assert_eq!(verdict, "ok", "{name}");
        }
    }

    /// Keeps eight chats busy until `work` is done, and each has had an answer since.
    async fn under_load<T>(&self, work: impl Future<Output = T>) -> T {
        let round = async || {
            let before = self.telegram.read(|log| log.sent.len());
            (1..=8).for_each(|user| drop(self.telegram.say(user, "busy")));
            self.telegram.until("a round of answers", |log| log.sent.len() >= before + 8).await;
        };
        round().await;
        let outcome = tokio::select! {
            outcome = work => outcome,
            () = async { loop { round().await } } => unreachable!(),
        };
        round().await;
        outcome
    }
}

fn open_world() -> World {
    let mut world = World::new();
    world.configure(
        json!({ "channels": { "telegram": { "dmPolicy": "open", "allowFrom": ["*"] } } }),
    );
    world
}

#[tokio::test]
async fn a_backup_taken_under_load_restores_to_a_home_that_is_intact_and_answers() {
    let world = open_world();
    world.write("memory/筆記.md", "Likes tea.");
    symlink("AGENTS.md", world.path("link.md")).unwrap();
    let daemon = world.start().await;
    world.telegram.ask(OWNER, "the word is walnut-62").await;
    let file = world.under_load(world.back_up()).await;
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_has(world.refusal(&["restore", &file, "--force"]).await, "stop it first");
    world.settle().await;
    world.telegram.ask(OWNER, "said afterwards").await;
    world.settle().await;
    daemon.terminate().await;

    fs::remove_dir_all(world.home()).unwrap();
    world.output(&["restore", &file]).await;
    world.assert_intact();
    assert_eq!(world.read("memory/筆記.md"), "Likes tea.");
    assert!(world.path("link.md").is_symlink());
    let _daemon = world.start().await;
    assert_eq!(world.idle().await["queues"]["undelivered"], 0);
    assert_eq!(world.telegram.ask(OWNER, "which word?").await, "re: which word?");
    let history = user_text(&world.model.requests().pop().unwrap());
    assert_has(&history, "walnut-62");
    assert_lacks(&history, "said afterwards");
}

/// Closing any handle on a database's file would drop the daemon's locks, and a second process would
/// then take itself for the last one and remove the log.
#[tokio::test]
async fn nothing_that_touches_the_databases_during_writes_costs_the_daemon_its_locks() {
    let world = open_world();
    let _daemon = world.start().await;
    world.model.improvise(|request| Reply::text(&format!("re: {}", request.last_line())));
    world.telegram.ask(OWNER, "hello").await;
    for (name, link) in DATABASES.iter().zip(["one.md", "MEMORY.md"]) {
        symlink(world.home().join(name), world.path(link)).unwrap();
        for path in [link.to_owned(), format!("../{name}")] {
            assert_lacks(result_of(&world, "read", json!({ "path": path })).await, "SQLite format");
        }
    }
    world.run(&["memory", "search", "anything"]).await;
    world
        .under_load(async { (world.back_up().await, world.run(&["doctor", "--offline"]).await) })
        .await;
    world.settle().await;
    world.assert_intact();
    for name in DATABASES {
        assert!(world.home().join(format!("{name}-wal")).exists(), "{name} was not locked");
    }
    assert_eq!(world.telegram.ask(OWNER, "still there?").await, "re: still there?");
}

#[tokio::test]
async fn a_restore_overwrites_nothing_and_a_damaged_backup_changes_nothing() {
    let world = World::new();
    world.output(&["agent", "-m", "hello"]).await;
    let file = world.back_up().await;
    assert_has(world.refusal(&["backup", &file]).await, "exists already");
    world.write("AGENTS.md", "Edited since.");
    assert_has(world.refusal(&["restore", &file]).await, "--force");

    let (whole, damaged) = (fs::read(&file).unwrap(), world.beside("damaged"));
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;
    for bytes in [&whole[..whole.len() / 2], &flipped, b"not a backup"] {
        fs::write(&damaged, bytes).unwrap();
        assert_has(
            world.refusal(&["restore", damaged.to_str().unwrap(), "--force"]).await,
            "nothing was changed",
        );
        assert_eq!(world.read("AGENTS.md"), "Edited since.");
    }
    let printed = world.output(&["restore", &file, "--force"]).await;
    let aside =
        printed.split("What was there is in ").nth(1).unwrap().trim_end().trim_end_matches('.');
    assert_eq!(
        fs::read_to_string(format!("{aside}/workspace/AGENTS.md")).unwrap(),
        "Edited since."
    );
    assert_eq!(world.read("AGENTS.md"), "Be helpful.");
}

#[tokio::test]
async fn a_workspace_outside_the_home_goes_back_only_where_nothing_is() {
    let mut world = World::new();
    let vault = world.beside("vault");
    world.set("agents.defaults.workspace", vault.to_str().unwrap());
    world.output(&["agent", "-m", "hello"]).await;
    fs::write(vault.join("SOUL.md"), "Then.").unwrap();
    let file = world.back_up().await;
    fs::write(vault.join("SOUL.md"), "Now.").unwrap();
    assert_has(world.output(&["restore", &file, "--force"]).await, "is left as it is");
    assert_eq!(fs::read_to_string(vault.join("SOUL.md")).unwrap(), "Now.");
    fs::remove_dir_all(&vault).unwrap();
    world.output(&["restore", &file, "--force"]).await;
    assert_eq!(fs::read_to_string(vault.join("SOUL.md")).unwrap(), "Then.");
}

#[tokio::test]
async fn linked_database_folders_and_a_config_that_needs_the_gateways_variables_lose_nothing() {
    let (mut world, elsewhere) =
        (World::new(), tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap());
    let vault = elsewhere.path().join("vault");
    world.set("agents.defaults.workspace", vault.to_str().unwrap());
    world.set("models.providers.fake.apiKey", "${MODEL_KEY}");
    let key = ("MODEL_KEY", yabby_fakes::FakeModel::KEY.to_owned());
    world.env.push(key.clone());
    world.output(&["agent", "-m", "walnut-62"]).await;
    fs::write(vault.join("SOUL.md"), "Mine.").unwrap();
    for (folder, moved) in [("agents/main", "one"), ("agents", "all")] {
        fs::rename(world.home().join(folder), world.beside(moved)).unwrap();
        symlink(world.beside(moved), world.home().join(folder)).unwrap();
    }
    world.env.clear();
    let file = world.back_up().await;

    [world.home(), vault.clone()].iter().for_each(|folder| fs::remove_dir_all(folder).unwrap());
    world.env.push(key);
    world.output(&["restore", &file]).await;
    assert_eq!(fs::read_to_string(vault.join("SOUL.md")).unwrap(), "Mine.");
    assert_has(world.output(&["sessions", "show", "agent:main:main"]).await, "walnut-62");
}
