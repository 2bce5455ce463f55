//! The seam to what agents can do.

use std::path::PathBuf;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Audience;

#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    fn replay(&self) -> Replay;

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
}

/// A skill from outside the workspace's `skills/`, shown there read-only as `skills/@<name>/`.
#[derive(Clone, Debug)]
pub struct Mount {
    pub name: String,
    pub folder: PathBuf,
}
