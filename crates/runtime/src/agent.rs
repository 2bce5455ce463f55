//! One agent at work: opens each turn, runs it within its limits, and looks after its sessions.

use std::sync::Arc;

use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;
use yabby_config::Config;
use yabby_core::{
    Audience, Clock, InboxId, Message, Provider, SessionKey, Tool, ToolContext, Usage,
};
use yabby_store::{AgentStore, Context, Entry, NewTurn, Prefix, StoreError};

use crate::driver::Driver;
use crate::history::History;
use crate::prompt::{self, Assembler};
use crate::toolbox::Toolbox;
use crate::transcript::Transcript;
use crate::{Controls, Ending, Failure, Origin, Report, Turn, generation};

/// A turn that has died with the process this often, getting no further, is not tried again.
const MAX_CRASHES: u32 = 3;

pub struct Agent {
    config: Arc<Config>,
    settings: yabby_config::Agent,
    provider: Option<Arc<dyn Provider>>,
    toolbox: Toolbox,
    assembler: Arc<Assembler>,
    clock: Arc<dyn Clock>,
    /// Opened on first use, so that idle agents cost nothing.
    store: OnceCell<AgentStore>,
}

/// The size of a conversation.
#[derive(Debug, Default)]
pub struct SessionFacts {
    pub messages: usize,
    /// Over all its model calls.
    pub usage: Usage,
    /// The prompt and answer of its latest model call, in tokens.
    pub context_tokens: u64,
}

impl Agent {
    pub fn new(
        config: Arc<Config>,
        settings: yabby_config::Agent,
        provider: Option<Arc<dyn Provider>>,
        tools: &[Arc<dyn Tool>],
        clock: Arc<dyn Clock>,
    ) -> Self {
        let toolbox = Toolbox::new(&settings.id, tools, &settings.tool_rules);
        let assembler = Arc::new(Assembler::new(&config, &settings, toolbox.specs()));
        Self { config, settings, provider, toolbox, assembler, clock, store: OnceCell::new() }
    }

    pub fn settings(&self) -> &yabby_config::Agent {
        &self.settings
    }

    pub fn model_name(&self) -> Option<String> {
        self.provider.as_ref().map(|provider| provider.name())
    }

    /// Runs a turn, or resumes it. The caller must not run two of one session at once.
    pub async fn run(&self, turn: &Turn, controls: &Controls<'_>) -> Result<Report, StoreError> {
        let mut transcript = match self.open(turn).await? {
            Ok(transcript) => transcript,
            Err(failure) => return Ok(Ending::Failed(failure).into()),
        };
        let limit = self.settings.turn_timeout;
        let ending = tokio::select! {
            biased;
            () = controls.stop.cancelled() => Ending::Stopped,
            () = controls.suspend.cancelled() => Ending::Suspended,
            ending = self.drive(turn, &mut transcript, controls) => ending?,
            () = tokio::time::sleep(limit) => Ending::Failed(Failure::TimedOut(limit)),
        };
        transcript.settle().await?;
        if matches!(ending, Ending::Suspended) {
            self.store().await?.count_start(turn.id, -1).await?;
        }
        let mut report = Report::from(ending);
        for answer in transcript.answers() {
            report.usage += answer.usage;
            report.model = Some(answer.model.clone());
        }
        Ok(report)
    }

    async fn drive(
        &self,
        turn: &Turn,
        transcript: &mut Transcript,
        controls: &Controls<'_>,
    ) -> Result<Ending, StoreError> {
        let Some(provider) = self.provider.as_deref() else {
            return Ok(Ending::Failed(Failure::NoModel));
        };
        let workspace = self.settings.workspace.clone();
        let driver = Driver {
            provider,
            toolbox: &self.toolbox,
            context: &ToolContext { workspace, audience: turn.audience.clone() },
            preview: controls.preview,
            max_steps: self.settings.max_steps,
        };
        driver.run(transcript).await
    }

