//! The shape of `yabby.json`. Doc comments here become the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Problem;
use crate::document::{Content, KeyPath, Node};
use crate::keys::Shape;
use crate::problem::Report;
use crate::scalar::{Credential, Id, Interval, ModelChoice, SecretSource};

/// Declares blocks whose keys are in camel case and may all be left out.
macro_rules! blocks {
    ($($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $key:ident: $type:ty,)* })*) => {$(
        #[derive(Default, Deserialize, JsonSchema)]
        $(#[$doc])*
        #[serde(default, rename_all = "camelCase", expecting = "a block in { and }")]
        pub(crate) struct $name {
            $($(#[$meta])* pub(crate) $key: $type,)*
        }
    )*};
}

blocks! {
    /// Yabby's configuration, in JSON5.
    #[schemars(title = "yabby.json")]
    File {
        /// For editors only.
        #[serde(rename = "$schema")]
        _schema: Option<String>,
        gateway: Gateway,
        models: Models,
        agents: Agents,
        channels: Channels,
        /// Which agent answers whom. The most specific match wins, then the first.
        bindings: Vec<Binding>,
        session: Session,
        commands: Commands,
        tools: Tools,
        secrets: Secrets,
    }

    Gateway {
        #[serde(rename = "mode")]
        _mode: Option<Local>,
        #[serde(rename = "bind")]
        _bind: Option<Loopback>,
        /// Default 18789. With 0, the system picks a free one.
        port: Option<u16>,
        auth: Auth,
        /// How long a stop waits for running turns and sends. Default 20s.
        drain_timeout: Option<Interval>,
    }

    Auth {
        #[serde(rename = "mode")]
        _mode: Option<Token>,
        /// Default: the variable YABBY_GATEWAY_TOKEN.
        token: Option<Credential>,
    }

    Models {
        /// `anthropic`, `openai` and `ollama` need no entry; the environment sets them up.
        providers: BTreeMap<String, Provider>,
    }

    Provider {
        base_url: Option<String>,
        api_key: Option<Credential>,
        api: Option<Api>,
        /// Sent with every request, and treated as secrets.
        headers: BTreeMap<String, Credential>,
        /// How long the server may stay silent before the call is retried. Default 300.
        timeout_seconds: Option<NonZeroU32>,
        models: Vec<ModelRow>,
    }

    ModelRow {
        id: String,
        /// Another name under which `model` may choose it.
        name: Option<String>,
        /// Shown by `/status` beside the conversation's size.
        context_window: Option<NonZeroU32>,
        /// The most tokens in one answer.
        max_tokens: Option<NonZeroU32>,
    }

    Agents {
        defaults: AgentDefaults,
        /// Agents by id. Without any, there is one called `main`.
        entries: BTreeMap<String, AgentEntry>,
        /// The same as a list, each with its `id`.
        list: Vec<AgentEntry>,
    }

    AgentDefaults {
        /// The default agent's workspace, and the folder that holds the others' if there is none.
        workspace: Option<String>,
        model: Option<ModelChoice>,
        /// Settings by "provider/model".
        models: BTreeMap<String, ModelSettings>,
        /// Such as "Asia/Taipei". Default: the host's.
        user_timezone: Option<String>,
        /// The most time for one turn. Default 900.
        timeout_seconds: Option<NonZeroU32>,
        /// The most model calls in one turn. Default 40.
        max_steps: Option<NonZeroUsize>,
        /// The most turns running at once. Default 32.
        max_concurrent: Option<NonZeroU32>,
        /// The most characters of one workspace file in the prompt. Default 20,000.
        bootstrap_max_chars: Option<NonZeroUsize>,
        /// The most characters of all workspace files in the prompt. Default 150,000.
        bootstrap_total_max_chars: Option<NonZeroUsize>,
        heartbeat: Heartbeat,
        system_agent: SystemAgent,
    }

    SystemAgent {
        /// The agent that answers when no binding matches.
        agent_id: Option<String>,
    }

    ModelSettings {
        alias: Option<String>,
        /// Fields added to each request's body, under the provider's own names.
        params: Map<String, Value>,
    }

    AgentEntry {
        /// In `list` only.
        id: Option<String>,
        /// This agent answers when no binding matches.
        default: bool,
        workspace: Option<String>,
        model: Option<ModelChoice>,
        tools: Tools,
        /// If any agent has this block, only such agents beat.
        heartbeat: Option<Heartbeat>,
    }

    Heartbeat {
        /// Default 30m. "0m" turns the heartbeat off.
        every: Option<Interval>,
        /// Replaces the message that starts each beat.
        prompt: Option<String>,
        target: Option<HeartbeatTarget>,
    }

    Channels {
        telegram: Telegram,
    }

    Telegram {
        /// Default: on when there is a token.
        enabled: Option<bool>,
        /// Default: the variable TELEGRAM_BOT_TOKEN.
        bot_token: Option<Credential>,
        /// A file that holds only the token.
        token_file: Option<String>,
        /// A Bot API server's address, without /bot<token>.
        api_root: Option<String>,
        dm_policy: Option<DmPolicy>,
        /// The user ids of guests.
        allow_from: Vec<Id>,
        /// The longest message sent, from 100 to 4,000. Default 4,000.
        text_chunk_limit: Option<usize>,
        /// How long one poll waits for messages, up to 50s. Default 30s.
        poll_timeout: Option<Interval>,
        rate_limit: RateLimit,
    }

    RateLimit {
        /// Messages a second over all chats. Default 30.
        per_second: Option<NonZeroUsize>,
        /// Messages a minute in one chat, evenly spaced. Default 60.
        per_chat_per_minute: Option<NonZeroU32>,
    }

    Binding {
        agent_id: Option<String>,
        /// Every field given must match.
        r#match: Match,
        session: BindingSession,
    }

    Match {
        channel: Option<String>,
        /// Default "default"; "*" matches all.
        account_id: Option<String>,
        peer: Option<Peer>,
    }

    Peer {
        kind: Option<PeerKind>,
        /// "*" matches all.
        id: Option<Id>,
    }

    BindingSession {
        dm_scope: Option<DmScope>,
    }

    Session {
        #[serde(rename = "scope")]
        _scope: Option<PerSender>,
        #[serde(rename = "groupScope")]
        _group_scope: Option<PerGroup>,
        dm_scope: Option<DmScope>,
        /// For each name, the "<channel>:<id>" accounts that are that one person.
        identity_links: BTreeMap<String, Vec<Id>>,
    }

    Commands {
        /// The owner's accounts, each as "<channel>:<id>".
        owner_allow_from: Vec<Id>,
    }

    Tools {
        /// If not empty, only these tools. Takes names, `*` patterns and `group:fs`.
        allow: Vec<String>,
        /// Never these tools, whatever `allow` says.
        deny: Vec<String>,
    }

    Secrets {
        providers: BTreeMap<String, SecretProvider>,
    }

    SecretProvider {
        source: Option<SecretSource>,
        path: Option<String>,
        mode: Option<SecretFileMode>,
    }
}

/// Declares keys that have one permitted value. OpenClaw's other values are refused: they would
/// open the gateway to the network or put two audiences in one session.
macro_rules! only_values {
    ($($name:ident),*) => {$(
        #[derive(Deserialize, JsonSchema)]
        #[serde(rename_all = "kebab-case")]
        pub(crate) enum $name { $name }
    )*};
}

only_values!(Local, Loopback, Token, PerSender, PerGroup);

/// The wire that a provider speaks. Default `openai-completions`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    AnthropicMessages,
    #[serde(alias = "openai")]
    OpenaiCompletions,
}

/// Who may write to the bot, besides the owner. Default `pairing`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DmPolicy {
    /// Those in `allowFrom`. Anyone else is told once how to ask for access.
    Pairing,
    /// Those in `allowFrom`. Anyone else hears nothing.
    Allowlist,
    /// Anyone, as a guest. Needs "*" in `allowFrom`.
    Open,
    /// Nobody, not even the owner.
    Disabled,
}

