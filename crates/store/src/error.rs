use std::path::Path;

use rusqlite::ErrorCode;

const NEXT_TO_NOTHING: u64 = 256 * 1024;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// The disk is full or failing, or the database is busy. The same call may work later.
    #[error("{0}")]
    Unavailable(String),
    /// The database is damaged, or is not one that this version can use.
    #[error("{0}")]
    Unusable(String),
}

impl StoreError {
    pub(crate) fn new(path: &Path, error: &rusqlite::Error) -> Self {
        let message = format!("{}: {error}", path.display());
        let is_full =
            || path.parent().and_then(free_bytes).is_some_and(|free| free < NEXT_TO_NOTHING);
        match error.sqlite_error_code() {
            // SQLite words it so when it cannot make a database's two side files.
            Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen) if is_full() => {
                Self::Unavailable(format!(
                    "{}: the disk is full; free some space on it",
                    path.display()
                ))
            }
            Some(
                ErrorCode::DiskFull
                | ErrorCode::SystemIoFailure
                | ErrorCode::DatabaseBusy
                | ErrorCode::DatabaseLocked
                | ErrorCode::OutOfMemory,
            ) => Self::Unavailable(message),
            _ => Self::Unusable(message),
        }
    }
}

/// What this user may still write on the file system that holds `folder`.
pub fn free_bytes(folder: &Path) -> Option<u64> {
    rustix::fs::statvfs(folder).ok().map(|disk| disk.f_bavail * disk.f_frsize)
}