    async fn open(&self, turn: &Turn) -> Result<Result<Transcript, Failure>, StoreError> {
        let store = self.store().await?;
        let is_chat = matches!(turn.origin, Origin::Chat { .. });
        let (assembler, audience) = (self.assembler.clone(), turn.audience.clone());
        let assembling = spawn_blocking(move || assembler.assemble(&audience, is_chat));
        let context = store.context(turn.id, turn.session.clone(), turn.audience.clone(), is_chat);
        let context = context.await?;
        let fresh = assembling.await.map_err(|panic| panic.to_string()).flatten();
        match (context.starts, fresh) {
            (Some(starts), _) => self.resume(store, turn, context, starts).await,
            (None, Ok(fresh)) => Ok(Ok(self.begin(store, turn, context, fresh))),
            (None, Err(why)) => Ok(Err(Failure::Workspace(why))),
        }
    }

    fn begin(
        &self,
        store: &AgentStore,
        turn: &Turn,
        context: Context,
        fresh: Prefix,
    ) -> Transcript {
        let at = self.clock.now();
        let mut entries = context.entries;
        let choice =
            generation::choose(context.generation, fresh, generation::is_warm(&entries, at));
        let inbound = prompt::inbound(turn, &self.config.time_zone);
        let mut messages = Vec::from_iter(choice.note);
        messages.push(Message::User { inbound, text: turn.text.clone() });

        let generation = choice.generation.number;
        let entry = |message| Entry { turn: turn.id, generation, at, message };
        entries.extend(messages.iter().cloned().map(entry));
        let opening = store.begin(NewTurn {
            id: turn.id,
            key: turn.session.clone(),
            audience: turn.audience.clone(),
            generation: choice.changed.then(|| choice.generation.clone()),
            messages,
            at,
        });
        let history = History::new(entries, turn.id, generation);
        let (store, clock, prefix) = (store.clone(), self.clock.clone(), choice.generation.prefix);
        Transcript::new(store, clock, turn.id, prefix, history, Some(Box::pin(opening)))
    }

    /// A resumed turn keeps the prompt that it began with.
    async fn resume(
        &self,
        store: &AgentStore,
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
        let history = History::new(context.entries, turn.id, generation.number);
        let (store, clock) = (store.clone(), self.clock.clone());
        Ok(Ok(Transcript::new(store, clock, turn.id, generation.prefix, history, None)))
    }

    /// Adds a message to the owner's conversation without running a turn. Safe to repeat.
    pub async fn record(
        &self,
        id: InboxId,
        key: SessionKey,
        message: Message,
    ) -> Result<(), StoreError> {
        let (audience, messages, at) = (Audience::Owner, vec![message], self.clock.now());
        self.store()
            .await?
            .begin(NewTurn { id, key, audience, generation: None, messages, at })
            .await
    }

    /// Makes the session's next turn start afresh.
    pub async fn reset(&self, key: SessionKey) -> Result<(), StoreError> {
        self.store().await?.end_session(key, self.clock.now()).await
    }

    pub async fn facts(
        &self,
        key: SessionKey,
        audience: Audience,
    ) -> Result<SessionFacts, StoreError> {
        let store = self.store().await?;
        let mut facts = SessionFacts::default();
        let Some(session) = store.current_session(key, audience).await? else { return Ok(facts) };
        for entry in store.transcript(session).await? {
            facts.messages += 1;
            if let Message::Assistant(answer) = entry.message {
                facts.usage += answer.usage;
                facts.context_tokens = answer.usage.prompt().saturating_add(answer.usage.output);
            }
        }
        Ok(facts)
    }

    async fn store(&self) -> Result<&AgentStore, StoreError> {
        let open = || async {
            let path = self.config.home.agent_database(&self.settings.id);
            let opened = spawn_blocking(move || AgentStore::open(&path)).await;
            opened.map_err(|panic| StoreError::Unusable(panic.to_string()))?
        };
        self.store.get_or_try_init(open).await
    }
}
