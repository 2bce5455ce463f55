//! Agents at work: each opens its turns, runs them within their limits, and looks after its
//! sessions.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use yabby_config::{Config, Current, Model, Reset};
use yabby_core::{
    AgentId, Audience, Blob, Clock, InboxId, Message, ModelError, Provider, SessionKey, Source,
    Tool, ToolContext,
};
use yabby_store::{AgentStore, Context, GatewayStore, Layer, NewTurn, StoreError, Verdict};
use yabby_tools::{Commands, Finished, McpServers, Processes};

use crate::creation::CreateTool;
use crate::driver::Driver;
use crate::gate::Gate;
use crate::history::History;
use crate::hooks::TurnHooks;
use crate::plan::{Plan, gathered};
use crate::policy::Policy;
use crate::skills::Catalogue;
use crate::toolbox::{self, Described, Toolbox};
use crate::transcript::{Request, Transcript};
use crate::{
    Alerts, Controls, Databases, Ending, Failure, Hooks, Item, Origin, Presence, Report, Turn,
    delegation, sessions,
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
    pub processes: Arc<Processes>,
    pub servers: Arc<McpServers>,
    pub current: Arc<Current>,
    /// Held by the turn in which a new agent follows its `bootstrap`.
    pub births: Arc<tokio::sync::Mutex<()>>,
    /// Holds the audit record. `None` where no turn runs.
    pub store: Option<GatewayStore>,
}

/// The agents and hooks of one config.
pub struct Runtime {
    agents: HashMap<AgentId, Agent>,
    hooks: Arc<Hooks>,
    processes: Arc<Processes>,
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
    /// All but those of MCP servers, before policy.
    pub(crate) tools: Arc<[Arc<Described>]>,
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
        let tools = services.tools.iter().cloned().chain(sessions::tools(config, services));
        let tools = tools
            .chain(delegation::tools(services))
            .chain([Arc::new(CreateTool(services.current.clone())) as _]);
        services.databases.keep_only(config);
        let tools: Arc<[_]> = tools.map(Described::new).collect();
        toolbox::warn_of_idle_patterns(config, &tools);
        services.servers.follow(config);
        let agent = |settings: &yabby_config::Agent| Agent {
            config: config.clone(),
            settings: Arc::new(settings.clone()),
            provider: settings.model.as_ref().map(&connect),
            tools: tools.clone(),
            skills: Arc::default(),
            hooks: hooks.clone(),
            services: services.clone(),
        };
        Self {
            agents: config.agents.iter().map(|a| (a.id.clone(), agent(a))).collect(),
            hooks,
            processes: services.processes.clone(),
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

    pub fn processes(&self) -> &Processes {
        &self.processes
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

    pub(crate) fn policy<'a>(&'a self, turn: &'a Turn) -> Policy<'a> {
        Policy::new(&self.config, &self.settings, turn)
    }

    pub(crate) async fn toolbox(&self, turn: &Turn) -> Toolbox {
        let of_servers = self.services.servers.tools().await.into_iter().map(Described::new);
        let mut toolbox =
            Toolbox::new(self.tools.iter().cloned().chain(of_servers), &self.policy(turn));
        for key in
            toolbox.withhold_unguarded(&self.settings.tools.confirmations, turn.requester.role)
        {
            let text = format!(
                "{key} matches none of that server's tools, so guests get only those that read. `yabby tools` lists the names."
            );
            self.services.alerts.raise(format!("unguarded:{key}"), &text).await;
        }
        toolbox
    }

    /// Runs a job's command as `turn`'s `exec` would, and with no model. The error says why it may not.
    pub async fn run_command(
        &self,
        turn: &Turn,
        argv: &[String],
        limit: Duration,
    ) -> Result<Finished, String> {
        let commands =
            Commands { config: self.config.clone(), processes: self.services.processes.clone() };
        let reach = gathered(self.gather(turn, false))
            .await
            .map_err(|_| "its workspace cannot be opened")?
            .reach;
        let allowed = match self.policy(turn).decide("exec") {
            Ok(_) => commands.check(&reach, argv).await,
            Err(rule) => Err(format!("policy forbids commands here ({rule})")),
        };
        let (verdict, why) = match &allowed {
            Ok(()) => (Verdict::Allowed, "the job's own command".to_owned()),
            Err(why) => (Verdict::Refused, why.clone()),
        };
        let arguments = serde_json::json!({ "argv": argv }).to_string();
        let record = self.services.record(turn, ("exec", &arguments), verdict, why).await?;
        allowed?;
        let ran = commands.run(&reach, argv, limit).await;
        let exit = ran.as_ref().map_or_else(|why| Some(why.clone()), |ran| ran.failure());
        self.services.note_result(record, exit.as_deref());
        ran
    }

    pub fn model_name(&self) -> Option<String> {
        self.provider.as_ref().map(|provider| provider.name())
    }

    /// Runs a turn, or resumes it. The caller must not run two of one session at once.
    pub async fn run(&self, turn: &Turn, controls: &Controls<'_>) -> Result<Report, StoreError> {
        match self.be_born(controls).await? {
            Some(unborn) => Ok(unborn),
            None => self.run_one(turn, controls).await,
        }
    }

    pub(crate) async fn run_one(
        &self,
        turn: &Turn,
        controls: &Controls<'_>,
    ) -> Result<Report, StoreError> {
        let (hooks, limit) = (self.hooks.of(turn, false), self.settings.turn_timeout);
        // Kept outside the work, which a stop drops wherever it stands.
        let (mut opened, deeds) = (None, Mutex::default());
        let work = async {
            let toolbox = &self.toolbox(turn).await;
            let (transcript, reach) = match self.open(turn, toolbox, &hooks).await? {
                Ok(both) => opened.insert(both),
                Err(failure) => return Ok(Ending::Failed(failure)),
            };
            let Some(provider) = self.provider.as_deref() else {
                return Ok(Ending::Failed(Failure::NoModel));
            };
            let approved = match &turn.origin {
                Origin::Decision { ask, granted: true } => Some(&**ask),
                _ => None,
            };
            let (hooks, services, deeds) = (&hooks, &self.services, &deeds);
            let gate = Gate { toolbox, turn, reach, hooks, controls, services, deeds };
            let driver = Driver { provider, gate, max_steps: self.settings.max_steps };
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
        let mut report = Report { deeds: deeds.into_inner(), ..Report::from(ending) };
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

    async fn open(
        &self,
        turn: &Turn,
        toolbox: &Toolbox,
        hooks: &TurnHooks<'_>,
    ) -> Result<Opened, StoreError> {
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
        let plan = self.plan(turn, toolbox, context, gathered, hooks).await;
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
