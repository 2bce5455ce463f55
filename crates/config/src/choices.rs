//! The keys that take one of a few words.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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

/// With `off`, a change needs a restart. Default `hybrid`: it applies at once.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ReloadMode {
    Hybrid,
    Off,
}

/// When workspace files are read for the prompt. Default `always`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ContextInjection {
    Always,
    /// A turn that continues earlier work, as after an approval, keeps that work's prompt.
    ContinuationSkip,
    Never,
}

/// The command that began a conversation afresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reset {
    New,
    Reset,
}

impl Reset {
    pub fn name(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Reset => "reset",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HookEvent {
    #[serde(rename = "agent:bootstrap")]
    Bootstrap,
    BeforePromptBuild,
    BeforeToolCall,
    AfterToolCall,
    #[serde(rename = "message:received")]
    MessageReceived,
    #[serde(rename = "message:sent")]
    MessageSent,
    #[serde(rename = "command:new")]
    CommandNew,
    #[serde(rename = "command:reset")]
    CommandReset,
    #[serde(rename = "command:stop")]
    CommandStop,
    #[serde(rename = "session:compact:before")]
    BeforeCompaction,
    #[serde(rename = "session:compact:after")]
    AfterCompaction,
    #[serde(rename = "gateway:startup")]
    Startup,
}
