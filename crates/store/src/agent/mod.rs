//! `agents/<id>/agent.sqlite`: one agent's sessions and transcripts.

mod browsing;
mod erasure;
mod generations;
mod imports;
mod memory;
mod retention;
mod sessions;
mod turns;

use std::path::Path;
use std::sync::Arc;

pub use self::browsing::{
    Conversation, ConversationFilter, ConversationKind, Passage, Stretch, TranscriptPage,
};
pub use self::generations::{Generation, Layer, Prefix, Section};
pub use self::imports::{ImportedEntry, ImportedSession};
pub use self::memory::{Change, Patch, Proposal, Said};
pub use self::sessions::{Session, SessionSize, SessionSummary};
pub use self::turns::{Context, Entry, NewChild, NewTurn};
use crate::StoreError;
use crate::database::Database;
use crate::migrate::Migrations;

const MIGRATIONS: Migrations = &[include_str!("../../../../migrations/agent/0001_initial.sql")];

#[derive(Clone)]
pub struct AgentStore {
    database: Arc<Database>,
}

impl AgentStore {
    /// Blocks. The caller must hold the home's lock.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        Ok(Self { database: Arc::new(Database::open(path, MIGRATIONS)?) })
    }

    /// Opens it for reading only, with or without a running gateway. Blocks.
    pub fn inspect(path: &Path) -> Result<Option<Self>, StoreError> {
        Ok(Database::inspect(path, MIGRATIONS)?.map(|db| Self { database: Arc::new(db) }))
    }
}