/// Which direct chats share a session. Default `main`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DmScope {
    /// The owner has one session everywhere; guests have one per channel.
    Main,
    PerPeer,
    PerChannelPeer,
    PerAccountChannelPeer,
}

/// Where a heartbeat's alerts go. Default `owner`.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum HeartbeatTarget {
    Owner,
    None,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum PeerKind {
    #[serde(alias = "dm")]
    Direct,
    Group,
    Channel,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum SecretFileMode {
    Json,
    SingleValue,
}

pub(crate) fn read(mut root: Node, schema: &Value, report: &Report) -> Result<File, Problem> {
    unquote(&mut root, Shape::root(schema));
    serde_path_to_error::deserialize(root.into_value()).map_err(|error| {
        let step = |segment: &serde_path_to_error::Segment| {
            segment.to_string().trim_matches(['[', ']']).to_owned()
        };
        let key = KeyPath(error.path().iter().map(step).collect());
        report.locate(&key, plain_words(&error.inner().to_string()))
    })
}

/// `${VAR}` always gives a string, so `"8080"` must do for a number and `"true"` for a switch.
fn unquote(node: &mut Node, shape: Shape<'_>) {
    if let Content::Scalar(value) = &mut node.content
        && let Some(Ok(parsed)) = value.as_str().map(str::parse::<Value>)
        && shape.is_unquoted()
    {
        *value = parsed;
    }
    for (step, child) in node.children_mut() {
        if let Some(shape) = shape.child(&step) {
            unquote(child, shape);
        }
    }
}

/// Rewords serde's message, and drops the value that it quotes: a misplaced one may be a secret.
fn plain_words(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else {
        return message.to_owned();
    };
    let expected = match expected {
        "u16" => "a whole number up to 65535",
        "usize" => "a whole number",
        "a nonzero u32" | "a nonzero usize" => "a whole number above 0",
        "a sequence" => "a list in [ and ]",
        "a map" => "a block in { and }",
        "a boolean" => "true or false",
        other => other,
    };
    match found.strip_prefix("unknown variant ") {
        Some(value) => format!("{value} is not supported; expected {expected}"),
        None => format!("expected {expected}"),
    }
}
