//! Agents at work: each opens its turns, runs them within their limits, and looks after its
//! sessions.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use yabby_config::{Config, ExecMode, Model, Reset};
use yabby_core::{
    AgentId, Audience, Blob, Clock, InboxId, Message, ModelError, Provider, SessionKey, Source,
    Tool, ToolContext,
};
use yabby_store::{AgentStore, Context, Layer, NewTurn, StoreError};

use crate::driver::Driver;
use crate::history::History;
use crate::hooks::TurnHooks;
use crate::plan::{Plan, gathered};
use crate::skills::Catalogue;
use crate::toolbox::{EXEC, Toolbox, permits};
use crate::transcript::{Request, Transcript};
use crate::{
    Alerts, Controls, Databases, Ending, Failure, Hooks, Item, Origin, Presence, Report, Turn,
};

/// A turn that has died with the process this often, getting no further, is not tried again.
const MAX_CRASHES: u32 = 3;

const STOPPED: &str = "Do not go on with the request above unless they ask again.";

/// What outlives a reload of the config.
#[derive(Clone)]
pub struct Services {
    pub tools: Vec<Arc<dyn Tool>>,
    pub clock: Arc<dyn Clock>,
    pub databases: Arc<Databases>,
    pub alerts: Arc<Alerts>,
}

/// The agents and hooks of one config.
pub struct Runtime {
    agents: HashMap<AgentId, Agent>,
    hooks: Arc<Hooks>,
    /// For each of `Config::models`.
    providers: HashMap<String, Arc<dyn Provider>>,
    transcribers: Vec<Arc<dyn Provider>>,
    spoken_language: Option<String>,
}

#[derive(Clone)]
pub struct Agent {
    pub(crate) config: Arc<Config>,
    pub(crate) settings: Arc<yabby_config::Agent>,
    pub(crate) provider: Option<Arc<dyn Provider>>,
    pub(crate) toolbox: Arc<Toolbox>,
    pub(crate) skills: Arc<Catalogue>,
    pub(crate) hooks: Arc<Hooks>,
    pub(crate) services: Services,
}

impl Runtime {
    pub fn new(
        config: &Arc<Config>,
        services: &Services,
        connect: impl Fn(&Model) -> Arc<dyn Provider>,
    ) -> Self {
        let hooks = Arc::new(Hooks::new(config.clone(), services.alerts.clone()));
        let agent = |settings: &yabby_config::Agent| Agent {
            config: config.clone(),
            settings: Arc::new(settings.clone()),
            provider: settings.model.as_ref().map(&connect),
            toolbox: Arc::new(Toolbox::new(&settings.id, &services.tools, &settings.tool_rules)),
            skills: Arc::default(),
            hooks: hooks.clone(),
            services: services.clone(),
        };
        Self {
            agents: config.agents.iter().map(|a| (a.id.clone(), agent(a))).collect(),
            hooks,
            providers: config
                .models
                .iter()
                .map(|(name, model)| (name.clone(), connect(model)))
                .collect(),
            transcribers: config.transcription.models.iter().map(&connect).collect(),
            spoken_language: config.transcription.language.clone(),
        }
    }

    pub fn agent(&self, id: &AgentId) -> Option<&Agent> {
        self.agents.get(id)
    }

    /// The agent on another of the config's models, or with less time.
    pub fn vary(
        &self,
        agent: &Agent,
        model: Option<&str>,
        timeout: Option<Duration>,
    ) -> Result<Agent, String> {
        let (mut varied, mut settings) = (agent.clone(), (*agent.settings).clone());
        if let Some(name) = model {
            settings.model = Some(agent.config.model(name)?.clone());
            varied.provider = self.providers.get(name.trim()).cloned();
        }
        settings.turn_timeout = timeout.unwrap_or(Duration::MAX).min(settings.turn_timeout);
        Ok(Agent { settings: Arc::new(settings), ..varied })
    }

    /// By the first model that can. `None` if none is set up.
    pub async fn transcribe(&self, audio: &Blob) -> Option<Result<String, ModelError>> {
        let mut outcome = None;
        for model in &self.transcribers {
            if outcome
                .insert(model.transcribe(audio, self.spoken_language.as_deref()).await)
                .is_ok()
            {
                break;
            }
        }
        outcome
    }

