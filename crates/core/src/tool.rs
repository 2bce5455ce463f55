//! The seam to what agents can do.

use std::path::PathBuf;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{AgentId, Audience, InboxId, Place, Requester};

#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    fn replay(&self) -> Replay;

    /// Why the owner must approve this call first, if they must.
    async fn question(&self, _context: &ToolContext, _arguments: &Value) -> Option<String> {
        None
    }

    /// `arguments` have passed the spec's schema. Either text goes to the model.
    async fn call(&self, context: &ToolContext, arguments: Value) -> Result<String, String>;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema for the arguments.
    pub parameters: Value,
}

/// Whether a call that a crash cut off may run again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replay {
    /// It changes nothing.
    Repeatable,
    /// Running it twice leaves the same state as running it once.
    Idempotent,
    /// Never: the model is told that the outcome is unknown.
    Unsafe,
}

/// What a turn can reach.
#[derive(Clone, Debug)]
pub struct ToolContext {
    pub workspace: PathBuf,
    pub audience: Audience,
    /// Yabby's own folder. Not even a symlink of the owner's is followed to a file directly in it,
    /// or to its databases.
    pub home: PathBuf,
    pub mounts: Vec<Mount>,
    /// `None` outside a turn.
    pub caller: Option<Caller>,
}

/// The turn that makes a call.
#[derive(Clone, Debug)]
pub struct Caller {
    pub turn: InboxId,
    pub agent: AgentId,
    pub requester: Requester,
    /// The platform's chat that it answers in.
    pub place: Option<Place>,
    /// A person's message began it.
    pub is_attended: bool,
}

/// A skill from outside the workspace's `skills/`, shown there read-only as `skills/@<name>/`.
#[derive(Clone, Debug)]
pub struct Mount {
    pub name: String,
    pub folder: PathBuf,
}
