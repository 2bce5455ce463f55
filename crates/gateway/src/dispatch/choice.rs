//! `/model`, `/models` and `/think`. What they set holds for the session from its next turn.

use yabby_core::Thinking;
use yabby_runtime::{Agent, ModelChoice};
use yabby_store::{Outcome, StoreError, persist};

use super::job::{Job, Work};
use super::sort::Sorter;
use super::worker::Worker;
use crate::command::Setting;
use crate::setup::Setup;
use crate::{models, notice};

impl Sorter {
    pub(super) async fn choose_model(
        &self,
        job: &Job,
        setting: Setting<String>,
    ) -> Result<Work, StoreError> {
        let config = &self.setup.config;
        if let Setting::Set(name) = setting {
            let model = name.as_ref().and_then(|name| config.any_model(name));
            if let (Some(name), None) = (&name, &model) {
                let known = models::lines(config, None);
                return Ok(Work::tell(
                    Outcome::Refused,
                    notice::NO_SUCH_MODEL.with(job.language, &[name, &known]),
                ));
            }
            self.change_choice(job, |choice| choice.model = name).await?;
        }
        Ok(self.name_model(job))
    }

    fn name_model(&self, job: &Job) -> Work {
        let model =
            self.agent_for(job).and_then(|agent| agent.model_name()).unwrap_or("none".to_owned());
        Work::tell(Outcome::Answered, notice::MODEL_IS.with(job.language, &[&model]))
    }

    /// Anyone else learns only of this conversation's.
    pub(super) fn list_models(&self, job: &Job) -> Work {
        if !job.reader().sees_details {
            return self.name_model(job);
        }
        let agent = self.agent_for(job);
        let lines = models::lines(
            &self.setup.config,
            agent.as_ref().and_then(|agent| agent.settings().model.as_ref()),
        );
        Work::tell(Outcome::Answered, notice::MODELS_ARE.with(job.language, &[&lines]))
    }

    pub(super) async fn choose_thinking(
        &self,
        job: &Job,
        setting: Setting<Thinking>,
    ) -> Result<Work, StoreError> {
        if let Setting::Set(level) = setting {
            self.change_choice(job, |choice| choice.thinking = level).await?;
        }
        let level = self
            .agent_for(job)
            .and_then(|agent| agent.settings().thinking)
            .map_or("default".to_owned(), Thinking::name);
        Ok(Work::tell(Outcome::Answered, notice::THINKING_IS.with(job.language, &[&level])))
    }

    async fn change_choice(
        &self,
        job: &Job,
        change: impl FnOnce(&mut ModelChoice),
    ) -> Result<(), StoreError> {
        let (Some(session), store) = (job.session(), &self.inspector.store) else { return Ok(()) };
        let mut choice = ModelChoice::of(store, session);
        change(&mut choice);
        persist(|| choice.clone().save(store, session)).await
    }

    fn agent_for(&self, job: &Job) -> Option<Agent> {
        self.inspector.preferences.agent_in(&self.setup.runtime, job.session()?)
    }
}

impl Worker {
    pub(super) fn agent_for(&self, setup: &Setup, job: &Job) -> Option<Agent> {
        let agent = self.inspector.preferences.agent_in(&setup.runtime, job.session()?)?;
        Some(agent.with_choice(&ModelChoice { model: job.model.clone(), thinking: None }))
    }
}
