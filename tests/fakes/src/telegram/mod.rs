//! A Telegram Bot API, as a test drives and observes it.

mod html;
mod methods;

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use axum::Router;
use axum::routing::post;
use serde_json::{Value, json};

pub use self::html::telegram_text;
use crate::server::Server;
use crate::watched::Watched;

pub struct FakeTelegram {
    log: Watched<TelegramLog>,
    server: Server,
}

#[derive(Debug, Default)]
pub struct TelegramLog {
    /// What users can see, in order.
    pub sent: Vec<Sent>,
    /// Requests that the real service would have refused.
    pub violations: Vec<String>,
    /// Updates that no poll has confirmed yet.
    pub unconfirmed: Vec<Value>,
    /// When each `sendMessage` came, whatever became of it.
    pub send_attempts: Vec<Instant>,
    pub typing: Vec<i64>,
    pub polls: usize,
    /// Requests with a wrong token.
    pub unauthorized: usize,
    last_id: i64,
    send_faults: VecDeque<Fault>,
    poll_fault: Option<Fault>,
    enforces_rates: bool,
}

#[derive(Clone, Debug)]
pub struct Sent {
    pub chat: i64,
    pub thread: Option<i64>,
    /// As the user sees it.
    pub text: String,
    /// As it was sent, if that was in HTML.
    pub html: Option<String>,
    pub at: Instant,
}

#[derive(Clone, Debug)]
pub enum Fault {
    /// Answers with this status and description.
    Refuse(u16, &'static str),
    RetryAfter(u64),
    /// Never responds, and does nothing.
    Hang,
    /// Shows the message, and never responds.
    ShowThenHang,
    /// Shows the message, and closes the connection without a response.
    ShowThenDrop,
}

impl FakeTelegram {
    pub const TOKEN: &str = "4242:fake-bot-token-0123456789abcdefghijk";

    pub fn start() -> io::Result<Self> {
        let log = Watched::default();
        let router = Router::new().route("/{bot}/{method}", post(methods::call));
        Ok(Self { server: Server::start(router.with_state(log.clone()))?, log })
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// A direct message from `user`. Returns the update, for [`Self::deliver`] to repeat.
    pub fn say(&self, user: i64, text: &str) -> Value {
        self.post(user, json!({ "text": text }))
    }

    /// A message from `user` with these fields, which may replace its `chat`.
    pub fn post(&self, user: i64, fields: Value) -> Value {
        self.log.change(|log| {
            log.last_id += 1;
            let mut message = json!({
                "message_id": log.last_id,
                "date": 1_800_000_000,
                "chat": { "id": user, "type": "private" },
                "from": { "id": user, "is_bot": false, "first_name": format!("User{user}") },
            });
            for (name, value) in fields.as_object().into_iter().flatten() {
                message[name] = value.clone();
            }
            let update = json!({ "update_id": log.last_id, "message": message });
            log.unconfirmed.push(update.clone());
            update
        })
    }

    pub fn deliver(&self, update: Value) {
        self.log.change(|log| {
            log.last_id = log.last_id.max(update["update_id"].as_i64().unwrap_or_default());
            log.unconfirmed.push(update);
        });
    }

    /// Each of these meets one of the next `sendMessage` calls.
    pub fn fail_sends(&self, faults: impl IntoIterator<Item = Fault>) {
        self.log.change(|log| log.send_faults.extend(faults));
    }

    /// Meets every poll from now on.
    pub fn fail_polls(&self, fault: Option<Fault>) {
        self.log.change(|log| log.poll_fault = fault);
    }

    /// Refuses more than one message a second in a chat, and more than 30 in all.
    pub fn enforce_rates(&self) {
        self.log.change(|log| log.enforces_rates = true);
    }

    /// Refuses connections until [`Self::come_up`].
    pub async fn go_down(&self) {
        self.server.go_down().await;
    }

    pub fn come_up(&self) -> io::Result<()> {
        self.server.come_up()
    }

    pub fn read<R>(&self, look: impl FnOnce(&TelegramLog) -> R) -> R {
        self.log.read(look)
    }

    /// False if `limit` passes first.
    pub async fn reaches(&self, limit: Duration, is_met: impl FnMut(&TelegramLog) -> bool) -> bool {
        self.log.reaches(limit, is_met).await
    }

    /// Panics, showing the log, if it does not happen in time.
    pub async fn until(&self, what: &str, is_met: impl FnMut(&TelegramLog) -> bool) {
        self.log.until(what, is_met).await;
    }

    /// Waits until the chat shows at least `count` messages, and returns the text of all.
    pub async fn shown(&self, chat: i64, count: usize) -> Vec<String> {
        let what = format!("{count} messages in chat {chat}");
        self.until(&what, |log| log.texts(chat).len() >= count).await;
        self.read(|log| log.texts(chat))
    }

    /// Says something and returns the chat's next message.
    pub async fn ask(&self, user: i64, text: &str) -> String {
        let before = self.read(|log| log.texts(user).len());
        self.say(user, text);
        self.shown(user, before + 1).await.swap_remove(before)
    }
}

impl TelegramLog {
    pub fn texts(&self, chat: i64) -> Vec<String> {
        self.sent.iter().filter(|sent| sent.chat == chat).map(|sent| sent.text.clone()).collect()
    }
}
