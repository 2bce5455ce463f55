//! The running channels, by account.

use std::collections::HashMap;
use std::sync::Arc;

use yabby_core::{Account, Channel, Piece};

#[derive(Clone)]
pub(crate) struct Channels(Arc<HashMap<Account, Arc<dyn Channel>>>);

impl Channels {
    pub(crate) fn new(channels: Vec<Arc<dyn Channel>>) -> Self {
        Self(Arc::new(channels.into_iter().map(|c| (c.info().account.clone(), c)).collect()))
    }

    pub(crate) fn get(&self, account: &Account) -> Option<&Arc<dyn Channel>> {
        self.0.get(account)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Arc<dyn Channel>> {
        self.0.values()
    }

    /// The terminal is no channel, and takes Markdown as it is.
    pub(crate) fn render(&self, account: &Account, markdown: &str) -> Vec<Piece> {
        self.get(account).map_or_else(|| vec![Piece::plain(markdown)], |c| c.render(markdown))
    }
}
