//! What a turn is given, and how it can end.

use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;
use yabby_core::{
    Ask, Audience, Finish, InboxId, ModelError, PreviewSink, Requester, SessionKey, ToolCall, Usage,
};

#[derive(Clone, Debug)]
pub struct Turn {
    /// Running the same id again resumes the turn.
    pub id: InboxId,
    pub session: SessionKey,
    pub audience: Audience,
    pub requester: Requester,
    pub origin: Origin,
    pub received_at: Timestamp,
    pub text: String,
}

#[derive(Clone, Debug)]
pub enum Origin {
    Chat {
        sender_name: Option<String>,
        quoted: Option<String>,
        /// What came with the message that the model cannot be shown.
        attachment: Option<String>,
        /// The name given to `/skill`.
        skill: Option<String>,
    },
    Heartbeat,
    /// The owner has settled a call that waited. The turn continues that call's work.
    Decision {
        call: ToolCall,
        granted: bool,
    },
}

impl Origin {
    /// A message that is only text, from someone with no name on a platform.
    pub fn typed() -> Self {
        Self::Chat { sender_name: None, quoted: None, attachment: None, skill: None }
    }
}

pub struct Controls<'a> {
    /// Ends the turn for good.
    pub stop: &'a CancellationToken,
    /// Sets the turn aside, for the next start to resume.
    pub suspend: &'a CancellationToken,
    pub preview: &'a PreviewSink<'a>,
}

#[derive(Debug)]
pub struct Report {
    pub ending: Ending,
    /// Over all of the turn's model calls.
    pub usage: Usage,
    /// `provider/model`, if a model answered.
    pub model: Option<String>,
}

#[derive(Debug)]
pub enum Ending {
    Answered {
        text: String,
        finish: Finish,
    },
    /// These calls wait for the owner.
    Asks(Vec<Ask>),
    Stopped,
    Suspended,
    Failed(Failure),
}

#[derive(Debug)]
pub enum Failure {
    NoModel,
    Model(ModelError),
    TooManySteps(usize),
    TimedOut(Duration),
    /// The process died this many times in a row without the turn getting further.
    Parked(u32),
    /// The turn began for an audience that its requester no longer has.
    AudienceChanged,
    /// The workspace cannot be opened.
    Workspace(String),
    /// `/skill` named none of the `available` ones. `why` is known if that skill was skipped.
    NoSuchSkill {
        why: Option<String>,
        available: Vec<String>,
    },
}

impl From<Ending> for Report {
    fn from(ending: Ending) -> Self {
        Self { ending, usage: Usage::default(), model: None }
    }
}
