//! The config as the rest of Yabby sees it: checked, with every default applied.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use jiff::tz::TimeZone;
use serde_json::{Map, Value};
use url::Url;
use yabby_core::{AgentId, ChatKind, Pace, Person, Secret};

use crate::{Api, DmPolicy, DmScope, Home, Problem};

#[derive(Debug)]
pub struct Config {
    pub home: Home,
    pub gateway: Gateway,
    /// Never empty.
    pub agents: Vec<Agent>,
    pub routing: Routing,
    pub owners: Vec<Person>,
    pub telegram: Option<Telegram>,
    /// Short names for `provider/model`.
    pub aliases: BTreeMap<String, String>,
    pub time_zone: TimeZone,
    pub max_concurrent_turns: usize,
    pub warnings: Vec<Problem>,
}

impl Config {
    pub fn agent(&self, id: &AgentId) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.id == *id)
    }
}

#[derive(Debug)]
pub struct Gateway {
    pub port: u16,
    /// `None` until the first start has made one.
    pub token: Option<Secret>,
    pub drain_timeout: Duration,
}

#[derive(Clone, Debug)]
pub struct Agent {
    pub id: AgentId,
    pub workspace: PathBuf,
    pub model: Option<Model>,
    /// A tool must pass every one of these.
    pub tool_rules: Vec<ToolRule>,
    pub heartbeat: Option<Heartbeat>,
    pub max_steps: usize,
    pub turn_timeout: Duration,
    pub max_file_chars: usize,
    pub max_total_chars: usize,
}

#[derive(Clone, Debug)]
pub struct ToolRule {
    pub allow: Vec<String>,
    pub deny: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Heartbeat {
    pub every: Duration,
    pub prompt: Option<String>,
    /// False for `target: "none"`.
    pub to_owner: bool,
}

#[derive(Clone, Debug)]
pub struct Model {
    pub provider: String,
    pub id: ModelId,
    pub api: Api,
    pub base_url: Url,
    pub api_key: Option<Secret>,
    /// The variable or config key to mend when the provider refuses the key.
    pub key_source: String,
    pub headers: Vec<(String, Secret)>,
    pub params: Map<String, Value>,
    pub max_tokens: Option<u32>,
    pub context_window: Option<u32>,
    pub idle_timeout: Duration,
}

/// `provider/model`, as far as the config knows it.
impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.id {
            ModelId::Named(id) => write!(f, "{}/{id}", self.provider),
            _ => write!(f, "{} (whichever model the server offers)", self.provider),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModelId {
    Named(String),
    /// The first chat model that the server lists. For local servers, where a guess costs nothing.
    FirstListed,
    /// The only model that the server lists, or else the named one if it may have that.
    OnlyListedOr(String),
}

#[derive(Debug)]
pub struct Routing {
    /// Answers when no binding matches.
    pub default_agent: Option<AgentId>,
    pub bindings: Vec<Binding>,
    pub dm_scope: DmScope,
    /// The linked name for each `<channel>:<id>` or bare id, all in lower case.
    pub linked_names: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Binding {
    pub agent: AgentId,
    pub channel: String,
    /// An account's id, or `*`.
    pub account: String,
    /// The id may be `*`.
    pub peer: Option<(ChatKind, String)>,
    pub dm_scope: Option<DmScope>,
}

#[derive(Debug)]
pub struct Telegram {
    pub token: Secret,
    /// The variable or config key to mend when Telegram refuses the token.
    pub token_source: String,
    pub api_root: Url,
    pub dm_policy: DmPolicy,
    pub allow_from: HashSet<String>,
    pub chunk_limit: usize,
    pub poll_timeout: Duration,
    pub pace: Pace,
}
