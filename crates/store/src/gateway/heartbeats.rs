//! Each agent's place in its heartbeat schedule.

use jiff::Timestamp;
use rusqlite::Connection;
use yabby_core::{AgentId, InboxId};

use super::{GatewayStore, Outcome, Wake, inbox};
use crate::StoreError;
use crate::column::{Cached, Text, Time};

impl GatewayStore {
    /// When the agent's present interval began. The first begins now, and so does one that the
    /// clock has been set back past.
    pub async fn heartbeat_since(
        &self,
        agent: AgentId,
        now: Timestamp,
    ) -> Result<Timestamp, StoreError> {
        let work = move |connection: &Connection| {
            let sql = "SELECT since FROM heartbeats WHERE agent_id = ?1";
            match connection.first(sql, [agent.as_str()], |row| row.get(0))? {
                Some(Time(since)) if since <= now => Ok(since),
                _ => begin_interval(connection, &agent, now).map(|()| now),
            }
        };
        self.database.run(work).await
    }

    /// Begins the next interval at `since` and adds the beat's inbox row, together. A beat that is
    /// still open stands for this one too.
    pub async fn beat(
        &self,
        agent: AgentId,
        since: Timestamp,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        self.adding(move |connection| {
            begin_interval(connection, &agent, since)?;
            let wake = Wake::Heartbeat { agent };
            let sql = "SELECT 1 FROM inbox INDEXED BY inbox_open
                       WHERE closed_at IS NULL AND source = ?1 LIMIT 1";
            if connection.first(sql, [wake.source()], |_| Ok(()))?.is_some() {
                return Ok(());
            }
            let occurrence = since.as_millisecond().to_string();
            inbox::insert(connection, InboxId::generate(), &wake, Some(&occurrence), now)
        })
        .await
    }

    /// When and how the agent's latest finished beat ended.
    pub async fn last_beat(
        &self,
        agent: AgentId,
    ) -> Result<Option<(Timestamp, Outcome)>, StoreError> {
        let sql = "SELECT closed_at, outcome FROM inbox
                   WHERE source = ?1 AND event_id IS NOT NULL AND closed_at IS NOT NULL
                   ORDER BY event_id DESC LIMIT 1";
        let source = Wake::Heartbeat { agent }.source();
        let read =
            |row: &rusqlite::Row<'_>| Ok((row.get::<_, Time>(0)?.0, row.get::<_, Text<_>>(1)?.0));
        self.database.run(move |connection| connection.first(sql, [source], read)).await
    }
}

fn begin_interval(connection: &Connection, agent: &AgentId, at: Timestamp) -> rusqlite::Result<()> {
    let sql = "INSERT OR REPLACE INTO heartbeats (agent_id, since) VALUES (?1, ?2)";
    connection.change(sql, (agent.as_str(), Time(at))).map(drop)
}
