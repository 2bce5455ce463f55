//! What came of a job, and what its chat is to see of that.

use std::sync::atomic::Ordering;

use jiff::{SignedDuration, Timestamp};
use yabby_core::{Ask, Dialect, Finish, Role, Usage};
use yabby_runtime::{Ending, Failure, Report};
use yabby_store::{Approval, Outcome, StoreError, Wake};

use super::job::{Job, Work};
use crate::api::Cancel;
use crate::{code, notice, reply};

const APPROVAL_CODE_LENGTH: usize = 6;
const APPROVAL_LIFETIME: SignedDuration = SignedDuration::from_mins(30);

pub(super) struct Product {
    pub(super) outcome: Outcome,
    pub(super) detail: Option<String>,
    pub(super) reply: Vec<(String, Dialect)>,
    pub(super) follow_ups: Vec<Wake>,
    pub(super) approvals: Vec<Approval>,
    pub(super) model: Option<String>,
    pub(super) usage: Usage,
    /// The turn that it has set going, if that answers in the terminal.
    pub(super) continues_in: Option<Cancel>,
}

impl Product {
    pub(super) fn new(outcome: Outcome, detail: Option<String>, notice: Option<&str>) -> Self {
        Self {
            outcome,
            detail,
            reply: Vec::from_iter(notice.map(|text| (text.to_owned(), Dialect::Plain))),
            follow_ups: Vec::new(),
            approvals: Vec::new(),
            model: None,
            usage: Usage::default(),
            continues_in: None,
        }
    }

    pub(super) fn answered(notice: &str) -> Self {
        Self::new(Outcome::Answered, None, Some(notice))
    }

    pub(super) fn silent(why: Option<String>) -> Self {
        Self::new(Outcome::Silent, why, None)
    }

    pub(super) fn failed(notice: &str) -> Self {
        Self::new(Outcome::Failed, Some(notice.to_owned()), Some(notice))
    }

    /// `None` for a turn that was set aside until the next start.
    pub(super) fn of_turn(
        job: &Job,
        report: Report,
        now: Timestamp,
    ) -> Result<Option<Self>, StoreError> {
        let product = match report.ending {
            Ending::Suspended => return Ok(None),
            Ending::Stopped => {
                let is_unaware = job.stopped_from_elsewhere.load(Ordering::Relaxed);
                Self::new(Outcome::Stopped, None, is_unaware.then_some(notice::STOPPED_ELSEWHERE))
            }
            Ending::Answered { text, finish } => Self::answer(job, &text, finish),
            Ending::Asks(asks) => Self::pending(job, asks, now)?,
            Ending::Failed(failure @ Failure::NoSuchSkill { .. }) => {
                Self::new(Outcome::Refused, None, Some(&notice::failure(&failure, job.reader())))
            }
            Ending::Failed(failure) => {
                let detail = notice::failure(&failure, Role::Owner);
                tracing::warn!(row = %job.id, "a turn failed: {}", detail.replace('\n', " "));
                Self::new(
                    Outcome::Failed,
                    Some(detail),
                    Some(&notice::failure(&failure, job.reader())),
                )
            }
        };
        Ok(Some(Self { model: report.model, usage: report.usage, ..product }))
    }

    fn answer(job: &Job, text: &str, finish: Finish) -> Self {
        let remark = match finish {
            Finish::Complete => None,
            Finish::Length => Some(notice::CUT_SHORT),
            Finish::Refused => Some(notice::DECLINED),
        };
        let text = match (reply::filter(text), remark) {
            (None, _) => return Self::silent(None),
            (Some(""), None) if matches!(job.work, Work::Beat { .. }) => return Self::silent(None),
            (Some(""), remark) => return Self::failed(remark.unwrap_or(notice::EMPTY_ANSWER)),
            (Some(text), _) => text.to_owned(),
        };
        let mut product = Self::new(Outcome::Answered, None, remark);
        if let Work::Beat { owner_session: Some(session), .. } = &job.work {
            product
                .follow_ups
                .push(Wake::Delivered { session: session.clone(), text: text.clone() });
        }
        product.reply.insert(0, (text, Dialect::Markdown));
        product
    }

    /// The owner is asked where they are talking, and about a guest's call in their own chat.
    fn pending(job: &Job, asks: Vec<Ask>, now: Timestamp) -> Result<Self, StoreError> {
        let is_guests = job.reader() == Role::Guest;
        let mut product =
            Self::new(Outcome::Pending, None, is_guests.then_some(notice::OWNER_ASKED));
        let (Some(route), Some(requester), Some(reply_to)) =
            (&job.route, &job.requester, &job.reply_to)
        else {
            return Ok(product);
        };
        for ask in asks {
            let approval = Approval {
                code: code::generate::<APPROVAL_CODE_LENGTH>()?,
                session: route.session.clone(),
                audience: route.audience.clone(),
                requester: requester.clone(),
                reply_to: reply_to.clone(),
                expires_at: now + APPROVAL_LIFETIME,
                ask,
            };
            match notice::question(&approval) {
                text if is_guests => product.follow_ups.push(Wake::Notice { text }),
                text => product.reply.push((text, Dialect::Plain)),
            }
            product.approvals.push(approval);
        }
        Ok(product)
    }
}
