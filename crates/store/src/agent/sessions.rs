//! Sessions. A key has at most one that is current, and any number that have ended.

use jiff::Timestamp;
use rusqlite::{Connection, Row};
use uuid::Uuid;
use yabby_core::{Audience, SessionKey};

use super::AgentStore;
use crate::StoreError;
use crate::column::{Cached, Json, Text, Time};

#[derive(Clone, Debug)]
pub struct Session {
    pub(super) seq: i64,
    pub audience: Audience,
}

#[derive(Clone, Debug)]
pub struct SessionSummary {
    pub session: Session,
    pub id: String,
    pub key: SessionKey,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub turns: u32,
}

impl AgentStore {
    /// Every session, ended ones too.
    pub async fn sessions(&self) -> Result<Vec<SessionSummary>, StoreError> {
        let sql = "SELECT seq, audience, id, key, created_at, ended_at,
                       (SELECT count(*) FROM turns WHERE session = s.seq),
                       coalesce((SELECT max(created_at) FROM entries WHERE turn =
                           (SELECT max(seq) FROM turns WHERE session = s.seq)), created_at)
                   FROM sessions s";
        let read = |row: &Row<'_>| {
            Ok(SessionSummary {
                session: read_session(row)?,
                id: row.get(2)?,
                key: row.get::<_, Text<_>>(3)?.0,
                created_at: row.get::<_, Time>(4)?.0,
                ended_at: row.get::<_, Option<Time>>(5)?.map(|time| time.0),
                turns: row.get(6)?,
                updated_at: row.get::<_, Time>(7)?.0,
            })
        };
        self.database.run(move |connection| connection.all(sql, [], read)).await
    }

    /// The key's current session, if it serves this audience.
    pub async fn current_session(
        &self,
        key: SessionKey,
        audience: Audience,
    ) -> Result<Option<Session>, StoreError> {
        self.database.run(move |connection| current(connection, &key, &audience)).await
    }

    /// Ends the key's current session. Its transcript stays.
    pub async fn end_session(&self, key: SessionKey, now: Timestamp) -> Result<(), StoreError> {
        self.database.run(move |connection| end(connection, &key, now)).await
    }
}

pub(super) fn current(
    connection: &Connection,
    key: &SessionKey,
    audience: &Audience,
) -> rusqlite::Result<Option<Session>> {
    let sql = "SELECT seq, audience FROM sessions WHERE key = ?1 AND ended_at IS NULL";
    let session = connection.first(sql, [Text(key)], read_session)?;
    Ok(session.filter(|session| session.audience == *audience))
}

/// No session serves two audiences: when a key's audience changes, a new session takes over.
pub(super) fn current_or_new(
    connection: &Connection,
    key: &SessionKey,
    audience: &Audience,
    now: Timestamp,
) -> rusqlite::Result<i64> {
    if let Some(session) = current(connection, key, audience)? {
        return Ok(session.seq);
    }
    end(connection, key, now)?;
    let sql = "INSERT INTO sessions (id, key, audience, created_at) VALUES (?1, ?2, ?3, ?4)";
    connection.change(sql, (Text(Uuid::now_v7()), Text(key), Json(audience), Time(now)))?;
    Ok(connection.last_insert_rowid())
}

fn end(connection: &Connection, key: &SessionKey, now: Timestamp) -> rusqlite::Result<()> {
    let sql = "UPDATE sessions SET ended_at = ?2 WHERE key = ?1 AND ended_at IS NULL";
    connection.change(sql, (Text(key), Time(now))).map(drop)
}

pub(super) fn read_session(row: &Row<'_>) -> rusqlite::Result<Session> {
    Ok(Session { seq: row.get(0)?, audience: row.get::<_, Json<_>>(1)?.0 })
}
