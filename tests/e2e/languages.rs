//! The language of Yabby's own notices.

use crate::world::{GUEST, OWNER, World, assert_has};

#[tokio::test]
async fn notices_follow_the_script_that_each_person_last_wrote_in() {
    let world = World::new();
    let _daemon = world.start().await;
    for (said, notice) in [
        ("請問這個週末會下雨嗎", "新的對話"),
        ("will it rain this weekend?", "fresh conversation"),
        ("请问这个周末会下雨吗", "新的对话"),
    ] {
        world.telegram.ask(OWNER, said).await;
        assert_has(world.telegram.ask(OWNER, "/new").await, notice);
    }
    world.telegram.ask(GUEST, "hello").await;
    assert_has(world.telegram.ask(GUEST, "/new").await, "fresh conversation");
}

#[tokio::test]
async fn a_configured_language_holds_whatever_people_write() {
    for (language, said, notice) in [
        ("en", "请问这个周末会下雨吗", "fresh conversation"),
        ("zh-Hant", "请问这个周末会下雨吗", "新的對話"),
        ("zh-Hans", "hello", "新的对话"),
    ] {
        let mut world = World::new();
        world.set("messages.language", language);
        let _daemon = world.start().await;
        world.telegram.ask(OWNER, said).await;
        assert_has(world.telegram.ask(OWNER, "/new").await, notice);
    }
}
