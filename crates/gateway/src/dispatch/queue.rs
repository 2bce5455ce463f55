//! What a job does to those ahead of it in its lane.
//!
//! Steering, collecting and joining an album are one mechanism: the job ahead *gives way*. It records
//! its message and ends before its next step, and the job behind, whose history then holds that,
//! answers for both.

use std::sync::Arc;

use yabby_config::QueueMode;
use yabby_core::Series;
use yabby_runtime::{Origin, Stage};

use super::job::{Job, Work};
use crate::terminal;

/// `ahead` is the lane, in order.
pub(super) fn arrive<'a>(job: &Job, ahead: impl Iterator<Item = &'a Arc<Job>>) {
    let mut ahead = Vec::from_iter(ahead);
    ahead.truncate(
        ahead.iter().rposition(|other| is_one_album(other, job)).map_or(ahead.len(), |at| at + 1),
    );
    if matches!(job.work, Work::Reset(_)) {
        return ahead.iter().for_each(|other| other.course.hurry.cancel());
    } else if matches!(job.work, Work::Turn { origin: Origin::Completion, .. }) {
        // It is read at its parent's next step. The terminal is waiting for the very turn that it began.
        let is_for_it = |last: &&&Arc<Job>| {
            matches!(last.work, Work::Turn { .. })
                && (&last.requester, &last.reply_to) == (&job.requester, &job.reply_to)
                && job.reply_to != Some(terminal::address())
        };
        return ahead
            .last()
            .filter(is_for_it)
            .into_iter()
            .for_each(|last| drop(last.course.gives_way_until.set(Stage::Midway)));
    }
    // A skill that does not exist calls no model, and so would answer for nobody.
    let is_plain =
        matches!(&job.work, Work::Turn { origin: Origin::Chat(chat), .. } if chat.skill.is_none());
    let Some(last) = ahead.last().filter(|_| is_plain) else { return };
    let until = match job.queue_mode {
        QueueMode::Steer => Stage::Calling,
        QueueMode::Collect => Stage::Fresh,
        _ if is_one_voice(last, job) && continues(last, job) => Stage::Fresh,
        QueueMode::Followup => return,
        // A file by itself may prove unreadable, and then nothing would be answered.
        QueueMode::Interrupt if matches!(&job.work, Work::Turn { text, .. } if text.is_empty()) => {
            return;
        }
        QueueMode::Interrupt => {
            return ahead
                .iter()
                .filter(|other| is_one_voice(other, job))
                .for_each(|other| other.course.interrupt.cancel());
        }
    };
    // Only the very next job may take over, or someone else's turn would find the request unanswered.
    if is_one_voice(last, job) {
        last.course.gives_way_until.set(until).ok();
    }
}

/// Both are messages on a platform, from one person in one place.
fn is_one_voice(earlier: &Job, later: &Job) -> bool {
    matches!(earlier.work, Work::Turn { .. })
        && earlier.message.is_some()
        && (&earlier.requester, &earlier.reply_to) == (&later.requester, &later.reply_to)
}

fn continues(earlier: &Job, later: &Job) -> bool {
    let gap = later.received_at.duration_since(earlier.received_at).unsigned_abs();
    gap < earlier.patience || is_one_album(earlier, later)
}

/// Such a job goes straight behind the earlier one, whatever has come between them.
pub(super) fn is_one_album(earlier: &Job, later: &Job) -> bool {
    let series = |job: &Job| job.message.as_ref()?.part_of.clone();
    matches!(series(later), Some(Series::Album(_)))
        && series(earlier) == series(later)
        && is_one_voice(earlier, later)
}
