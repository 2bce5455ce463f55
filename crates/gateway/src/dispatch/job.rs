//! An inbox row, once it is known what it asks for.

use std::sync::atomic::AtomicBool;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use yabby_config::Reset;
use yabby_core::{Address, InboxId, Message, Requester, Role, SessionKey};
use yabby_runtime::{Origin, Turn};
use yabby_store::{InboxRow, Outcome};

use crate::routing::Route;

#[derive(Debug)]
pub(super) struct Job {
    pub(super) id: InboxId,
    pub(super) received_at: Timestamp,
    pub(super) requester: Option<Requester>,
    pub(super) reply_to: Option<Address>,
    pub(super) route: Option<Route>,
    pub(super) work: Work,
    pub(super) stop: CancellationToken,
    /// Its own chat has not seen the `/stop`, and must be told.
    pub(super) stopped_from_elsewhere: AtomicBool,
}

#[derive(Debug)]
pub(super) enum Work {
    Turn {
        origin: Origin,
        text: String,
    },
    /// `owner_session` is where an alert is recorded.
    Beat {
        prompt: String,
        owner_session: Option<SessionKey>,
    },
    Record(Message),
    Reset(Reset),
    /// Confirms a stop, once the jobs ahead of it have ended. `turns` counts those that it stopped.
    Stop {
        turns: usize,
    },
    /// Stops one message and no other.
    Cancel(InboxId),
    /// `load` counts the session's running and waiting jobs.
    Status {
        load: usize,
    },
    Context {
        origin: Origin,
        detail: bool,
    },
    Approve {
        code: String,
        granted: bool,
    },
    NewOwner,
    /// Something that Yabby has to tell the owner.
    Notice(String),
    /// There is nothing to do but close the row.
    Close {
        outcome: Outcome,
        detail: Option<String>,
        notice: Option<String>,
    },
}

impl Work {
    pub(super) fn tell(outcome: Outcome, notice: impl Into<String>) -> Self {
        Self::Close { outcome, detail: None, notice: Some(notice.into()) }
    }

    pub(super) fn pass_over(outcome: Outcome, why: impl Into<String>) -> Self {
        Self::Close { outcome, detail: Some(why.into()), notice: None }
    }
}

impl Job {
    /// The job for a row of which nothing could be made.
    pub(super) fn unreadable(row: &InboxRow, why: &str) -> Self {
        Self {
            id: row.id,
            received_at: row.received_at,
            requester: None,
            reply_to: None,
            route: None,
            work: Work::pass_over(Outcome::Unreadable, why),
            stop: CancellationToken::new(),
            stopped_from_elsewhere: AtomicBool::new(false),
        }
    }

    pub(super) fn session(&self) -> Option<&SessionKey> {
        self.route.as_ref().map(|route| &route.session)
    }

    /// The lane that the job must wait in. Whatever touches a transcript has one.
    pub(super) fn lane(&self) -> Option<&SessionKey> {
        use Work::{Beat, Record, Reset, Stop, Turn};
        let waits =
            matches!(self.work, Turn { .. } | Beat { .. } | Record(_) | Reset(_) | Stop { .. });
        self.session().filter(|_| waits)
    }

    pub(super) fn reader(&self) -> Role {
        self.requester.as_ref().map_or(Role::Guest, |requester| requester.role)
    }

    pub(super) fn turn(&self, origin: &Origin, text: &str) -> Option<Turn> {
        let Route { session, audience } = self.route.clone()?;
        let (id, received_at, requester) = (self.id, self.received_at, self.requester.clone()?);
        Some(Turn {
            id,
            session,
            audience,
            requester,
            origin: origin.clone(),
            received_at,
            text: text.into(),
        })
    }

    /// What a hook is told about it.
    pub(super) fn for_hooks(&self) -> Value {
        json!({
            "agentId": self.session().map(SessionKey::agent),
            "sessionKey": self.session(),
            "audience": self.route.as_ref().map(|route| &route.audience),
            "requester": self.requester,
            "chat": self.reply_to,
        })
    }
}