    pub fn hooks(&self) -> &Hooks {
        &self.hooks
    }
}

type Opened = Result<(Transcript, ToolContext), Failure>;

impl Agent {
    pub fn settings(&self) -> &yabby_config::Agent {
        &self.settings
    }

    pub fn may_run_commands(&self) -> bool {
        self.settings.exec_mode != ExecMode::Deny
            && self.settings.tool_rules.iter().all(|rule| permits(rule, EXEC))
    }

    pub fn model_name(&self) -> Option<String> {
        self.provider.as_ref().map(|provider| provider.name())
    }

    /// Runs a turn, or resumes it. The caller must not run two of one session at once.
    pub async fn run(&self, turn: &Turn, controls: &Controls<'_>) -> Result<Report, StoreError> {
        let (hooks, limit) = (self.hooks.of(turn, false), self.settings.turn_timeout);
        // Kept outside the work, which a stop drops wherever it stands.
        let mut opened = None;
        let work = async {
            let (transcript, reach) = match self.open(turn, &hooks).await? {
                Ok(both) => opened.insert(both),
                Err(failure) => return Ok(Ending::Failed(failure)),
            };
            let Some(provider) = self.provider.as_deref() else {
                return Ok(Ending::Failed(Failure::NoModel));
            };
            let approved = match &turn.origin {
                Origin::Decision { call, granted: true } => Some(call),
                _ => None,
            };
            let (toolbox, hooks, max_steps) = (&self.toolbox, &hooks, self.settings.max_steps);
            let driver = Driver { provider, toolbox, reach, hooks, controls, max_steps };
            let ending = controls.interrupt.run_until_cancelled(driver.run(transcript, approved));
            ending.await.unwrap_or(Ok(Ending::Stopped))
        };
        let ending = tokio::select! {
            biased;
            () = controls.stop.cancelled() => Ending::Stopped,
            () = controls.suspend.cancelled() => Ending::Suspended,
            ending = work => ending?,
            () = tokio::time::sleep(limit) => Ending::Failed(Failure::TimedOut(limit)),
        };
        let mut report = Report::from(ending);
        let Some((transcript, _)) = &mut opened else { return Ok(report) };
        transcript.settle().await?;
        match report.ending {
            // Either is started again if the process ends now, through no fault of its own.
            Ending::Suspended | Ending::GaveWay => {
                self.writer().await?.count_start(turn.id, -1).await?
            }
            Ending::Stopped => {
                let mark = Message::Context { source: Source::Stop, text: STOPPED.to_owned() };
                transcript.append(mark).await?;
            }
            _ => {}
        }
        report.missed_images = transcript.has_context_from(Source::Unseen);
        for answer in transcript.answers() {
            report.usage += answer.usage;
            report.model = Some(answer.model.clone());
        }
        Ok(report)
    }

    async fn open(&self, turn: &Turn, hooks: &TurnHooks<'_>) -> Result<Opened, StoreError> {
        let store = self.writer().await?;
        let gathering = self.gather(turn, !self.skips_files(turn));
        let context = self.context(&store, turn).await?;
        let gathered = match gathered(gathering).await {
            Ok(gathered) => gathered,
            Err(failure) => return Ok(Err(failure)),
        };
        if let Some(starts) = context.starts {
            let resumed = self.resume(store, turn, context, starts).await?;
            return Ok(resumed.map(|transcript| (transcript, gathered.reach)));
        }
        let plan = self.plan(turn, context, gathered, hooks).await;
        if let Ok(plan) = &plan {
            self.report_spoilt_files(&plan.items, &turn.audience).await;
        }
        Ok(plan.map(|plan| self.begin(store, turn, plan)))
    }

    pub(crate) async fn context(
        &self,
        store: &AgentStore,
        turn: &Turn,
    ) -> Result<Context, StoreError> {
        let history = turn.session.has_history();
        store.context(turn.id, turn.session.clone(), turn.audience.clone(), history).await
    }

