//! Copies and checks whole databases. Both go through SQLite: closing any other handle on the file
//! would drop the process's locks on it.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use crate::StoreError;

fn read_only(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.busy_timeout(Duration::from_secs(30)).map(|()| connection)
}

/// Writes the database as it is at one instant to a new file, and holds up no writer. Blocks.
pub fn snapshot(database: &Path, copy: &Path) -> Result<(), StoreError> {
    read_only(database)
        .and_then(|connection| connection.execute("VACUUM INTO ?1", [copy.to_string_lossy()]))
        .map(drop)
        .map_err(|error| StoreError::new(database, &error))
}

/// Reads all of it. Blocks.
pub fn check_integrity(database: &Path) -> Result<(), StoreError> {
    let verdict: String = read_only(database)
        .and_then(|c| c.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0)))
        .map_err(|error| StoreError::new(database, &error))?;
    match verdict.as_str() {
        "ok" => Ok(()),
        damage => Err(StoreError::Unusable(format!("{}: {damage}", database.display()))),
    }
}
