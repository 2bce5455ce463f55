use std::path::Path;

use rusqlite::ErrorCode;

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
        match error.sqlite_error_code() {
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
