//! The record of what `yabby import` has brought over.

use std::collections::HashMap;

use jiff::Timestamp;
use rusqlite::Connection;

use super::{GatewayStore, Pairing, pairings};
use crate::StoreError;
use crate::column::Cached;

impl GatewayStore {
    /// Each item's digest.
    pub async fn imports(&self) -> Result<HashMap<String, String>, StoreError> {
        let sql = "SELECT item, digest FROM imports";
        let rows = self.database.run(|c| c.all(sql, [], |row| Ok((row.get(0)?, row.get(1)?))));
        Ok(rows.await?.into_iter().collect())
    }

    pub async fn record_imports(&self, items: Vec<(String, String)>) -> Result<(), StoreError> {
        let sql = "INSERT OR REPLACE INTO imports (item, digest) VALUES (?1, ?2)";
        let work = move |connection: &Connection| {
            items.into_iter().try_for_each(|item| connection.change(sql, item).map(drop))
        };
        self.database.run(work).await
    }

    /// Lets someone in with no code, and without telling them.
    pub async fn import_pairing(&self, new: Pairing, now: Timestamp) -> Result<(), StoreError> {
        self.database.run(move |connection| pairings::pair(connection, &new, now)).await
    }
}
