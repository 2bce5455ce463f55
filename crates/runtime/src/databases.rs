//! The agents' databases. Each is opened on first use, so that an idle agent costs nothing, and
//! stays open across reloads, so that it has one writer.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;
use yabby_config::Home;
use yabby_core::AgentId;
use yabby_store::{AgentStore, StoreError};

pub struct Databases {
    home: Home,
    open: Mutex<HashMap<AgentId, Arc<OnceCell<AgentStore>>>>,
}

impl Databases {
    pub fn new(home: Home) -> Self {
        Self { home, open: Mutex::default() }
    }

    /// An agent that has been removed may have had its database moved.
    pub(crate) fn keep_only(&self, config: &yabby_config::Config) {
        self.open.lock().retain(|agent, _| config.agent(agent).is_some());
    }

    pub(crate) async fn writer(&self, agent: &AgentId) -> Result<AgentStore, StoreError> {
        let cell = self.open.lock().entry(agent.clone()).or_default().clone();
        let path = || self.home.agent_database(agent);
        cell.get_or_try_init(|| blocking(path(), |path| AgentStore::open(&path))).await.cloned()
    }

    /// Creates and changes nothing, and so needs no lock on the home.
    pub(crate) async fn reader(&self, agent: &AgentId) -> Result<Option<AgentStore>, StoreError> {
        let writer = self.open.lock().get(agent).and_then(|cell| cell.get().cloned());
        match writer {
            Some(store) => Ok(Some(store)),
            None => blocking(self.home.agent_database(agent), |p| AgentStore::inspect(&p)).await,
        }
    }
}

async fn blocking<T: Send + 'static>(
    path: PathBuf,
    open: fn(PathBuf) -> Result<T, StoreError>,
) -> Result<T, StoreError> {
    let opened = tokio::task::spawn_blocking(move || open(path)).await;
    opened.map_err(|panic| StoreError::Unusable(panic.to_string()))?
}
