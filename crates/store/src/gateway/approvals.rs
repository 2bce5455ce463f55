//! Tool calls that wait for the owner.

use jiff::Timestamp;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use yabby_core::{Address, Ask, Audience, InboxId, Place, Requester, SessionKey};

use super::{GatewayStore, Wake, inbox};
use crate::StoreError;
use crate::column::{Cached, Json, Text, Time};

/// A call, and all that is needed to take its turn up again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    /// What the owner types after `/approve`.
    pub code: String,
    pub ask: Ask,
    pub session: SessionKey,
    pub audience: Audience,
    pub requester: Requester,
    pub reply_to: Address,
    /// `None` for the terminal.
    pub place: Option<Place>,
    pub expires_at: Timestamp,
}

impl GatewayStore {
    /// Settles an approval and adds the row that acts on it, together and once. Returns `None` if no
    /// such approval waits. `by` is the row of the owner's command, which may repeat this safely.
    pub async fn decide(
        &self,
        code: String,
        granted: bool,
        by: InboxId,
        now: Timestamp,
    ) -> Result<Option<Approval>, StoreError> {
        self.adding(move |connection| {
            let sql = "UPDATE approvals SET decided_by = ?2 WHERE code = ?1
                       AND (decided_by = ?2 OR decided_by IS NULL AND expires_at > ?3)
                       RETURNING request";
            let found = connection.first(sql, (code, Text(by), Time(now)), |row| row.get(0))?;
            let Some(Json::<Approval>(approval)) = found else { return Ok(None) };
            let wake = Wake::Decision { approval: Box::new(approval.clone()), granted };
            inbox::insert(connection, by.sequel(), &wake, None, now).map(|()| Some(approval))
        })
        .await
    }
}

pub(super) fn insert(connection: &Connection, approval: &Approval) -> rusqlite::Result<()> {
    let sql = "INSERT OR REPLACE INTO approvals (code, request, expires_at) VALUES (?1, ?2, ?3)";
    connection.change(sql, (&approval.code, Json(approval), Time(approval.expires_at))).map(drop)
}
