//! An inbox row, once it is known what it asks for.

use jiff::Timestamp;
use yabby_core::{Address, InboxId, Message, Requester, Role, SessionKey};
use yabby_runtime::Origin;
use yabby_store::Outcome;

use crate::routing::Route;

#[derive(Debug)]
pub(super) struct Job {
    pub(super) id: InboxId,
    pub(super) received_at: Timestamp,
    pub(super) requester: Option<Requester>,
    pub(super) reply_to: Option<Address>,
    pub(super) route: Option<Route>,
    pub(super) work: Work,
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
    Reset,
    /// Confirms a stop, once the jobs ahead of it have ended.
    Stop,
    /// `load` counts the session's running and waiting jobs.
    Status {
        load: usize,
    },
    NewOwner,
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
    /// The lane that the job must wait in. Whatever touches a transcript has one.
    pub(super) fn lane(&self) -> Option<&SessionKey> {
        let bypasses =
            matches!(self.work, Work::Status { .. } | Work::NewOwner | Work::Close { .. });
        self.route.as_ref().map(|route| &route.session).filter(|_| !bypasses)
    }

    pub(super) fn reader(&self) -> Role {
        self.requester.as_ref().map_or(Role::Guest, |requester| requester.role)
    }
}
