//! Consolidation.

use yabby_fakes::{Gate, Reply};

use crate::world::{GUEST, World, assert_has, assert_lacks};

const OLD_NOTE: &str = "# Home\nKeywords: address\n\nLives in Taipei.\n";
const SETTLED: &str = "=== memory/notes/home.md\n# Home\nKeywords: address\n\nLives in Tainan since 2026-05-02.\n\
                       === DELETE memory/notes/address.md\n=== MEMORY.md\n- Tainan: [[home]]\n=== END";

fn with_a_contradiction() -> World {
    let world = World::new();
    world.write("MEMORY.md", "- Lives in Taipei.\n");
    world.write("memory/notes/home.md", OLD_NOTE);
    world.write("memory/notes/address.md", "Her address is in Taipei.\n");
    world.write("memory/2026-05-02.md", "- Moved to Tainan today.\n");
    world.write("users/telegram-2000/memory/2026-05-02.md", "- The locker word is walnut-62.\n");
    world
}

fn is_untouched(world: &World) -> bool {
    world.read("MEMORY.md") == "- Lives in Taipei.\n"
        && world.read("memory/notes/home.md") == OLD_NOTE
        && world.path("memory/notes/address.md").exists()
}

#[tokio::test]
async fn a_consolidation_settles_a_contradiction_and_undo_brings_the_old_text_back() {
    let world = with_a_contradiction();
    world.model.improvise(|_| Reply::text(SETTLED));
    assert_has(world.memory("dream --dry-run").await, "-Lives in Taipei.\n+Lives in Tainan since");
    assert!(is_untouched(&world));
    let request = world.model.request(0).await;
    assert!(
        request.mentions("Moved to Tainan")
            && request.mentions("Lives in Taipei")
            && !request.mentions("walnut-62")
    );

    world.memory("dream").await;
    assert_has(world.read("memory/notes/home.md"), "Tainan");
    assert_has(world.memory("search Tainan").await, "memory/notes/home.md");
    assert!(!world.path("memory/notes/address.md").exists());
    assert_has(world.memory("dream").await, "Nothing is new");
    assert_eq!(world.model.requests().len(), 2);
    assert_has(world.memory("undo").await, "dreaming");
    assert!(is_untouched(&world));
}

#[tokio::test]
async fn an_answer_that_is_cut_off_oversteps_or_comes_too_late_changes_nothing() {
    let world = with_a_contradiction();
    let long = format!("=== MEMORY.md\n{}\n=== END", "- a fact\n".repeat(500));
    for (answer, why) in [
        (SETTLED.trim_end_matches("=== END"), "did not end with"),
        (
            &SETTLED.replace("memory/notes/address.md", "memory/2026-05-02.md"),
            "may not write memory/2026-05-02.md",
        ),
        (&SETTLED.replace("=== MEMORY.md", "=== AGENTS.md"), "may not write AGENTS.md"),
        (&SETTLED.replace("=== MEMORY.md", "=== memory/notes/../../SOUL.md"), "may not write"),
        (&long, "over its 4000"),
    ] {
        world.model.script([Reply::text(answer), Reply::text(answer)]);
        assert_has(world.memory("dream").await, why);
        assert!(is_untouched(&world));
    }

    let gate = Gate::default();
    world.model.script([Reply::text(SETTLED).after(&gate)]);
    let dreaming = world.spawn(&["memory", "dream"]);
    world.model.request(10).await;
    world.write("MEMORY.md", "- Written meanwhile.\n");
    gate.open();
    assert_has(dreaming.finish().await.stderr, "MEMORY.md has been changed since");
    assert_eq!(world.read("memory/notes/home.md"), OLD_NOTE);
    assert_has(world.memory("log").await, "has been changed yet");
}

#[tokio::test]
async fn one_that_is_killed_or_stops_between_two_files_loses_no_note() {
    let world = with_a_contradiction();
    world.model.script([Reply::text(SETTLED).then_stall()]);
    let dreaming = world.spawn(&["memory", "dream"]);
    world.model.request(0).await;
    dreaming.kill().await;
    assert!(is_untouched(&world));

    // The second file cannot be written, which leaves what a kill at that point would.
    std::fs::create_dir(world.path(".yabby-draft")).unwrap();
    world.model.script([Reply::text(SETTLED)]);
    world.memory("dream").await;
    assert_has(world.read("memory/notes/home.md"), "Tainan");
    assert!(
        world.path("memory/notes/address.md").exists()
            && world.read("MEMORY.md").contains("Taipei")
    );
    world.memory("undo").await;
    assert!(is_untouched(&world));
}

#[tokio::test]
async fn a_guests_notes_are_consolidated_apart() {
    let world = with_a_contradiction();
    let _daemon = world.start().await;
    world.model.script([Reply::text("=== MEMORY.md\n- walnut-62\n=== END")]);
    world.memory("dream --of telegram:2000").await;
    assert_lacks(world.model.request(0).await.body.to_string(), "Tai");
    assert_eq!(world.read("users/telegram-2000/MEMORY.md"), "- walnut-62\n");
    assert!(is_untouched(&world));
    assert_has(world.telegram.ask(GUEST, "/memory").await, "dreaming: MEMORY.md");
    assert_lacks(world.memory("log").await, "dreaming");
}

#[tokio::test]
async fn files_too_large_for_one_pass_are_read_and_shrunk_over_several() {
    let world = World::new();
    let facts = |kind: &str, count| {
        String::from_iter(
            (0..count).map(|number| format!("- {kind}{number}。{}\n", "貓".repeat(30))),
        )
    };
    world.write("MEMORY.md", facts("索引", 300));
    world.write("memory/2026-05-02.md", facts("日記", 700));
    world.model.improvise(|_| Reply::text("=== MEMORY.md\n- Short.\n=== END"));
    let _daemon = world.start().await;
    for _ in 0..5 {
        world.memory("dream").await;
    }
    let read = String::from_iter(
        world.model.requests().iter().map(|request| request.texts_of("user").concat()),
    );
    assert!(
        (0..700).all(|number| read.contains(&format!("日記{number}。")))
            && (0..300).all(|number| read.contains(&format!("索引{number}。")))
    );
    assert_eq!(world.read("MEMORY.md"), "- Short.\n");
}
