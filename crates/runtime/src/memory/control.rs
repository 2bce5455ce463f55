//! What `yabby memory` and `/memory` can ask of one audience's memory.

use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use yabby_core::{Audience, Requester};
use yabby_store::{Change, Patch, Payer, Proposal};

use super::MemoryError;
use super::search::{Hit, Question};
use super::versions::patch_of;
use crate::Agent;
use crate::models::Line;

const MAX_LISTED: u32 = 1_000;
const INDEXING_PATIENCE: Duration = Duration::from_mins(1);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum MemoryRequest {
    Log {
        limit: u32,
    },
    /// Without a number, these two take the latest change.
    Diff {
        number: Option<i64>,
    },
    Undo {
        number: Option<i64>,
    },
    Search {
        query: String,
        limit: u32,
    },
    Reindex,
    Dream {
        is_dry_run: bool,
    },
    Proposals,
    Decide {
        code: String,
        is_approved: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MemoryOutcome {
    Log(Vec<Change>),
    Diff(Change),
    Undone(Change),
    Hits(Vec<Hit>),
    /// With the number of audiences.
    Reindexed(usize),
    /// What consolidation has changed, or would.
    Dreamt(Vec<Patch>),
    Proposals(Vec<Proposal>),
    /// With the skill's path.
    Approved(String),
    Rejected(String),
}

impl Agent {
    /// The caller has checked that `requester` may ask this.
    pub async fn manage_memory(
        &self,
        audience: &Audience,
        requester: &Requester,
        request: MemoryRequest,
    ) -> Result<MemoryOutcome, MemoryError> {
        let payer = Payer { is_background: false, ..self.memory_payer(&requester.payer(), None) };
        Ok(match request {
            MemoryRequest::Log { limit } => MemoryOutcome::Log(
                self.writer()
                    .await?
                    .changes(audience.scope(), i64::MAX, limit.min(MAX_LISTED))
                    .await?,
            ),
            MemoryRequest::Diff { number } => {
                MemoryOutcome::Diff(self.change(audience, number).await?)
            }
            MemoryRequest::Undo { number } => {
                let change = self.change(audience, number).await?;
                if change.is_undone {
                    return Err(MemoryError::Refused(format!(
                        "change {} has been undone already",
                        change.number
                    )));
                }
                self.undo(audience, &change).await?;
                MemoryOutcome::Undone(change)
            }
            MemoryRequest::Search { query, limit } => {
                let limit = limit.min(MAX_LISTED) as usize;
                let question = Question {
                    text: &query,
                    audience,
                    payer,
                    limit,
                    admits: &|_| true,
                    patience: INDEXING_PATIENCE,
                };
                MemoryOutcome::Hits(Box::pin(self.search(&question)).await?.0)
            }
            MemoryRequest::Reindex => MemoryOutcome::Reindexed(Box::pin(self.reindex()).await?),
            MemoryRequest::Dream { is_dry_run } => {
                let line = Line { agent: self, payer, incidents: &Mutex::default() };
                let Some(dream) = Box::pin(line.dream(audience, 0)).await? else {
                    return Ok(MemoryOutcome::Dreamt(Vec::new()));
                };
                let patches = dream.0.iter().map(patch_of).collect();
                if !is_dry_run {
                    line.wake_from(audience, dream).await?;
                }
                MemoryOutcome::Dreamt(patches)
            }
            MemoryRequest::Proposals => MemoryOutcome::Proposals(self.proposals().await?),
            MemoryRequest::Decide { code, is_approved: true } => {
                MemoryOutcome::Approved(self.decide(&code, true).await?)
            }
            MemoryRequest::Decide { code, .. } => {
                MemoryOutcome::Rejected(self.decide(&code, false).await?)
            }
        })
    }

    async fn change(
        &self,
        audience: &Audience,
        number: Option<i64>,
    ) -> Result<Change, MemoryError> {
        let latest = self
            .writer()
            .await?
            .changes(audience.scope(), number.unwrap_or(i64::MAX), 1)
            .await?
            .pop();
        let missing = || {
            MemoryError::Refused(
                number.map_or("nothing has been changed yet".to_owned(), |number| {
                    format!("there is no change {number} here")
                }),
            )
        };
        latest
            .filter(|change| number.is_none_or(|number| number == change.number))
            .ok_or_else(missing)
    }

    async fn reindex(&self) -> Result<usize, MemoryError> {
        self.discard_index().await;
        let mut audiences = self.writer().await?.audiences().await?;
        audiences.extend((!audiences.contains(&Audience::Owner)).then_some(Audience::Owner));
        for audience in &audiences {
            self.index_news(audience).await?;
        }
        self.services.library.note_use(&self.settings.id, &Audience::Owner);
        self.embed_news().await.map(|()| audiences.len())
    }
}
