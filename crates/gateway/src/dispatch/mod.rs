//! Takes open inbox rows in order, and sees each through to its closing. Recovery is this same
//! code: a start finds the rows that the last run left open.

mod job;
mod product;
mod sort;
mod worker;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::task::JoinSet;
use yabby_core::SessionKey;
use yabby_runtime::Lanes;
use yabby_store::{InboxRow, Outcome, StoreError};

use self::job::{Job, Work};
use self::sort::Sorter;
pub(crate) use self::worker::Worker;
use crate::persist::persist;
use crate::{GatewayError, Lifetime, notice, terminal};

const PAGE: u32 = 256;

pub(crate) struct Dispatcher {
    worker: Arc<Worker>,
    lifetime: Lifetime,
    lanes: Lanes<Job>,
    /// Each task ends with the lane that it held.
    tasks: JoinSet<Result<Option<SessionKey>, StoreError>>,
    last_seq: i64,
    /// Rows from a channel that is off.
    set_aside: Vec<InboxRow>,
}

impl Dispatcher {
    pub(crate) fn new(worker: Worker, lifetime: Lifetime) -> Self {
        let (worker, lanes, tasks) = (Arc::new(worker), Lanes::default(), JoinSet::new());
        Self { worker, lifetime, lanes, tasks, last_seq: 0, set_aside: Vec::new() }
    }

    /// Once the gateway drains it starts nothing more, and returns when the running jobs have ended.
    /// What was waiting stays open for the next start.
    pub(crate) async fn run(mut self) -> Result<(), GatewayError> {
        let (worker, mut live) = (self.worker.clone(), self.worker.inspector.live.clone());
        self.take_new_rows().await?;
        loop {
            tokio::select! {
                biased;
                () = worker.draining.cancelled() => break,
                Some(ended) = self.tasks.join_next() => {
                    if let Some(next) = ended??.and_then(|lane| self.lanes.advance(&lane)) {
                        self.start(next, true);
                    }
                }
                () = live.reloaded() => {
                    std::mem::take(&mut self.set_aside).into_iter().for_each(|row| self.take(row));
                }
                () = worker.store.arrival() => self.take_new_rows().await?,
            }
        }
        while let Some(ended) = self.tasks.join_next().await {
            ended??;
        }
        Ok(())
    }

    async fn take_new_rows(&mut self) -> Result<(), StoreError> {
        loop {
            let rows = persist(|| self.worker.store.open_rows(self.last_seq, PAGE)).await?;
            let is_last_page = rows.len() < PAGE as usize;
            self.last_seq = rows.last().map_or(self.last_seq, |row| row.seq);
            rows.into_iter().for_each(|row| self.take(row));
            if is_last_page {
                return Ok(());
            }
        }
    }

    fn take(&mut self, row: InboxRow) {
        let inspector = &self.worker.inspector;
        let sorter = Sorter { setup: &inspector.live.now(), admission: &inspector.admission };
        // A row that makes a parser panic must not do so again at every start.
        let sorted = catch_unwind(AssertUnwindSafe(|| sorter.sort(&row)));
        let Some(mut job) = sorted.unwrap_or_else(|_| Some(Job::unreadable(&row, "a bug"))) else {
            return self.set_aside.push(row);
        };
        if self.lifetime == Lifetime::OneCommand && !concerns_the_terminal(&job) {
            return;
        }
        self.weigh(&mut job);
        let job = Arc::new(job);
        match job.lane().cloned() {
            None => self.start(job, false),
            Some(lane) if self.lanes.push(lane.clone(), job.clone()) => self.start(job, true),
            Some(_) => {}
        }
    }

    /// Settles what depends on the other jobs of the job's session.
    fn weigh(&mut self, job: &mut Job) {
        let Some(session) = job.session().cloned() else { return };
        match &mut job.work {
            Work::Status { load } => *load = self.lanes.jobs_of(&session).count(),
            Work::Stop { turns } => {
                let is_live =
                    |o: &&Arc<Job>| matches!(o.work, Work::Turn { .. }) && !o.stop.is_cancelled();
                for other in self.lanes.jobs_of(&session).filter(is_live) {
                    other
                        .stopped_from_elsewhere
                        .store(other.reply_to != job.reply_to, Ordering::Relaxed);
                    other.stop.cancel();
                    *turns += 1;
                }
                if *turns == 0 {
                    job.work = Work::tell(Outcome::Answered, notice::NOTHING_TO_STOP);
                }
            }
            Work::Cancel(message) => {
                let found =
                    self.lanes.jobs_of(&session).find(|other| other.id == *message).cloned();
                if let Some(other) = found.filter(|other| matches!(other.work, Work::Turn { .. })) {
                    other.stop.cancel();
                    // A stopped turn that never began touches no transcript, and so need not wait.
                    if self.lanes.withdraw(&session, &other) {
                        self.start(other, false);
                    }
                }
            }
            Work::Turn { .. } | Work::Reset(_) if self.lanes.is_full(&session) => {
                tracing::warn!(%session, "refused a message: too many are waiting");
                job.work = Work::tell(Outcome::Overloaded, notice::OVERLOADED);
            }
            _ => {}
        }
    }

    fn start(&mut self, job: Arc<Job>, holds_lane: bool) {
        let (worker, lane) = (self.worker.clone(), job.lane().filter(|_| holds_lane).cloned());
        self.tasks.spawn(async move { worker.run(&job).await.map(|()| lane) });
    }
}

/// A gateway that runs for one command leaves other people's work to the daemon, so that the command
/// can exit. Earlier work in the terminal's own session must still go first.
fn concerns_the_terminal(job: &Job) -> bool {
    job.reply_to == Some(terminal::address())
        || matches!(job.work, Work::Notice(_))
        || job.session().is_some_and(|session| *session == SessionKey::main(session.agent()))
}
