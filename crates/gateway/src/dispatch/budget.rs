//! What each person's background work may cost in a day: their jobs, heartbeats and sub-agents.

use yabby_core::Requester;
use yabby_runtime::{Ending, Report};
use yabby_store::{Notice, StoreError};

use super::worker::Worker;
use crate::setup::Setup;

/// What a turn counts as at least, since some servers report no usage.
const LEAST_TOKENS: u64 = 1_000;

impl Worker {
    /// If it is, the owner is told, once that day.
    pub(super) async fn is_over_budget(
        &self,
        setup: &Setup,
        requester: &Requester,
    ) -> Result<bool, StoreError> {
        let (now, who, tokens) =
            (self.clock.now(), requester.payer(), setup.config.cron.max_tokens_per_day);
        let day = setup.config.day(now);
        if self.store.spend(who.clone(), day.clone(), 0).await? < tokens {
            return Ok(false);
        }
        let key = Some(format!("budget:{who}:{day}"));
        self.store.add_notice(key, Notice::OverBudget { who, tokens }, now).await.map(|()| true)
    }

    /// A turn that is set aside is charged for when it ends.
    pub(super) async fn charge(
        &self,
        setup: &Setup,
        requester: &Requester,
        report: &Report,
    ) -> Result<(), StoreError> {
        if matches!(report.ending, Ending::Suspended) {
            return Ok(());
        }
        let tokens = report.usage.prompt().saturating_add(report.usage.output).max(LEAST_TOKENS);
        let day = setup.config.day(self.clock.now());
        self.store
            .spend(requester.payer(), day, tokens.try_into().unwrap_or(u32::MAX))
            .await
            .map(drop)
    }
}
