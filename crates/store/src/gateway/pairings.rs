//! The owner code, and those who became the owner by sending it.

use jiff::Timestamp;
use rusqlite::Connection;
use yabby_core::Person;

use super::GatewayStore;
use crate::StoreError;
use crate::column::{Cached, Text, Time};

impl GatewayStore {
    pub async fn paired_owners(&self) -> Result<Vec<Person>, StoreError> {
        let sql = "SELECT person FROM pairings WHERE role = 'owner' ORDER BY paired_at";
        let read = |row: &rusqlite::Row<'_>| Ok(row.get::<_, Text<_>>(0)?.0);
        self.database.run(move |connection| connection.all(sql, [], read)).await
    }

    /// Returns whether the person was paired.
    pub async fn unpair(&self, person: Person) -> Result<bool, StoreError> {
        let sql = "DELETE FROM pairings WHERE person = ?1";
        self.database.run(move |connection| Ok(connection.change(sql, [Text(person)])? > 0)).await
    }

    /// The unused owner code. If there is none, `fresh` becomes it.
    pub async fn owner_code(&self, fresh: String) -> Result<String, StoreError> {
        let work = move |connection: &Connection| {
            connection.change("INSERT OR IGNORE INTO owner_code VALUES (1, ?1)", [fresh])?;
            connection.query_row("SELECT code FROM owner_code", [], |row| row.get(0))
        };
        self.database.run(work).await
    }
}

pub(super) fn spend_owner_code(
    connection: &Connection,
    owner: &Person,
    now: Timestamp,
) -> rusqlite::Result<()> {
    connection.change("DELETE FROM owner_code", [])?;
    let sql = "INSERT OR REPLACE INTO pairings (person, role, paired_at) VALUES (?1, 'owner', ?2)";
    connection.change(sql, (Text(owner), Time(now))).map(drop)
}
