//! Chat commands.

use yabby_fakes::Reply;

use crate::world::{GUEST, OWNER, World, assert_has};

#[tokio::test]
async fn new_and_reset_start_afresh_and_keep_the_old_transcript() {
    let world = World::new();
    let _daemon = world.start().await;
    for (index, command) in ["/new", "/RESET@fake_bot"].into_iter().enumerate() {
        world.telegram.ask(OWNER, &format!("topic {index}")).await;
        assert_eq!(world.model.request(index).await.messages.len(), 1);
        assert_has(world.telegram.ask(OWNER, "/new and more").await, "Nothing was changed");
        assert_has(world.telegram.ask(OWNER, command).await, "fresh conversation");
    }
    assert_eq!(world.model.requests().len(), 2);
    let sessions = world.json(&["sessions", "list", "--all"]).await;
    let oldest = sessions[2]["id"].as_str().unwrap();
    assert_has(world.run(&["sessions", "show", oldest]).await.stdout, "re: topic 0");
}

#[tokio::test]
async fn status_and_stop_bypass_a_busy_lane() {
    let world = World::new();
    world.model.script([Reply::hang(), Reply::hang()]);
    let _daemon = world.start().await;
    assert_eq!(world.telegram.ask(OWNER, "/stop").await, "Nothing is running.");
    for (index, user) in [GUEST, OWNER].into_iter().enumerate() {
        world.telegram.say(user, "slow");
        world.model.request(index).await;
    }
    world.telegram.say(OWNER, "waiting");
    let status = world.telegram.ask(OWNER, "/status").await;
    for line in ["Model: fake/scripted", "agent:main:main", "with 1 waiting", "Heartbeat: off"] {
        assert_has(&status, line);
    }
    assert_eq!(world.telegram.ask(OWNER, "/stop").await, "Stopped. Waiting messages dropped: 1.");
    assert_eq!(world.telegram.ask(OWNER, "next").await, "re: next");
    let next = world.model.request(2).await;
    assert!(next.mentions("[Stopped by the user]") && !next.mentions("waiting"));

    let guests = world.telegram.ask(GUEST, "/status").await;
    assert!(guests.contains("Now: working") && !guests.contains("Heartbeat"), "{guests}");
}

#[tokio::test]
async fn help_is_free_and_other_slashes_are_for_the_agent() {
    let world = World::new();
    let _daemon = world.start().await;
    for command in ["/help", "/start"] {
        assert_has(world.telegram.ask(GUEST, command).await, "/stop: Stop what I am doing");
    }
    assert_eq!(world.telegram.ask(GUEST, "/etc/hosts?").await, "re: /etc/hosts?");
    assert_eq!(world.model.requests().len(), 1);
}

#[tokio::test]
async fn a_full_lane_refuses_aloud_and_still_takes_stop() {
    let world = World::new();
    world.model.script([Reply::hang()]);
    let _daemon = world.start().await;
    for _ in 0..=100 {
        world.telegram.say(GUEST, "more");
    }
    world.model.request(0).await;
    assert_has(world.telegram.ask(GUEST, "too many").await, "this one was not taken");
    assert_has(world.telegram.ask(GUEST, "/stop").await, "dropped: 100");
    assert_eq!(world.model.requests().len(), 1);
}
