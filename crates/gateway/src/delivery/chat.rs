//! Sends one chat's waiting rows, each until it is delivered or can never be.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use yabby_core::{Backoff, Channel, Clock, Piece, SendError};
use yabby_store::{Delivery, GatewayStore, OutboxRow, Setback, StoreError};

use super::pace::Pacer;
use crate::notice::POSSIBLE_REPEAT;
use crate::persist::persist;

const MAX_BACKOFF: Duration = Duration::from_secs(15);

pub(super) struct Sender {
    pub(super) channel: Arc<dyn Channel>,
    pub(super) pacer: Pacer,
    pub(super) store: GatewayStore,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) closing: CancellationToken,
}

enum Step {
    Finish(Delivery),
    Retry(Setback, Duration),
}

impl Sender {
    pub(super) async fn serve(&self, chat: &str) -> Result<(), StoreError> {
        let account = &self.channel.info().account;
        let first_waiting = || self.store.waiting_for(account.clone(), chat.to_owned(), 1);
        while let Some(row) = persist(first_waiting).await?.pop() {
            let seq = row.seq;
            let Some(delivery) = self.deliver(row).await? else { break };
            if let Delivery::Unknown { why } | Delivery::Failed { why } = &delivery {
                tracing::warn!("gave up on a reply to {account} chat {chat}: {why}");
            }
            persist(|| self.store.finish(seq, &delivery, self.clock.now())).await?;
        }
        Ok(())
    }

    /// `None` if the gateway is stopping and the row must wait for the next start.
    async fn deliver(&self, mut row: OutboxRow) -> Result<Option<Delivery>, StoreError> {
        let mut backoff = Backoff::up_to(MAX_BACKOFF);
        let until = |at| Duration::try_from(self.clock.now().duration_until(at)).ok();
        let mut wait = row.not_before.and_then(until).unwrap_or_default();
        loop {
            if !wait.is_zero() && self.closing.run_until_cancelled(sleep(wait)).await.is_none() {
                return Ok(None);
            }
            if row.unanswered > 0 && !self.platform_answers(&row).await {
                wait = backoff.next_wait();
                continue;
            }
            self.claim_in_turn(&mut row).await?;
            let sent = self.channel.send(&row.to, &outgoing(&row)).await;
            self.pacer.served(&row.to.chat);
            let setback;
            (setback, wait) = match self.judge(&mut row, sent, &mut backoff) {
                Step::Finish(delivery) => return Ok(Some(delivery)),
                Step::Retry(setback, wait) => (setback, wait),
            };
            tracing::debug!(chat = row.to.chat, why = setback.why, "a send will be tried again");
            persist(|| self.store.release(row.seq, setback.clone())).await?;
            row.claimed = false;
            row.maybe_sent |= setback.maybe_sent;
            row.unanswered += u32::from(setback.unanswered);
        }
    }

    /// A row gets one more attempt after one without a response, which must not be spent on an
    /// outage.
    async fn platform_answers(&self, row: &OutboxRow) -> bool {
        matches!(self.channel.typing(&row.to).await, Ok(()) | Err(SendError::Refused(_)))
    }

    /// Waits for the rate limits, then makes sure that the row is `sending` on disk.
    async fn claim_in_turn(&self, row: &mut OutboxRow) -> Result<(), StoreError> {
        self.wait_unclaimed(row, self.pacer.chat_wait(&row.to.chat)).await?;
        self.wait_unclaimed(row, self.pacer.reserve()).await?;
        if !std::mem::replace(&mut row.claimed, true) {
            persist(|| self.store.claim(row.seq)).await?;
        }
        Ok(())
    }

    /// A crash during the wait must not make the message look as if it might have been sent.
    async fn wait_unclaimed(&self, row: &mut OutboxRow, wait: Duration) -> Result<(), StoreError> {
        if wait.is_zero() {
            return Ok(());
        }
        let waited = sleep(wait);
        if std::mem::take(&mut row.claimed) {
            persist(|| self.store.release(row.seq, Setback::default())).await?;
        }
        waited.await;
        Ok(())
    }

    fn judge(
        &self,
        row: &mut OutboxRow,
        sent: Result<String, SendError>,
        backoff: &mut Backoff,
    ) -> Step {
        let error = match sent {
            Ok(message_id) => return Step::Finish(Delivery::Sent { message_id }),
            Err(error) => error,
        };
        let plain = Setback { why: Some(error.to_string()), ..Setback::default() };
        match error {
            SendError::Unavailable(_) => Step::Retry(plain, backoff.next_wait()),
            SendError::ServerFailed(_) => {
                Step::Retry(Setback { maybe_sent: true, ..plain }, backoff.next_wait())
            }
            SendError::Unknown(why) if row.unanswered > 0 => {
                Step::Finish(Delivery::Unknown { why })
            }
            SendError::Unknown(_) => {
                let setback = Setback { maybe_sent: true, unanswered: true, ..plain };
                Step::Retry(setback, backoff.next_wait())
            }
            SendError::RateLimited(wait) => {
                let not_before = self.clock.now().checked_add(wait).ok();
                Step::Retry(Setback { not_before, ..plain }, wait)
            }
            SendError::BadMarkup(_) if row.piece.markup.take().is_some() => {
                Step::Retry(plain, Duration::ZERO)
            }
            SendError::BadMarkup(why) | SendError::Refused(why) => {
                Step::Finish(Delivery::Failed { why })
            }
        }
    }
}

fn outgoing(row: &OutboxRow) -> Piece {
    let mark = if row.maybe_sent { POSSIBLE_REPEAT } else { "" };
    let marked = |text: &String| format!("{mark}{text}");
    Piece { plain: marked(&row.piece.plain), markup: row.piece.markup.as_ref().map(marked) }
}
