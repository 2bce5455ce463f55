//! The prompt prefixes that sessions have had, stored by content hash.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use yabby_core::ToolSpec;

use crate::column::{Cached, Json, to_json};

/// All that a model reads before the history.
#[derive(Clone, Debug, PartialEq)]
pub struct Prefix {
    pub tools: Vec<ToolSpec>,
    pub shared: String,
    pub private: Vec<Section>,
}

/// One file or layer of the private part, kept apart so that a change can be traced to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Section {
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Generation {
    /// From 1, within a session.
    pub number: u32,
    pub prefix: Prefix,
    /// `prefix.private` with the lines that notes have added since.
    pub noted: Vec<Section>,
}

/// The session's latest generation that is numbered `at_most` or lower.
pub(super) fn load(
    connection: &Connection,
    session: i64,
    at_most: u32,
) -> rusqlite::Result<Option<Generation>> {
    let sql = "SELECT number,
                   (SELECT body FROM texts WHERE hash = tools),
                   (SELECT body FROM texts WHERE hash = shared),
                   (SELECT body FROM texts WHERE hash = private),
                   (SELECT body FROM texts WHERE hash = noted)
               FROM generations WHERE session = ?1 AND number <= ?2 ORDER BY number DESC LIMIT 1";
    connection.first(sql, (session, at_most), |row| {
        let prefix = Prefix {
            tools: row.get::<_, Json<_>>(1)?.0,
            shared: row.get(2)?,
            private: row.get::<_, Json<_>>(3)?.0,
        };
        Ok(Generation { number: row.get(0)?, prefix, noted: row.get::<_, Json<_>>(4)?.0 })
    })
}

pub(super) fn save(
    connection: &Connection,
    session: i64,
    generation: &Generation,
) -> rusqlite::Result<()> {
    let keep = |body: &str| {
        let hash: [u8; 32] = Sha256::digest(body).into();
        let sql = "INSERT OR IGNORE INTO texts (hash, body) VALUES (?1, ?2)";
        connection.change(sql, (hash, body)).map(|_| hash)
    };
    let Generation { number, prefix, noted } = generation;
    let (tools, shared) = (keep(&to_json(&prefix.tools)?)?, keep(&prefix.shared)?);
    let (private, noted) = (keep(&to_json(&prefix.private)?)?, keep(&to_json(noted)?)?);
    let sql = "INSERT OR REPLACE INTO generations (session, number, tools, shared, private, noted)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
    connection.change(sql, (session, number, tools, shared, private, noted)).map(drop)
}
