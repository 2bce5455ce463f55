//! `/why`, and the notes that it is told from.

use yabby_core::{InboxId, text};
use yabby_store::{Outcome, StoreError, Trail};

use super::job::Job;
use super::product::Product;
use super::worker::Worker;
use crate::notice;
use crate::setup::Setup;
use crate::why::Asker;

/// The command line shows all of it.
const MAX_SHOWN_CHARS: usize = 8_000;
const MAX_INCIDENTS: usize = 10;

impl Worker {
    pub(super) async fn why(
        &self,
        setup: &Setup,
        job: &Job,
        about: &str,
    ) -> Result<Product, StoreError> {
        let (Some(requester), Some(route), Some(chat)) =
            (&job.requester, &job.route, &job.reply_to)
        else {
            return Ok(Product::failed(job.say(notice::NO_AGENT)));
        };
        let asker = Asker {
            person: &requester.person,
            session: &route.session,
            audience: &route.audience,
            chat,
            reader: job.reader(),
        };
        let zone = job.zone.as_ref().unwrap_or(&setup.config.time_zone);
        Ok(
            match self
                .inspector
                .archive()
                .story_for(Some(about), Some(&asker), asker.reader)
                .await?
            {
                Ok(story) => Product::answered(&text::shorten(&story.text(zone), MAX_SHOWN_CHARS)),
                Err(none) => Product::new(Outcome::Refused, None, Some(&none)),
            },
        )
    }

    pub(super) fn note_start(&self, job: &Job) {
        self.amend_trail(job.id, |trail| {
            trail.started_at = trail.started_at.or(Some(self.clock.now()))
        });
    }

    /// A turn that waits out an outage meets the same one many times.
    pub(super) fn note_incident(&self, job: &Job, text: String) {
        self.amend_trail(job.id, |Trail { incidents, .. }| {
            incidents.extend(
                (incidents.len() < MAX_INCIDENTS && !incidents.contains(&text)).then_some(text),
            );
        });
    }

    pub(super) fn note_outage(&self, job: &Job, why: &str) {
        self.amend_trail(job.id, |trail| trail.awaits_model = true);
        self.note_incident(job, format!("No model could answer, so it waited: {why}"));
    }

    pub(super) fn trail_of(&self, id: InboxId) -> Trail {
        self.inspector.underway.lock().get(&id).map(|row| row.trail.clone()).unwrap_or_default()
    }

    fn amend_trail(&self, id: InboxId, amend: impl FnOnce(&mut Trail)) {
        if let Some(handling) = self.inspector.underway.lock().get_mut(&id) {
            amend(&mut handling.trail);
        }
    }
}
