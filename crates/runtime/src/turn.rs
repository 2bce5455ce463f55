//! What a turn is given, and how it can end.

use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;
use yabby_core::{
    Ask, Audience, Blob, Finish, InboxId, ModelError, Place, PreviewSink, Remark, Requester,
    SessionKey, ToolCall, Usage,
};

#[derive(Clone, Debug)]
pub struct Turn {
    /// Running the same id again resumes the turn.
    pub id: InboxId,
    pub session: SessionKey,
    pub audience: Audience,
    pub requester: Requester,
    /// The platform's chat that it answers in.
    pub place: Option<Place>,
    pub origin: Origin,
    pub received_at: Timestamp,
    pub text: String,
}

#[derive(Clone, Debug)]
pub enum Origin {
    Chat(Box<Chat>),
    /// Nobody is waiting. The text says what began it, such as `heartbeat`.
    Unattended(String),
    /// The owner has settled a call that waited. The turn continues that call's work.
    Decision {
        call: ToolCall,
        granted: bool,
    },
}

/// What comes with a message. The default is bare text, from someone with no name on a platform.
#[derive(Clone, Debug, Default)]
pub struct Chat {
    pub message_id: Option<String>,
    pub sender_name: Option<String>,
    pub is_from_bot: bool,
    /// `None` in a direct chat.
    pub is_addressed: Option<bool>,
    /// Given if it has reached Yabby late.
    pub written_at: Option<Timestamp>,
    pub quoted: Option<String>,
    pub attachments: Vec<Attached>,
    pub images: Vec<Blob>,
    /// What was said before it. The conversation takes each remark once.
    pub earlier: Vec<Remark>,
    pub is_thread_unread: bool,
    /// The name given to `/skill`.
    pub skill: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Attached {
    Saved {
        path: String,
    },
    /// Its words are in the turn's text.
    Transcribed,
    Missed {
        name: String,
    },
}

/// How far a turn has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// No model has answered it yet.
    Fresh,
    Midway,
}

pub struct Controls<'a> {
    /// Ends the turn for good.
    pub stop: &'a CancellationToken,
    /// The same, but only once the turn's message is in the transcript.
    pub interrupt: &'a CancellationToken,
    /// Asked before each step: whether to leave the rest to the session's next turn.
    pub gives_way: &'a (dyn Fn(Stage) -> bool + Sync),
    /// Whether the owner has approved a tool with these very arguments beforehand.
    pub is_approved: &'a (dyn Fn(&str, &serde_json::Value) -> bool + Sync),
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
    /// The model refused the images, and went on without them.
    pub missed_images: bool,
}

#[derive(Debug)]
pub enum Ending {
    Answered {
        text: String,
        finish: Finish,
    },
    /// These calls wait for the owner.
    Asks(Vec<Ask>),
    /// The next turn finds this one's message and steps in its history, and answers for both.
    GaveWay,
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
        Self { ending, usage: Usage::default(), model: None, missed_images: false }
    }
}
