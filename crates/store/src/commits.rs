//! Tells whoever shows stored state that it may have changed.

use std::sync::LazyLock;

use tokio::sync::watch;

/// One for the process, since agents' databases open and close on demand.
static COMMITS: LazyLock<watch::Sender<()>> = LazyLock::new(watch::Sender::default);

/// Is marked as changed after each commit that has written something, to any database.
pub fn commits() -> watch::Receiver<()> {
    COMMITS.subscribe()
}

pub(crate) fn announce() {
    COMMITS.send(()).ok();
}
