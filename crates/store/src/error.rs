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
        let is_full = || {
            let disk = path.parent().and_then(|folder| rustix::fs::statvfs(folder).ok());
            disk.is_some_and(|disk| disk.f_bavail * disk.f_frsize < NEXT_TO_NOTHING)
        };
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
