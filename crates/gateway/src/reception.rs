//! Runs a channel's receive loop: stores what it brings, and keeps track of its health.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use parking_lot::Mutex;
use yabby_core::{Channel, Clock, Intake, NotStored, RawEvent, Reception};
use yabby_store::GatewayStore;

use crate::api::ChannelStatus;

const RESTART_AFTER: Duration = Duration::from_secs(5);

pub(crate) struct Receiver {
    channel: Arc<dyn Channel>,
    store: GatewayStore,
    clock: Arc<dyn Clock>,
    health: Mutex<Health>,
}

#[derive(Default)]
struct Health {
    status: ChannelStatus,
    /// The problem that the log has already named. It takes two good polls to forget it, so one
    /// that comes and goes is named once too.
    logged: Option<String>,
}

impl Receiver {
    pub(crate) fn new(
        channel: Arc<dyn Channel>,
        store: GatewayStore,
        clock: Arc<dyn Clock>,
    ) -> Self {
        Self { channel, store, clock, health: Mutex::default() }
    }

    pub(crate) async fn run(&self) {
        loop {
            AssertUnwindSafe(self.channel.receive(self)).catch_unwind().await.ok();
            self.report(Reception::Failing("the receive loop failed, and is restarted".to_owned()));
            tokio::time::sleep(RESTART_AFTER).await;
        }
    }

    pub(crate) fn status(&self) -> ChannelStatus {
        let account = self.channel.info().account.to_string();
        ChannelStatus { account, ..self.health.lock().status.clone() }
    }
}

#[async_trait]
impl Intake for Receiver {
    async fn store(&self, events: Vec<RawEvent>) -> Result<(), NotStored> {
        let account = self.channel.info().account.clone();
        let stored = self.store.add_events(account, events, self.clock.now()).await;
        stored.map_err(|error| NotStored(error.to_string()))
    }

    fn report(&self, reception: Reception) {
        let channel = &self.channel.info().account;
        let Health { status, logged } = &mut *self.health.lock();
        match reception {
            Reception::Identified(bot) => {
                tracing::info!("{channel} is connected as {bot}");
                status.bot = Some(bot);
            }
            Reception::Completed => {
                status.last_poll_at = Some(self.clock.now());
                if status.problem.take().is_none() && logged.take().is_some() {
                    tracing::info!("{channel} is receiving again");
                }
            }
            Reception::Failing(why) => {
                if logged.as_ref() != Some(&why) {
                    tracing::warn!("{channel} is not receiving: {why}. Yabby keeps trying.");
                }
                *logged = Some(why.clone());
                status.problem = Some(why);
            }
        }
    }
}
