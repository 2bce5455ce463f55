//! The receive loop. Asking for a later offset is Telegram's acknowledgement, so the offset moves
//! only after a commit. It is never stored: a start asks for all that is unconfirmed, and the inbox
//! recognises what it has seen.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use teloxide::payloads::GetMe;
use teloxide::requests::Payload;
use tokio::time::{Instant, sleep, sleep_until};
use yabby_core::{Backoff, Intake, RawEvent, Reception, SendError};

use super::CALL_DEADLINE;
use super::api::Api;

const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// The most that a poll may outlast its own timeout.
const MAX_GRACE: Duration = Duration::from_secs(15);
/// Keeps a server that does not hold polls open from making this loop spin.
const MIN_EMPTY_POLL: Duration = Duration::from_millis(250);

/// teloxide's own has a 32-bit offset.
#[derive(Serialize)]
struct GetUpdates {
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<i64>,
    timeout: u64,
    /// Telegram remembers the last list that any program sent, so it goes with every poll.
    allowed_updates: [&'static str; 1],
}

impl Payload for GetUpdates {
    type Output = Value;

    const NAME: &'static str = "GetUpdates";
}

struct Poller<'a> {
    api: &'a Api,
    intake: &'a dyn Intake,
    timeout: Duration,
    bot_id: Option<String>,
    offset: Option<i64>,
    /// Until a poll has come back, polls ask not to be held, so that health is known at once.
    healthy: bool,
}

pub(super) async fn run(api: &Api, timeout: Duration, intake: &dyn Intake) {
    let mut poller = Poller { api, intake, timeout, bot_id: None, offset: None, healthy: false };
    let mut backoff = Backoff::up_to(MAX_BACKOFF);
    loop {
        let was_held = poller.healthy;
        let outcome = poller.poll().await;
        poller.healthy = outcome.is_ok();
        match outcome {
            // A rival poller lets short polls through and ends only the held ones.
            Ok(()) if was_held => backoff.reset(),
            Ok(()) => {}
            Err(error) => {
                intake.report(Reception::Failing(error.to_string()));
                let told = if let SendError::RateLimited(wait) = error { Some(wait) } else { None };
                sleep(told.unwrap_or_else(|| backoff.next_wait())).await;
            }
        }
    }
}

impl Poller<'_> {
    async fn poll(&mut self) -> Result<(), SendError> {
        let bot_id = self.identify().await?;
        let held = if self.healthy { self.timeout } else { Duration::ZERO };
        let request = GetUpdates {
            offset: self.offset,
            timeout: held.as_secs(),
            allowed_updates: ["message"],
        };
        let began = Instant::now();
        let result = self.api.call(request, held + self.timeout.min(MAX_GRACE)).await?;
        let Value::Array(updates) = result else {
            return Err(SendError::ServerFailed("getUpdates returned no list".to_owned()));
        };
        if !updates.is_empty() {
            let events = updates.iter().map(|update| event(&bot_id, update)).collect();
            self.intake.store(events).await.map_err(|e| SendError::Unavailable(e.to_string()))?;
        }
        // After an empty poll all is confirmed and the offset is dropped: a week's silence makes
        // Telegram restart its ids at random, perhaps below it.
        let last_id = updates.iter().filter_map(|update| update["update_id"].as_i64()).max();
        self.offset = last_id.map(|id| id.saturating_add(1));
        self.intake.report(Reception::Completed);
        if last_id.is_none() && self.healthy {
            sleep_until(began + MIN_EMPTY_POLL).await;
        }
        Ok(())
    }

    async fn identify(&mut self) -> Result<String, SendError> {
        if let Some(id) = &self.bot_id {
            return Ok(id.clone());
        }
        let me = self.api.call(GetMe::new(), CALL_DEADLINE).await?;
        let name = me["username"].as_str().unwrap_or_default();
        self.intake.report(Reception::Identified(format!("@{name}")));
        Ok(self.bot_id.insert(me["id"].to_string()).clone())
    }
}

/// Update ids are per bot and may start over, so the bot's id and the message's go with them.
fn event(bot_id: &str, update: &Value) -> RawEvent {
    let id = format!("{bot_id}:{}:{}", update["update_id"], update["message"]["message_id"]);
    RawEvent { id, body: update.to_string() }
}
