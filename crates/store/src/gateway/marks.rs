//! Small values that outlive a run: each channel's marks, and the preferences set in chat.

use rusqlite::{Connection, Row};
use yabby_core::{Account, Mark};

use super::GatewayStore;
use crate::StoreError;
use crate::column::{Cached, Text};

impl GatewayStore {
    pub async fn mark(
        &self,
        account: Account,
        name: &'static str,
    ) -> Result<Option<String>, StoreError> {
        let sql = "SELECT value FROM marks WHERE account = ?1 AND name = ?2";
        self.database.run(move |c| c.first(sql, (Text(account), name), |row| row.get(0))).await
    }

    /// Each as its name and subject, and its value.
    pub async fn preferences(&self) -> Result<Vec<((String, String), String)>, StoreError> {
        let sql = "SELECT name, subject, value FROM preferences";
        let read = |row: &Row<'_>| Ok(((row.get(0)?, row.get(1)?), row.get(2)?));
        self.database.run(move |connection| connection.all(sql, [], read)).await
    }

    /// `None` erases it.
    pub async fn set_preference(
        &self,
        (name, subject): (String, String),
        value: Option<String>,
    ) -> Result<(), StoreError> {
        let keep = "INSERT OR REPLACE INTO preferences (name, subject, value) VALUES (?1, ?2, ?3)";
        let erase = "DELETE FROM preferences WHERE name = ?1 AND subject = ?2";
        let work = move |connection: &Connection| match value {
            Some(value) => connection.change(keep, (name, subject, value)),
            None => connection.change(erase, (name, subject)),
        };
        self.database.run(work).await.map(drop)
    }
}

pub(super) fn set(connection: &Connection, account: &Account, mark: &Mark) -> rusqlite::Result<()> {
    let keep = "INSERT OR REPLACE INTO marks (account, name, value) VALUES (?1, ?2, ?3)";
    let erase = "DELETE FROM marks WHERE account = ?1 AND name = ?2";
    match mark {
        (name, Some(value)) => connection.change(keep, (Text(account), name, value)).map(drop),
        (name, None) => connection.change(erase, (Text(account), name)).map(drop),
    }
}
