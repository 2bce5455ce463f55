//! Starts the gateway's tasks, watches them, and stops them in order.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::{JoinError, JoinSet};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use yabby_config::Config;
use yabby_core::{AgentId, Channel, Clock, Secret};
use yabby_runtime::Agent;
use yabby_store::{GatewayStore, StoreError};

use crate::admission::Admission;
use crate::channels::Channels;
use crate::delivery::{self, Delivery};
use crate::dispatch::{Dispatcher, Sorter, Worker};
use crate::http::{self, Server};
use crate::persist::persist;
use crate::reception::Receiver;
use crate::status::Inspector;
use crate::terminal::Terminals;

/// How long finished inbox and outbox rows are kept. Platforms redeliver within a day.
const RETENTION: SignedDuration = SignedDuration::from_hours(30 * 24);
const FIRST_PRUNE: Duration = Duration::from_mins(1);
const PRUNE_EVERY: Duration = Duration::from_hours(24);
/// After the drain, for turns to be set aside and the last responses to be written.
const LAST_CALL: Duration = Duration::from_secs(1);

pub(crate) type Agents = HashMap<AgentId, Agent>;
type Tasks = JoinSet<Result<(), GatewayError>>;

#[derive(Debug, thiserror::Error)]
pub enum GatewayError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("one of the gateway's tasks died: {0}")]
    Task(#[from] JoinError),
    #[error("the HTTP server failed: {0}")]
    Http(#[from] std::io::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Daemon,
    /// For the duration of one command: it neither receives nor beats.
    OneCommand,
}

pub struct Parts {
    pub config: Arc<Config>,
    pub store: GatewayStore,
    pub agents: Vec<Agent>,
    pub channels: Vec<Arc<dyn Channel>>,
    pub clock: Arc<dyn Clock>,
    /// Each of these opens the API.
    pub tokens: Vec<Secret>,
    pub lifetime: Lifetime,
}

#[derive(Clone, Default)]
pub struct Signals {
    /// Take nothing new, and finish what is running until the drain timeout.
    pub stop: CancellationToken,
    /// End the drain now.
    pub hurry: CancellationToken,
}

/// The stages of stopping, in order.
#[derive(Default)]
struct Stages {
    draining: CancellationToken,
    no_more_replies: CancellationToken,
    out_of_time: CancellationToken,
    hung_up: CancellationToken,
}

pub struct Gateway {
    inspector: Arc<Inspector>,
    terminals: Arc<Terminals>,
    dispatcher: Dispatcher,
    delivery: Delivery,
    tokens: Vec<Secret>,
    lifetime: Lifetime,
    stages: Stages,
}

impl Gateway {
    pub async fn open(parts: Parts) -> Result<Self, GatewayError> {
        let Parts { config, store, agents, channels, clock, tokens, lifetime } = parts;
        let (channels, stages) = (Channels::new(channels), Stages::default());
        let by_id = agents.into_iter().map(|agent| (agent.settings().id.clone(), agent));
        let (agents, terminals) =
            (Arc::new(by_id.collect::<Agents>()), Arc::<Terminals>::default());
        let admission = Arc::new(Admission::open(config.clone(), store.clone()).await?);
        let (courier, delivery) =
            delivery::open(&channels, &store, &clock, stages.no_more_replies.clone()).await?;
        let receivers = (channels.all().filter(|_| lifetime == Lifetime::Daemon))
            .map(|channel| Arc::new(Receiver::new(channel.clone(), store.clone(), clock.clone())));
        let inspector = Arc::new(Inspector {
            config: config.clone(),
            store: store.clone(),
            clock: clock.clone(),
            admission: admission.clone(),
            agents: agents.clone(),
            receivers: receivers.collect(),
            started_at: clock.now(),
        });
        let worker = Worker {
            agents,
            store: store.clone(),
            clock,
            channels: channels.clone(),
            courier,
            terminals: terminals.clone(),
            inspector: inspector.clone(),
            slots: Semaphore::new(config.max_concurrent_turns),
            draining: stages.draining.clone(),
            suspend: stages.out_of_time.clone(),
        };
        let dispatcher = Dispatcher::new(store, Sorter { config, channels, admission }, worker);
        Ok(Self { inspector, terminals, dispatcher, delivery, tokens, lifetime, stages })
    }

    /// The code that makes its sender the owner, while a bot has none.
    pub fn owner_code(&self) -> Option<String> {
        self.inspector.admission.owner_code()
    }

    /// Serves until `signals.stop`, then drains. A task that dies ends the gateway with an error,
    /// for its supervisor to restart: the databases hold all that matters.
    pub async fn run(self, listener: TcpListener, signals: Signals) -> Result<(), GatewayError> {
        let Self { inspector, terminals, dispatcher, delivery, tokens, lifetime, stages } = self;
        let mut intake =
            if lifetime == Lifetime::Daemon { intake(&inspector) } else { Tasks::new() };

        let mut work = Tasks::new();
        let dispatching = dispatcher.run(stages.draining.clone());
        let no_more_replies = stages.no_more_replies;
        work.spawn(async move { dispatching.await.inspect(|()| no_more_replies.cancel()) });
        work.spawn(delivery.run());

        let drain_timeout = inspector.config.gateway.drain_timeout;
        let draining = stages.draining.clone();
        let router =
            http::router(Server { inspector, terminals: terminals.clone(), tokens, draining });
        let hung_up = stages.hung_up.clone().cancelled_owned();
        let mut serving = Tasks::new();
        serving.spawn(async {
            Ok(axum::serve(listener, router).with_graceful_shutdown(hung_up).await?)
        });

        tokio::select! {
            () = signals.stop.cancelled() => {}
            Some(ended) = intake.join_next() => return ended?,
            Some(ended) = work.join_next() => return ended?,
            Some(ended) = serving.join_next() => return ended?,
        }
        if lifetime == Lifetime::OneCommand {
            // Other commands may have found this gateway running, and be relying on it.
            signals.hurry.run_until_cancelled(terminals.all_gone()).await;
        }

        tracing::info!("stopping; running turns have {drain_timeout:?} to finish");
        intake.shutdown().await;
        stages.draining.cancel();
        let drained = signals.hurry.run_until_cancelled(timeout(drain_timeout, join(&mut work)));
        if let Some(Ok(result)) = drained.await {
            result?;
        } else {
            tracing::info!("out of time; what is unfinished resumes at the next start");
            stages.out_of_time.cancel();
            timeout(LAST_CALL, join(&mut work)).await.unwrap_or(Ok(()))?;
        }
        work.shutdown().await;
        terminals.hang_up();
        stages.hung_up.cancel();
        timeout(LAST_CALL, join(&mut serving)).await.unwrap_or(Ok(()))
    }
}

/// The tasks that bring new work, and housekeeping. Each may be dropped at any point.
fn intake(inspector: &Inspector) -> Tasks {
    let mut tasks = Tasks::new();
    for receiver in inspector.receivers.clone() {
        tasks.spawn(async move {
            receiver.run().await;
            Ok(())
        });
    }
    let (store, clock) = (inspector.store.clone(), inspector.clock.clone());
    tasks.spawn(prune_daily(store.clone(), clock.clone()));
    let config = inspector.config.clone();
    tasks.spawn(
        async move { Ok(persist(|| yabby_scheduler::run(&config, &store, &*clock)).await?) },
    );
    tasks
}

async fn prune_daily(store: GatewayStore, clock: Arc<dyn Clock>) -> Result<(), GatewayError> {
    sleep(FIRST_PRUNE).await;
    loop {
        persist(|| store.prune(clock.now() - RETENTION)).await?;
        sleep(PRUNE_EVERY).await;
    }
}

async fn join(tasks: &mut Tasks) -> Result<(), GatewayError> {
    while let Some(ended) = tasks.join_next().await {
        ended??;
    }
    Ok(())
}
