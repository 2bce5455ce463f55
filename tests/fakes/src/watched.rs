//! State that tests can wait on.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

/// Only a failing test ever waits this long.
pub const PATIENCE: Duration = Duration::from_secs(40);

pub(crate) struct Watched<T>(Arc<watch::Sender<T>>);

impl<T> Clone for Watched<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Default> Default for Watched<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Debug> Watched<T> {
    pub(crate) fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&self.0.borrow())
    }

    pub(crate) fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let mut result = None;
        self.0.send_modify(|state| result = Some(change(state)));
        result.unwrap_or_else(|| unreachable!("send_modify always calls its closure"))
    }

    /// False if `limit` passes first.
    pub(crate) async fn reaches(&self, limit: Duration, is_met: impl FnMut(&T) -> bool) -> bool {
        let mut changes = self.0.subscribe();
        tokio::time::timeout(limit, changes.wait_for(is_met)).await.is_ok()
    }

    pub(crate) async fn until(&self, what: &str, is_met: impl FnMut(&T) -> bool) {
        let reached = self.reaches(PATIENCE, is_met).await;
        assert!(reached, "timed out waiting for {what}: {:.6000}", self.read(|s| format!("{s:?}")));
    }
}

/// Holds something back until a test lets it go.
#[derive(Clone, Default)]
pub struct Gate(Watched<bool>);

impl Gate {
    pub fn open(&self) {
        self.0.change(|is_open| *is_open = true);
    }

    pub(crate) async fn passed(&self) {
        self.0.reaches(Duration::MAX, |is_open| *is_open).await;
    }
}
