//! Takes open inbox rows in order, and sees each through to its closing. Recovery is this same
//! code: a start finds the rows that the last run left open.

mod job;
mod sort;
mod worker;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use yabby_core::SessionKey;
use yabby_runtime::Lanes;
use yabby_store::{GatewayStore, InboxRow, Outcome, StoreError};

use self::job::{Job, Work};
pub(crate) use self::sort::Sorter;
pub(crate) use self::worker::Worker;
use crate::persist::persist;
use crate::{GatewayError, notice};

const PAGE: u32 = 256;

pub(crate) struct Dispatcher {
    store: GatewayStore,
    sorter: Sorter,
    worker: Arc<Worker>,
    lanes: Lanes<Job>,
    /// Each task ends with the lane that it held.
    tasks: JoinSet<Result<Option<SessionKey>, StoreError>>,
    last_seq: i64,
}

impl Dispatcher {
    pub(crate) fn new(store: GatewayStore, sorter: Sorter, worker: Worker) -> Self {
        let (worker, lanes, tasks) = (Arc::new(worker), Lanes::default(), JoinSet::new());
        Self { store, sorter, worker, lanes, tasks, last_seq: 0 }
    }

    /// Once `draining` is cancelled it starts nothing more, and returns when the running jobs have
    /// ended. What was waiting stays open for the next start.
    pub(crate) async fn run(mut self, draining: CancellationToken) -> Result<(), GatewayError> {
        self.take_new_rows().await?;
        loop {
            tokio::select! {
                biased;
                () = draining.cancelled() => break,
                Some(ended) = self.tasks.join_next() => {
                    if let Some(next) = ended??.and_then(|lane| self.lanes.advance(&lane)) {
                        self.start(next);
                    }
                }
                () = self.store.arrival() => self.take_new_rows().await?,
            }
        }
        while let Some(ended) = self.tasks.join_next().await {
            ended??;
        }
        Ok(())
    }

    async fn take_new_rows(&mut self) -> Result<(), StoreError> {
        loop {
            let rows = persist(|| self.store.open_rows(self.last_seq, PAGE)).await?;
            let is_last_page = rows.len() < PAGE as usize;
            rows.into_iter().for_each(|row| self.take(row));
            if is_last_page {
                return Ok(());
            }
        }
    }

    fn take(&mut self, row: InboxRow) {
        self.last_seq = row.seq;
        // A row that makes a parser panic must not do so again at every start.
        let fallback = sort::unreadable(&row, "reading it hit a bug");
        let sorted = catch_unwind(AssertUnwindSafe(|| self.sorter.sort(row)));
        let Some(mut job) = sorted.unwrap_or(Some(fallback)) else { return };
        self.weigh(&mut job);
        let ready = match job.lane().cloned() {
            Some(lane) => self.lanes.push(lane, job),
            None => Some((job, CancellationToken::new())),
        };
        ready.into_iter().for_each(|ready| self.start(ready));
    }

    /// Settles what depends on how busy the job's session is.
    fn weigh(&mut self, job: &mut Job) {
        let Some(session) = job.route.as_ref().map(|route| &route.session) else { return };
        match (&mut job.work, self.lanes.load(session)) {
            (Work::Status { load }, now) => *load = now,
            (Work::Stop, 0) => job.work = Work::tell(Outcome::Answered, notice::NOTHING_TO_STOP),
            (Work::Stop, _) => self.lanes.stop(session),
            (Work::Turn { .. } | Work::Reset, _) if self.lanes.is_full(session) => {
                tracing::warn!(%session, "refused a message: too many are waiting");
                job.work = Work::tell(Outcome::Overloaded, notice::OVERLOADED);
            }
            _ => {}
        }
    }

    fn start(&mut self, (job, stop): (Job, CancellationToken)) {
        let worker = self.worker.clone();
        self.tasks
            .spawn(async move { worker.run(&job, &stop).await.map(|()| job.lane().cloned()) });
    }
}
