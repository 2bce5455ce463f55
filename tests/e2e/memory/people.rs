//! `yabby people`

use std::fs;
use std::path::Path;

use serde_json::json;
use yabby_fakes::{Reply, Telegram};

use crate::channel::mention;
use crate::world::{GUEST, OTHER_GUEST, World, assert_has, assert_lacks};

/// The files below a folder that hold the text, databases and their logs included.
fn holding(folder: &Path, text: &str) -> Vec<String> {
    let look = |entry: std::io::Result<fs::DirEntry>| match entry.unwrap().path() {
        path if path.is_dir() => holding(&path, text),
        path => Vec::from_iter(
            String::from_utf8_lossy(&fs::read(&path).unwrap_or_default())
                .contains(text)
                .then(|| path.display().to_string()),
        ),
    };
    fs::read_dir(folder).unwrap().flat_map(look).collect()
}

#[tokio::test]
async fn a_guest_is_exported_whole_and_then_erased_from_every_file() {
    let world = World::of::<Telegram>();
    let _daemon = world.start().await;
    world.telegram.ask(GUEST, "my word is walnut1").await;
    world.result_for(GUEST, "memory_save", json!({ "text": "walnut2", "to": "always" })).await;
    world.result_for(GUEST, "write", json!({ "path": "MEMORY.md", "content": "walnut3" })).await;
    let job = json!({ "schedule": { "kind": "every", "everyMs": 86_400_000 }, "payload": { "kind": "message", "text": "walnut4" } });
    world.result_for(GUEST, "cron", json!({ "action": "add", "job": job })).await;
    world.result_for(GUEST, "memory_search", json!({ "query": "walnut1" })).await;
    world.write("users/telegram-2000/attachments/photo.txt", "walnut5");
    world.model.script([Reply::text("Noted."), Reply::text("Noted.")]);
    world.telegram.answer_to(mention::<Telegram>(GUEST, "in the room, walnut6")).await;
    world.telegram.answer_to(mention::<Telegram>(OTHER_GUEST, "in the room, almond")).await;
    world.telegram.ask(OTHER_GUEST, "my word is almond").await;
    world.settle().await;

    let out = world.home().with_file_name("export");
    world.run(&["people", "export", "telegram:2000", "--out", out.to_str().unwrap()]).await;
    assert!((1..=6).all(|number| !holding(&out, &format!("walnut{number}")).is_empty()));
    assert_eq!(holding(&out, "almond"), [""; 0]);

    assert_has(
        world.run(&["people", "erase", "telegram:1000", "--yes"]).await.stderr,
        "is the owner",
    );
    let asked = world.run(&["people", "erase", "telegram:2000"]).await.stderr;
    assert_has(
        asked,
        "folders 1, conversations 1, messages in rooms 1, versions 2, jobs 1. Add --yes",
    );
    assert_has(world.run(&["people", "erase", "telegram:2000", "--yes"]).await.stdout, "Erased");
    assert_eq!(holding(&world.home(), "walnut"), [""; 0]);

    world.telegram.ask(GUEST, "hello again").await;
    assert_lacks(world.model.requests().pop().unwrap().body.to_string(), "walnut");
    assert_has(world.memory("search almond --of telegram:3000").await, "my word is almond");
    assert_eq!(world.json(&["usage"]).await["total"]["calls"], world.model.requests().len());
}

#[tokio::test]
async fn an_erasure_waits_for_notes_being_taken_and_covers_the_time_before_a_link() {
    let (mut world, gate) = (World::new(), yabby_fakes::Gate::default());
    world.set("memory.saveOnReset", true);
    let daemon = world.start().await;
    world.telegram.ask(GUEST, "walnut1").await;
    world.settle().await;
    daemon.terminate().await;
    world.set("session.identityLinks", json!({ "ann": ["telegram:2000"] }));
    let _daemon = world.start().await;
    world.telegram.ask(GUEST, "walnut2").await;
    world.model.script([Reply::text("1. walnut3").after(&gate)]);
    world.telegram.ask(GUEST, "/new").await;
    world.model.request(2).await;
    world
        .status_when(|status| status["queues"]["open"] == 1 && status["queues"]["unsent"] == 0)
        .await;
    let erasing = world.spawn(&["people", "erase", "telegram:2000", "--yes"]);
    gate.open();
    assert_has(erasing.finish().await.stdout, "conversations 3");
    assert_eq!(holding(&world.home(), "walnut"), [""; 0]);
}
