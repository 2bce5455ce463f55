//! One job at a time per session, and sessions side by side. This is only the bookkeeping; whoever
//! owns it runs the jobs that it hands back.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};

use tokio_util::sync::CancellationToken;
use yabby_core::SessionKey;

const MAX_WAITING_PER_SESSION: usize = 100;
const MAX_JOBS: usize = 20_000;

/// A job, and the token that stops it.
type Ready<J> = (J, CancellationToken);

pub struct Lanes<J> {
    /// A session is here exactly while one of its jobs runs.
    busy: HashMap<SessionKey, Lane<J>>,
    jobs: usize,
}

struct Lane<J> {
    waiting: VecDeque<Ready<J>>,
    stop: CancellationToken,
}

impl<J> Default for Lanes<J> {
    fn default() -> Self {
        Self { busy: HashMap::new(), jobs: 0 }
    }
}

impl<J> Lanes<J> {
    pub fn is_full(&self, session: &SessionKey) -> bool {
        self.jobs >= MAX_JOBS || self.load(session) > MAX_WAITING_PER_SESSION
    }

    /// The session's jobs, running and waiting.
    pub fn load(&self, session: &SessionKey) -> usize {
        self.busy.get(session).map_or(0, |lane| lane.waiting.len() + 1)
    }

    /// Hands the job straight back if its session is idle.
    pub fn push(&mut self, session: SessionKey, job: J) -> Option<Ready<J>> {
        self.jobs += 1;
        match self.busy.entry(session) {
            Entry::Occupied(mut lane) => {
                let stop = lane.get().stop.clone();
                lane.get_mut().waiting.push_back((job, stop));
                None
            }
            Entry::Vacant(idle) => {
                let lane = Lane { waiting: VecDeque::new(), stop: CancellationToken::new() };
                Some((job, idle.insert(lane).stop.clone()))
            }
        }
    }

    /// Notes that the session's running job has ended, and hands back its next.
    pub fn advance(&mut self, session: &SessionKey) -> Option<Ready<J>> {
        let next = self.busy.get_mut(session)?.waiting.pop_front();
        self.jobs -= 1;
        if next.is_none() {
            self.busy.remove(session);
        }
        next
    }

    /// Cancels the token of each job that the session has now, and of none that it gets later.
    pub fn stop(&mut self, session: &SessionKey) {
        if let Some(lane) = self.busy.get_mut(session) {
            std::mem::take(&mut lane.stop).cancel();
        }
    }
}
