//! Decides when heartbeats and jobs are due, and keeps the jobs. It only writes inbox rows; what a run
//! does is not its concern.

mod declared;
mod heartbeats;
mod jobs;
mod request;
mod shaping;
mod timer;
mod tool;

use std::time::Duration;

pub use jobs::{Actor, Directory, JobError, Jobs};
pub use request::{JobRequest, JobView, Outcome as JobOutcome, RunView};
pub use timer::fire_due_jobs;
pub use tool::tool;
use yabby_store::StoreError;

/// A sleep does not count time that the machine spends suspended, nor notice the clock being set, so
/// the clock is read at least this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// Adds beats and runs to the inbox as they fall due. Returns only if the database fails.
pub async fn run(jobs: &Jobs) -> Result<(), StoreError> {
    let Jobs { config, store, clock, .. } = jobs;
    let cron = async {
        if !config.cron.is_enabled {
            return Ok(());
        }
        jobs.take_declared().await?;
        loop {
            let next = fire_due_jobs(store, config.cron.skips_missed, clock.now()).await?;
            let wait = next.map_or(LONGEST_SLEEP, |at| {
                clock.now().duration_until(at).try_into().unwrap_or_default()
            });
            tokio::time::timeout(wait.min(LONGEST_SLEEP), store.rescheduling()).await.ok();
        }
    };
    tokio::try_join!(heartbeats::run(config, store, &**clock), cron).map(drop)
}
