//! Fills a home by copying one conversation that the gateway has really had.

use anyhow::Result;
use rusqlite::Connection;

use crate::stage::Stage;

pub(crate) const DEPTH: usize = 20;
pub(crate) const FIRST_GUEST: i64 = 100_000;
pub(crate) const MAIN_DATABASE: &str = "agents/main/agent.sqlite";

/// Session 1 is the original, whose turns are 1 to 20. `n` numbers the copies.
const CONVERSATIONS: &str = "
    INSERT INTO sessions (seq, id, key, audience, created_at)
        SELECT 1 + i, id || i, replace(key, '100000', 100000 + i), replace(audience, '100000', 100000 + i), created_at
        FROM n, sessions WHERE seq = 1;
    INSERT INTO generations SELECT 1 + i, number, tools, shared, private, noted, changed_by FROM n, generations WHERE session = 1;
    INSERT INTO turns (seq, id, session, generation, starts)
        SELECT i * 20 + seq, printf('00000000-0000-7000-8000-%012d', i * 20 + seq), 1 + i, generation, 0
        FROM turns, n WHERE session = 1;
    INSERT INTO entries (turn, created_at, message)
        SELECT i * 20 + turn, created_at, message FROM entries, n WHERE turn <= 20 ORDER BY seq, i;";

/// What the gateway keeps of each of `n` turns.
const RECORDS: &str = "
    INSERT INTO inbox (id, source, event_id, received_at, closed_at, outcome, session_key, requester, reply_to, trail)
        SELECT printf('00000000-0000-7000-8000-%012d', i), source, 'copy:' || i, received_at, closed_at, outcome,
            session_key, requester, reply_to, trail FROM n, inbox WHERE seq = 1;
    INSERT INTO outbox (key, inbox_id, channel, account, chat, state, message_id, created_at, finished_at)
        SELECT key, printf('00000000-0000-7000-8000-%012d', i), channel, account, chat, state, i, created_at, finished_at
        FROM n, outbox WHERE seq = 1;
    INSERT INTO calls (at, agent_id, session_key, turn, person, is_background, purpose, model, input, output, cache_read, cache_write, is_estimated)
        SELECT at, agent_id, session_key, turn, person, 0, purpose, model, input, output, cache_read, cache_write, 0
        FROM n, calls WHERE id = 1;";

impl Stage {
    /// Has the first guest's conversation, and stops the gateway again.
    pub(crate) async fn have_one_conversation(&mut self) -> Result<()> {
        let (gateway, _) = self.start().await?;
        self.chats.converse(FIRST_GUEST..FIRST_GUEST + 1, DEPTH).await?;
        self.stop(gateway).await
    }

    /// Gives the guests after the first the same, so that `database` holds `count` conversations.
    pub(crate) fn copy_conversation(&self, database: &str, count: usize) -> Result<()> {
        self.repeat(database, count - 1, CONVERSATIONS)
    }

    pub(crate) fn copy_records(&self, turns: usize) -> Result<()> {
        self.repeat("gateway.sqlite", turns, RECORDS)
    }

    /// Gives another agent what the main one has so far.
    pub(crate) fn copy_database(&self, agent: &str) -> Result<String> {
        let copy = format!("agents/{agent}/agent.sqlite");
        self.write(&copy, "")?;
        let path = self.path(&copy);
        Connection::open(self.path(MAIN_DATABASE))?
            .execute("VACUUM INTO ?1", [path.to_string_lossy()])?;
        let rename = "UPDATE sessions SET key = replace(key, ':main:', ':' || ?1 || ':')";
        Connection::open(path)?.execute(rename, [agent])?;
        Ok(copy)
    }

    fn repeat(&self, database: &str, times: usize, sql: &str) -> Result<()> {
        let numbers = format!(
            "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {times}) SELECT i FROM n"
        );
        let batch = format!(
            "PRAGMA cache_size = -200000; BEGIN; CREATE TEMP TABLE n AS {numbers}; {sql} COMMIT"
        );
        Ok(Connection::open(self.path(database))?.execute_batch(&batch)?)
    }
}
