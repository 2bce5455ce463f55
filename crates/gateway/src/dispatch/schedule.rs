//! `/cron`

use yabby_scheduler::{Actor, JobError, JobOutcome, JobRequest};
use yabby_store::{Outcome, StoreError};

use super::job::Job;
use super::product::Product;
use super::worker::Worker;
use crate::notice;
use crate::setup::Setup;

impl Worker {
    pub(super) async fn cron_command(
        &self,
        setup: &Setup,
        job: &Job,
        request: &JobRequest,
    ) -> Result<Product, StoreError> {
        let (Some(requester), Some(route), language) =
            (job.requester.clone(), &job.route, job.language)
        else {
            return Ok(Product::failed(job.say(notice::NO_AGENT)));
        };
        let (audience, agent) = (route.audience.clone(), Some(route.session.agent().clone()));
        let actor =
            Actor { requester, audience, agent, place: job.place.clone(), occasion: job.id };
        let refused = |text: String| Product::new(Outcome::Refused, None, Some(&text));
        Ok(match self.inspector.jobs(setup).handle(&actor, request.clone()).await {
            Err(JobError::Store(error)) => return Err(error),
            Err(JobError::Missing(id)) => refused(notice::NO_SUCH_JOB.with(language, &[&id])),
            Err(JobError::Invalid(why)) => refused(notice::NOT_DONE.with(language, &[&why])),
            Ok(JobOutcome::Jobs { total: 0, .. }) => Product::answered(job.say(notice::NO_JOBS)),
            Ok(jobs @ JobOutcome::Jobs { .. }) => {
                Product::answered(&notice::YOUR_JOBS.with(language, &[&jobs]))
            }
            Ok(JobOutcome::Removed(gone)) => {
                Product::answered(&notice::JOB_REMOVED.with(language, &[&gone.name]))
            }
            Ok(JobOutcome::Started(run)) => {
                Product::answered(&notice::JOB_STARTED.with(language, &[&run.name]))
            }
            Ok(other) => Product::answered(&other.to_string()),
        })
    }
}
