//! The seam to chat platforms.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Account, Address, ChatKind, Person};

/// One account on one platform.
#[async_trait]
pub trait Channel: Send + Sync {
    fn info(&self) -> &ChannelInfo;

    /// Receives until it is dropped, through any outage. An event is acknowledged to the platform
    /// only after `intake` has stored it.
    async fn receive(&self, intake: &dyn Intake);

    /// Reads a stored event. The error says why it could not be read.
    fn parse(&self, raw: &str) -> Result<Parsed, String>;

    /// Turns text into messages that each fit the platform, with room left for a short mark.
    fn render(&self, text: &str, dialect: Dialect) -> Vec<Piece>;

    /// Makes one attempt, and returns the platform's id for the message.
    async fn send(&self, to: &Address, piece: &Piece) -> Result<String, SendError>;

    /// Shows the typing sign. Harmless to repeat, so it also tells whether the platform answers.
    async fn typing(&self, to: &Address) -> Result<(), SendError>;
}

#[derive(Clone, Debug)]
pub struct ChannelInfo {
    pub account: Account,
    pub pace: Pace,
    /// How often the typing sign must be renewed to stay visible.
    pub typing_every: Duration,
}

/// The platform's limits on sending, which the outbox keeps.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub per_second: usize,
    pub gap_per_chat: Duration,
}

/// The gateway, as a receive loop sees it.
#[async_trait]
pub trait Intake: Send + Sync {
    /// Commits the events together, skipping those already seen.
    async fn store(&self, events: Vec<RawEvent>) -> Result<(), NotStored>;

    fn report(&self, reception: Reception);
}

#[derive(Clone, Debug)]
pub struct RawEvent {
    /// The same each time the platform delivers this event, and never reused.
    pub id: String,
    pub body: String,
}

#[derive(Debug, thiserror::Error)]
#[error("messages cannot be stored: {0}")]
pub struct NotStored(pub String);

#[derive(Clone, Debug)]
pub enum Reception {
    /// The platform accepted the credentials, which belong to the bot of this name.
    Identified(String),
    /// A poll came back, empty or not. Nothing else proves that messages can arrive.
    Completed,
    /// Why nothing is being received, and the fix if there is one.
    Failing(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Parsed {
    Message(Box<Inbound>),
    /// Nobody wrote anything: a pinned message, a changed wallpaper.
    Housekeeping,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Inbound {
    pub sender: Person,
    pub sender_name: String,
    pub chat_kind: ChatKind,
    pub reply_to: Address,
    pub text: String,
    /// The text of the message that this one replies to.
    pub quoted: Option<String>,
    /// What kind of content came along that agents cannot take, such as `photo`.
    pub attachment: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Markdown,
    /// Shown exactly as it is written.
    Plain,
}

/// One chat message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    pub plain: String,
    /// The same in the platform's markup, which is sent unless the platform refuses it.
    pub markup: Option<String>,
}

impl Piece {
    pub fn plain(text: &str) -> Self {
        Self { plain: text.to_owned(), markup: None }
    }
}

/// What the outbox can do about a failed send.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SendError {
    /// Certainly not sent, and worth trying for as long as it takes.
    #[error("{0}")]
    Unavailable(String),
    /// The platform is failing, and may have taken the message first.
    #[error("{0}")]
    ServerFailed(String),
    /// The request left and no response came.
    #[error("{0}")]
    Unknown(String),
    #[error("the platform asked to wait {} s", .0.as_secs())]
    RateLimited(Duration),
    /// The markup was refused; the plain text may pass.
    #[error("{0}")]
    BadMarkup(String),
    /// This chat will never take it, as when its user has blocked the bot.
    #[error("{0}")]
    Refused(String),
}
