//! The outbox. A row is `sending` on disk before its request leaves, so a crash can never hide an
//! attempt.

use jiff::Timestamp;
use rusqlite::{Connection, Row};
use uuid::Uuid;
use yabby_core::{Account, Address, InboxId, Piece};

use super::GatewayStore;
use crate::StoreError;
use crate::column::{Cached, Json, Text, Time};

#[derive(Clone, Debug)]
pub struct OutboxRow {
    pub seq: i64,
    pub inbox_id: InboxId,
    pub to: Address,
    pub piece: Piece,
    /// Already marked as `sending`.
    pub claimed: bool,
    /// An earlier attempt may have arrived.
    pub maybe_sent: bool,
    /// Attempts that got no response.
    pub unanswered: u32,
    pub not_before: Option<Timestamp>,
}

/// How a row ended.
#[derive(Debug)]
pub enum Delivery {
    Sent { message_id: String },
    Unknown { why: String },
    Failed { why: String },
}

/// Why a row is waiting for another attempt.
#[derive(Clone, Debug, Default)]
pub struct Setback {
    pub why: Option<String>,
    pub maybe_sent: bool,
    pub unanswered: bool,
    pub not_before: Option<Timestamp>,
}

impl GatewayStore {
    /// Marks the attempts that the last run left in flight as possibly sent.
    pub async fn recover_outbox(&self) -> Result<(), StoreError> {
        let sql = "UPDATE outbox SET state = 'pending', maybe_sent = 1
                   WHERE finished_at IS NULL AND state = 'sending'";
        self.database.run(move |connection| connection.change(sql, []).map(drop)).await
    }

    /// Every chat that has rows waiting.
    pub async fn waiting_chats(&self) -> Result<Vec<(Account, String)>, StoreError> {
        let sql = "SELECT DISTINCT channel, account, chat FROM outbox WHERE finished_at IS NULL";
        let read =
            |row: &Row<'_>| Ok((Account { channel: row.get(0)?, id: row.get(1)? }, row.get(2)?));
        self.database.run(move |connection| connection.all(sql, [], read)).await
    }

    /// The first `limit` rows that are waiting for a chat, in order.
    pub async fn waiting_for(
        &self,
        account: Account,
        chat: String,
        limit: u32,
    ) -> Result<Vec<OutboxRow>, StoreError> {
        let sql = "SELECT seq, inbox_id, channel, account, chat, thread, piece, state = 'sending',
                       maybe_sent, unanswered, not_before
                   FROM outbox
                   WHERE channel = ?1 AND account = ?2 AND chat = ?3 AND finished_at IS NULL
                   ORDER BY seq LIMIT ?4";
        let params = (account.channel, account.id, chat, limit);
        self.database.run(move |connection| connection.all(sql, params, read_row)).await
    }

    /// Records that the terminal has fetched the reply to an inbox row.
    pub async fn hand_over(&self, reply_to: InboxId, now: Timestamp) -> Result<(), StoreError> {
        let sql = "UPDATE outbox SET state = 'sent', finished_at = ?3, piece = NULL
                   WHERE channel = ?1 AND finished_at IS NULL AND inbox_id = ?2";
        let params = (Account::terminal().channel, Text(reply_to), Time(now));
        self.database.run(move |connection| connection.change(sql, params).map(drop)).await
    }

    pub async fn claim(&self, seq: i64) -> Result<(), StoreError> {
        let sql = "UPDATE outbox SET state = 'sending' WHERE seq = ?1";
        self.database.run(move |connection| connection.change(sql, [seq]).map(drop)).await
    }

    pub async fn release(&self, seq: i64, setback: Setback) -> Result<(), StoreError> {
        let sql = "UPDATE outbox SET state = 'pending', error = coalesce(?2, error),
                       maybe_sent = maybe_sent OR ?3, unanswered = unanswered + ?4, not_before = ?5
                   WHERE seq = ?1";
        let Setback { why, maybe_sent, unanswered, not_before } = setback;
        let params = (seq, why, maybe_sent, unanswered, not_before.map(Time));
        self.database.run(move |connection| connection.change(sql, params).map(drop)).await
    }

    pub async fn finish(
        &self,
        seq: i64,
        delivery: &Delivery,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        let (state, message_id, error) = match delivery {
            Delivery::Sent { message_id } => ("sent", Some(message_id.clone()), None),
            Delivery::Unknown { why } => ("unknown", None, Some(why.clone())),
            Delivery::Failed { why } => ("failed", None, Some(why.clone())),
        };
        let sql = "UPDATE outbox SET state = ?2, message_id = ?3, error = ?4, finished_at = ?5,
                       piece = iif(?2 = 'sent', NULL, piece)
                   WHERE seq = ?1";
        let params = (seq, state, message_id, error, Time(now));
        self.database.run(move |connection| connection.change(sql, params).map(drop)).await
    }
}

/// A row with nothing ahead of it is stored already claimed, which saves most replies a commit.
pub(super) fn insert(
    connection: &Connection,
    inbox_id: InboxId,
    to: &Address,
    piece: &Piece,
    now: Timestamp,
) -> rusqlite::Result<()> {
    let sql = "INSERT INTO outbox
                   (id, inbox_id, channel, account, chat, thread, piece, created_at, state)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, iif(
                   EXISTS (SELECT 1 FROM outbox WHERE channel = ?3 AND account = ?4 AND chat = ?5
                           AND finished_at IS NULL),
                   'pending', 'sending'))";
    let Address { account, chat, thread } = to;
    let (id, piece) = (Text(Uuid::now_v7()), Json(piece));
    let params =
        (id, Text(inbox_id), &account.channel, &account.id, chat, thread, piece, Time(now));
    connection.change(sql, params).map(drop)
}

fn read_row(row: &Row<'_>) -> rusqlite::Result<OutboxRow> {
    Ok(OutboxRow {
        seq: row.get(0)?,
        inbox_id: row.get::<_, Text<_>>(1)?.0,
        to: Address {
            account: Account { channel: row.get(2)?, id: row.get(3)? },
            chat: row.get(4)?,
            thread: row.get(5)?,
        },
        piece: row.get::<_, Json<_>>(6)?.0,
        claimed: row.get(7)?,
        maybe_sent: row.get(8)?,
        unanswered: row.get(9)?,
        not_before: row.get::<_, Option<Time>>(10)?.map(|time| time.0),
    })
}