    fn begin(&self, store: AgentStore, turn: &Turn, plan: Plan) -> (Transcript, ToolContext) {
        let (clock, generation) = (self.services.clock.clone(), plan.choice.generation);
        if let Some(cause) = generation.changed_by.as_ref().filter(|_| plan.choice.is_new) {
            tracing::info!(session = %turn.session, "the prompt's prefix changed: {cause}");
        }
        let opening = store.begin(NewTurn {
            id: turn.id,
            key: turn.session.clone(),
            audience: turn.audience.clone(),
            generation: plan.choice.needs_saving.then(|| generation.clone()),
            messages: plan.opening,
            at: clock.now(),
        });
        let request = Request::new(&turn.session, generation.prefix, plan.history);
        (Transcript::new(store, clock, turn.id, request, Some(Box::pin(opening))), plan.reach)
    }

    /// A resumed turn keeps the prompt that it began with.
    async fn resume(
        &self,
        store: AgentStore,
        turn: &Turn,
        context: Context,
        starts: u32,
    ) -> Result<Result<Transcript, Failure>, StoreError> {
        let same_audience = context.session.is_some_and(|s| s.audience == turn.audience);
        let Some(generation) = context.generation.filter(|_| same_audience) else {
            return Ok(Err(Failure::AudienceChanged));
        };
        if starts >= MAX_CRASHES {
            return Ok(Err(Failure::Parked(starts)));
        }
        tracing::info!(session = %turn.session, turn = %turn.id, "resuming an interrupted turn");
        store.count_start(turn.id, 1).await?;
        let mut history = History::new(context.entries, turn.id, generation.number);
        self.load_images(&mut history).await;
        let request = Request::new(&turn.session, generation.prefix, history);
        Ok(Ok(Transcript::new(store, self.services.clock.clone(), turn.id, request, None)))
    }

    async fn report_spoilt_files(&self, items: &[Item], audience: &Audience) {
        let agent = &self.settings.id;
        for Item { name, presence, .. } in
            items.iter().filter(|item| item.layer == Layer::Workspace)
        {
            let (kind, problem) = match presence {
                Presence::Cut(length) => (
                    "cut",
                    format!(
                        "has {length} characters and is being cut from the prompt, which takes {} of \
                     one file (bootstrapMaxChars) and {} of all (bootstrapTotalMaxChars)",
                        self.settings.max_file_chars, self.settings.max_total_chars,
                    ),
                ),
                Presence::Unreadable(why) => ("unreadable", format!("is not in the prompt: {why}")),
                _ => continue,
            };
            let is_private = yabby_tools::PRIVATE_FILES.contains(&name.as_str());
            let folder = audience.folder().filter(|_| is_private);
            let path =
                folder.map_or(name.clone(), |(parent, own)| format!("{parent}/{own}/{name}"));
            let text = format!("{path} of agent {agent} {problem}.");
            self.services.alerts.raise(format!("{kind}:{agent}:{path}"), &text).await;
        }
    }

    /// Adds a message to a conversation without running a turn. Safe to repeat.
    pub async fn record(
        &self,
        id: InboxId,
        key: SessionKey,
        audience: Audience,
        message: Message,
    ) -> Result<(), StoreError> {
        let (messages, at) = (vec![message], self.services.clock.now());
        self.writer()
            .await?
            .begin(NewTurn { id, key, audience, generation: None, messages, at })
            .await
    }

    /// Whether running this id would resume a turn, which needs nothing of its message.
    pub async fn has_begun(&self, turn: InboxId) -> Result<bool, StoreError> {
        self.writer().await?.has_begun(turn).await
    }

    /// Starts the session afresh if nothing has been added to it since `cutoff`.
    pub async fn expire(
        &self,
        key: SessionKey,
        audience: Audience,
        cutoff: Timestamp,
    ) -> Result<(), StoreError> {
        if self.writer().await?.last_active(key.clone()).await?.is_some_and(|at| at < cutoff) {
            tracing::info!(session = %key, "session.reset has started a fresh conversation");
            self.reset(key, audience, Reset::Reset).await?;
        }
        Ok(())
    }

    /// Makes the session's next turn start afresh.
    pub async fn reset(
        &self,
        key: SessionKey,
        audience: Audience,
        by: Reset,
    ) -> Result<(), StoreError> {
        self.writer()
            .await?
            .restart_session(key, audience, by.name(), self.services.clock.now())
            .await
    }

    async fn writer(&self) -> Result<AgentStore, StoreError> {
        self.services.databases.writer(&self.settings.id).await
    }

    pub(crate) async fn reader(&self) -> Result<Option<AgentStore>, StoreError> {
        self.services.databases.reader(&self.settings.id).await
    }
}
