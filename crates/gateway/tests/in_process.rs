//! What cannot be staged from outside the process: a panic, and a long outage on a paused clock.
#![cfg(test)]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::Instant;
use yabby_config::{Environment, Home};
use yabby_core::*;
use yabby_gateway::{Gateway, Lifetime, Setup, Signals};
use yabby_runtime::{Alerts, Databases, Runtime, Services};
use yabby_store::GatewayStore;

/// A platform whose events are plain text from its owner, and a model that echoes them.
struct Outside {
    account: Account,
    said: Vec<&'static str>,
    /// How many sends find the platform down.
    refusals: usize,
    sent: watch::Sender<Vec<String>>,
    attempts: watch::Sender<usize>,
    model_calls: AtomicUsize,
}

impl Channel for Outside {
    fn account(&self) -> &Account {
        &self.account
    }
}

#[async_trait]
impl Listener for Outside {
    async fn receive(&self, intake: &dyn Intake) {
        let event = |text: &&str| RawEvent { id: text.to_string(), body: text.to_string() };
        intake.store(self.said.iter().map(event).collect(), Vec::new()).await.unwrap();
        std::future::pending().await
    }

    fn parse(&self, raw: &str) -> Result<Parsed, String> {
        assert_ne!(raw, "break the parser");
        let address = Address { account: self.account.clone(), chat: "1".into(), thread: None };
        let (sender, place) = (
            Sender::new(Person::new("telegram", "1"), "Owner"),
            Place::new(address, ChatKind::Direct),
        );
        Ok(Parsed::Message(Box::new(Inbound::new(sender, place, raw.to_owned()))))
    }

    async fn download(&self, _: &str, _: usize) -> Result<Option<Vec<u8>>, SendError> {
        unreachable!("no message here has a file")
    }
}

#[async_trait]
impl Speaker for Outside {
    fn manner(&self, _: &Address) -> Manner {
        let pace = Pace { per_second: 30, gap_per_chat: Duration::ZERO };
        Manner { pace, busy_every: None, has_drafts: true, knows_repeats: false }
    }

    fn render(&self, markdown: &str, _: Dialect) -> Vec<Piece> {
        assert_ne!(markdown, "break the renderer");
        vec![Piece::plain(markdown)]
    }

    async fn perform(&self, _: &Address, act: Act<'_>) -> Result<String, SendError> {
        let Act::Post { piece, .. } = act else { return Ok(String::new()) };
        self.attempts.send_modify(|attempts| *attempts += 1);
        if *self.attempts.borrow() <= self.refusals {
            return Err(SendError::Unavailable("connection refused".to_owned()));
        }
        self.sent.send_modify(|sent| sent.push(piece.plain.clone()));
        Ok("1".to_owned())
    }
}

#[async_trait]
impl Provider for Outside {
    fn name(&self) -> String {
        "test/echo".to_owned()
    }

    async fn body(&self, _: &ModelRequest<'_>) -> Result<serde_json::Value, ModelError> {
        Ok(serde_json::Value::Null)
    }

    async fn complete(
        &self,
        request: &ModelRequest<'_>,
        _: &PreviewSink<'_>,
    ) -> Result<Answer, ModelError> {
        self.model_calls.fetch_add(1, Ordering::SeqCst);
        let Some(Message::User { text, .. }) = request.messages.last() else { panic!() };
        assert_ne!(text, "break the model client");
        Ok(Answer { text: text.clone(), ..Answer::default() })
    }

    async fn transcribe(&self, _: &Blob, _: Option<&str>) -> Result<String, ModelError> {
        unreachable!("no message here is spoken")
    }
}

fn stage(said: &[&'static str], refusals: usize) -> (TempDir, Arc<Outside>) {
    let folder = tempfile::tempdir().unwrap();
    // A paused clock leaps ahead whenever SQLite is busy, so a turn's limit must be out of its reach.
    let config = "{ channels: { telegram: { botToken: '1:x' } },
                    agents: { defaults: { model: 'ollama/echo', timeoutSeconds: 4000000000,
                                          heartbeat: { every: 0 } } },
                    messages: { queue: { mode: 'followup' } },
                    commands: { ownerAllowFrom: ['telegram:1'] } }";
    std::fs::write(folder.path().join("yabby.json"), config).unwrap();
    std::fs::create_dir(folder.path().join("workspace")).unwrap();
    let outside = Outside {
        account: Account::default_on("telegram"),
        said: said.to_vec(),
        refusals,
        sent: watch::Sender::default(),
        attempts: watch::Sender::default(),
        model_calls: AtomicUsize::new(0),
    };
    (folder, Arc::new(outside))
}

/// Runs a gateway until `enough` resolves, and stops it.
async fn run_until(folder: &TempDir, outside: &Arc<Outside>, enough: impl Future) {
    let home = Home::at(folder.path());
    let config = Arc::new(yabby_config::load(&home, &Environment::default()).unwrap());
    let (clock, store) =
        (Arc::new(SystemClock), GatewayStore::open(&home.gateway_database()).unwrap());
    let services = Services {
        tools: Vec::new(),
        clock: clock.clone(),
        databases: Arc::new(Databases::new(home)),
        alerts: Arc::new(Alerts::new(None, clock.clone())),
    };
    let runtime = Runtime::new(&config, &services, |_| outside.clone());
    let setup = Setup::new(config, runtime, vec![outside.clone()], Vec::new());
    let gateway = Gateway::open(setup, store, clock, Lifetime::Daemon).await.unwrap();
    let signals = Signals::default();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let stop_in_time = async {
        enough.await;
        // From here a blocking task holds a paused clock still, so the drain cannot time out.
        let (hold, released) = std::sync::mpsc::channel::<()>();
        let holding = tokio::task::spawn_blocking(move || released.recv());
        signals.stop.cancel();
        (hold, holding)
    };
    tokio::join!(gateway.run(listener, signals.clone()), stop_in_time).0.unwrap();
}

#[tokio::test]
async fn a_panic_fails_its_own_turn_and_no_other() {
    let said = ["break the parser", "break the model client", "break the renderer", "hello"];
    let (folder, outside) = stage(&said, 0);
    let mut sent = outside.sent.subscribe();
    let all_three = tokio::time::timeout(Duration::from_secs(40), sent.wait_for(|s| s.len() == 3));
    run_until(&folder, &outside, all_three).await;
    let sent = outside.sent.borrow();
    assert!(sent[..2].iter().all(|notice| notice.contains("hit a bug of its own")), "{sent:?}");
    assert_eq!(sent[2], "hello");
}

#[tokio::test(start_paused = true)]
async fn a_quarter_hour_outage_with_a_restart_loses_nothing() {
    // Waits are capped at 15 s and average over 10, so 90 refusals take more than 15 minutes.
    let (folder, outside) = stage(&["first", "second"], 90);
    let (began, mut attempts) = (Instant::now(), outside.attempts.subscribe());
    run_until(&folder, &outside, attempts.wait_for(|attempts| *attempts >= 30)).await;
    assert_eq!(outside.sent.borrow().len(), 0);

    let mut sent = outside.sent.subscribe();
    run_until(&folder, &outside, sent.wait_for(|sent| sent.len() == 2)).await;
    assert!(began.elapsed() > Duration::from_mins(15));
    assert_eq!(*outside.sent.borrow(), ["first", "second"]);
    assert_eq!(outside.model_calls.load(Ordering::SeqCst), 2);
}
