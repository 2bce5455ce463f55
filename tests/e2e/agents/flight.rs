//! The worked example, with its own config, workspace and booking server.

#[path = "../../../examples/flight/script.rs"]
mod script;

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use yabby_booking::Desk;
use yabby_fakes::{FakeModel, FakeSlack, Gate, Platform, Slack};

use super::{approval, column, is_for, outcomes, requests_for, transcripts};
use crate::channel::Channel;
use crate::world::{GUEST, OTHER_GUEST, OWNER, Process, World, assert_has, assert_lacks};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const PASSENGERS_NAME: &str = "林雅婷";

#[derive(Clone, Copy, PartialEq)]
enum Kill {
    Never,
    /// With the step before it committed.
    DuringEachModelCall,
    /// While the answer is being stored, its call run or its reply sent.
    JustAfterEachAnswer,
}

struct Story {
    world: World,
    daemon: Option<Process>,
    kill: Kill,
    kills: u64,
    /// Holds back the answer to each request that the model has not had before.
    held: mpsc::UnboundedReceiver<Gate>,
}

impl Story {
    async fn begin(kill: Kill, booking_url: &str) -> Self {
        let (mut world, repository) = (World::bare(), Path::new(REPOSITORY));
        world.env = vec![
            ("SLACK_BOT_TOKEN", FakeSlack::BOT_TOKEN.into()),
            ("SLACK_APP_TOKEN", FakeSlack::APP_TOKEN.into()),
            ("OPENAI_API_KEY", FakeModel::KEY.into()),
            ("OPENAI_BASE_URL", format!("{}/v1", world.model.url())),
        ];
        let mut copy = tokio::process::Command::new("cp");
        fs::create_dir_all(world.home()).unwrap();
        copy.arg("-R").arg(repository.join("workspaces/flight"));
        assert!(copy.arg(world.home().join("workspace-flight")).status().await.unwrap().success());
        fs::copy(repository.join("config/flight.json"), world.home().join("yabby.json")).unwrap();
        for (key, value) in [
            ("gateway.port", json!(0)),
            ("mcp.servers.booking.url", json!(booking_url)),
            ("channels.slack.apiRoot", json!(world.slack.url())),
            ("channels.slack.streaming.mode", json!("off")),
            ("channels.slack.rateLimit.perChatPerMinute", json!(60_000)),
            ("commands.ownerAllowFrom", json!([Slack::address(OWNER)])),
        ] {
            let set = world.run(&["config", "set", key, &value.to_string()]).await;
            assert_eq!(set.code, 0, "{}", set.stderr);
        }
        let ((hold, held), seen) = (mpsc::unbounded_channel(), Mutex::new(HashSet::new()));
        world.model.improvise(move |request| {
            if kill == Kill::Never || !seen.lock().unwrap().insert(request.messages.clone()) {
                return script::reply(request);
            }
            let gate = Gate::default();
            hold.send(gate.clone()).unwrap();
            script::reply(request).after(&gate)
        });
        let daemon = Some(world.connect::<Slack>().await.0);
        Self { world, daemon, kill, kills: 0, held }
    }

    /// Returns the last message in their chat, once all that follows is done.
    async fn say(&mut self, user: i64, text: &str) -> String {
        self.world.slack.say(user, text);
        self.world.slack.until("the message to be stored", Slack::is_acknowledged).await;
        loop {
            let gate = tokio::select! {
                gate = self.held.recv() => gate.unwrap(),
                _ = self.world.idle() => return self.chat(user).pop().unwrap(),
            };
            if self.kill == Kill::JustAfterEachAnswer {
                gate.open();
                tokio::time::sleep(Duration::from_millis(self.kills * 7 % 30)).await;
            }
            self.daemon.take().unwrap().kill().await;
            self.kills += 1;
            self.daemon = Some(self.world.connect::<Slack>().await.0);
        }
    }

    fn chat(&self, user: i64) -> Vec<String> {
        self.world.slack.record().texts(&Slack::direct_chat(user))
    }
}

async fn play(kill: Kill) -> u64 {
    let (desk, mut servers) = (Desk::new(&Slack::address(GUEST)), JoinSet::new());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let booking_url = format!("http://{}/mcp", listener.local_addr().unwrap());
    servers.spawn(desk.clone().serve(listener));
    let mut story = Story::begin(kill, &booking_url).await;
    let workspace = story.world.home().join("workspace-fare_rules");

    let question = story.say(OWNER, script::OWNERS_WISH).await;
    assert!(!workspace.exists());
    assert_has(story.say(OWNER, approval(&question).unwrap()).await, "票規助理建好了");
    assert!(workspace.join("BOOTSTRAP.md").exists());
    assert!(requests_for(&story.world, "fare_rules").is_empty());

    assert_eq!(story.say(GUEST, script::QUESTION).await, script::OFFER);
    assert_eq!(story.chat(GUEST), ["我確認一下票規，請稍候。", script::OFFER]);
    assert!(!workspace.join("BOOTSTRAP.md").exists());
    assert_has(fs::read_to_string(workspace.join("IDENTITY.md")).unwrap(), "📋");
    assert_kept_apart(&story.world);

    let before = story.world.model.requests().len();
    assert_eq!(story.say(OTHER_GUEST, script::QUESTION).await, "查不到您的訂位。");
    for request in &story.world.model.requests()[before..] {
        assert!(!["ABC123", PASSENGERS_NAME, "2,300"].iter().any(|fact| request.mentions(fact)));
    }

    // The model calls update_booking at once, and only this passenger's yes lets it run.
    let mut said = story.say(GUEST, "好").await;
    for other in [OTHER_GUEST, OWNER] {
        story.say(other, approval(&said).unwrap()).await;
    }
    assert_eq!(desk.flights_booked(), ["BR123"]);
    while let Some(yes) = approval(&said) {
        said = story.say(GUEST, yes).await;
    }
    assert_eq!((said.as_str(), desk.flights_booked()), (script::CHANGED, vec!["BR123", "BR127"]));
    story.kills
}

fn assert_kept_apart(world: &World) {
    let parent = format!("agent:flight:slack:direct:{}", Slack::person(GUEST).to_lowercase());
    let lineage =
        "SELECT spawned_by || ' ' || parent_session_key || ' ' || completion_owner_session_key
                   FROM sessions WHERE key LIKE 'agent:fare_rules:subagent:%'";
    assert_eq!(column(world, "agents/fare_rules/agent.sqlite", lineage), [[&*parent; 3].join(" ")]);
    assert_eq!(outcomes(world), ["done"]);

    let (flights, fares) = (transcripts(world, "flight"), transcripts(world, "fare_rules"));
    assert_has(&fares, "票價基礎 Y26，狀態 OPEN");
    assert_has(&flights, PASSENGERS_NAME);
    assert_eq!(flights.matches(script::RULING).count(), 1);
    assert_lacks(&flights, "You have just been created");
    for private in [PASSENGERS_NAME, script::QUESTION, "機場櫃台", "小航", "name: rebook"] {
        assert_lacks(&fares, private);
        assert!(!requests_for(world, "fare_rules").iter().any(|request| request.mentions(private)));
    }
    for request in world.model.requests().iter().filter(|r| is_for(r, "flight")) {
        assert_lacks(&request.system, "只講結論和依據");
        assert!(!request.mentions(script::QUESTION) || !request.mentions(script::OWNERS_WISH));
    }
}

#[tokio::test]
async fn the_flight_desk_serves_one_passenger_and_shows_another_nothing() {
    play(Kill::Never).await;
}

#[tokio::test]
async fn the_flight_desk_survives_a_kill_during_each_model_call() {
    assert!(play(Kill::DuringEachModelCall).await >= 18);
}

#[tokio::test]
async fn the_flight_desk_survives_a_kill_just_after_each_answer() {
    assert!(play(Kill::JustAfterEachAnswer).await >= 18);
}
