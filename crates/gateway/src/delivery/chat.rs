//! Sends one chat's waiting rows, each until it is delivered or can never be.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use yabby_config::HookEvent;
use yabby_core::{
    Account, Act, Backoff, Channel, Clock, Dialect, Piece, Postmark, Repeat, SendError,
};
use yabby_store::{
    Content, Delivery, GatewayStore, OutboxRow, Outgoing, Setback, StoreError, persist,
};

use super::pace::Pacer;
use super::progress::NOTHING_YET;
use crate::notice::{NOT_SENT, POSSIBLE_REPEAT};
use crate::notifier::Notifier;
use crate::preferences::Preferences;
use crate::setup::Live;
use crate::status::Inspector;
use crate::tally::Tally;
use crate::vigil::Pulses;

const MAX_BACKOFF: Duration = Duration::from_secs(15);
/// Before the one further attempt at a send that got no response, for a hiccup to pass.
const AFTER_NO_RESPONSE: Duration = Duration::from_secs(5);
/// A message that fails this often on a platform that otherwise works is itself the cause.
const MAX_SERVER_FAILURES: u32 = 10;

pub(crate) struct Sender {
    pub(super) live: Live,
    pub(super) store: GatewayStore,
    clock: Arc<dyn Clock>,
    preferences: Arc<Preferences>,
    notifier: Notifier,
    tally: Arc<Mutex<Tally>>,
    pub(super) pulse: Arc<Pulses>,
    pub(super) edits: watch::Sender<()>,
    /// Cancelled once no more replies will come.
    pub(super) closing: CancellationToken,
    /// They outlive a reload, as the platforms' own counts do.
    pacers: Mutex<HashMap<Account, Arc<Pacer>>>,
}

/// What this run has learnt about one row.
struct Attempts {
    backoff: Backoff,
    server_failures: u32,
}

/// Why a row is not sent now.
enum Deferral {
    /// The gateway is stopping, or the row's channel has been switched off.
    Halted,
    /// An operator has changed the outbox, which must be read again.
    Edited,
}

enum Step {
    Finish(Delivery),
    Retry(Setback, Duration),
}

impl Sender {
    pub(crate) fn new(
        inspector: &Inspector,
        notifier: Notifier,
        closing: CancellationToken,
    ) -> Self {
        Self {
            live: inspector.live.clone(),
            store: inspector.store.clone(),
            clock: inspector.clock.clone(),
            preferences: inspector.preferences.clone(),
            tally: inspector.tally.clone(),
            pulse: inspector.pulse.clone(),
            edits: inspector.outbox_edits.clone(),
            pacers: Mutex::default(),
            notifier,
            closing,
        }
    }

    pub(super) fn channel(&self, account: &Account) -> Option<Arc<dyn Channel>> {
        self.live.now().channel(account).cloned()
    }

    pub(super) fn pacer(&self, account: &Account) -> Arc<Pacer> {
        self.pacers.lock().entry(account.clone()).or_default().clone()
    }

    pub(super) async fn serve(&self, account: &Account, chat: &str) -> Result<(), StoreError> {
        let first_waiting = || self.store.waiting_for(account.clone(), chat.to_owned(), 1);
        let mut edits = self.edits.subscribe();
        while let Some(mut row) = persist(first_waiting).await?.pop() {
            let delivery = match self.deliver(&mut row, &mut edits).await? {
                Ok(delivery) => delivery,
                Err(Deferral::Edited) => continue,
                Err(Deferral::Halted) => break,
            };
            let result =
                if matches!(delivery, Delivery::Sent { .. }) { "sent" } else { "given_up" };
            self.tally.lock().count_delivery(account.to_string(), result);
            if let Delivery::Unknown { why } | Delivery::Failed { why } = &delivery {
                tracing::warn!("gave up on a reply to {account} chat {chat}: {why}");
            } else if let Some(text) = row.outgoing.content.text() {
                let input = || json!({ "chat": row.to, "message": text });
                self.notifier.tell(HookEvent::MessageSent, input);
            }
            persist(|| self.store.finish(row.seq, &delivery, self.clock.now())).await?;
        }
        Ok(())
    }

    async fn deliver(
        &self,
        row: &mut OutboxRow,
        edits: &mut watch::Receiver<()>,
    ) -> Result<Result<Delivery, Deferral>, StoreError> {
        let mut attempts = Attempts { backoff: Backoff::up_to(MAX_BACKOFF), server_failures: 0 };
        let until = |at| Duration::try_from(self.clock.now().duration_until(at)).ok();
        let mut wait = row.not_before.and_then(until).unwrap_or_default();
        loop {
            if !wait.is_zero() {
                tokio::select! {
                    biased;
                    () = self.closing.cancelled() => return Ok(Err(Deferral::Halted)),
                    _ = edits.changed() => return Ok(Err(Deferral::Edited)),
                    () = sleep(wait) => {}
                }
            }
            // Looked up for each attempt, so that a reload can mend a token.
            let Some(channel) = self.channel(&row.to.account) else {
                return Ok(Err(Deferral::Halted));
            };
            let is_counted = row.unanswered > 0 || attempts.server_failures > 0;
            if is_counted && !answers(&*channel, row).await {
                wait = attempts.backoff.next_wait();
                continue;
            }
            let Some(sent) = self.send_in_turn(&*channel, row).await? else {
                return Ok(Err(Deferral::Edited));
            };
            if let Err(SendError::Moved(to)) = &sent {
                self.preferences
                    .note_move(&row.to.account, (&row.to.chat, to), self.clock.now())
                    .await?;
            }
            let knows_repeats = channel.manner(&row.to).knows_repeats;
            let setback;
            (setback, wait) = match self.judge(row, sent, knows_repeats, &mut attempts) {
                Step::Finish(delivery) => match fall_back(&*channel, row, delivery).await {
                    Some(delivery) => return Ok(Ok(delivery)),
                    None => {
                        attempts.server_failures = 0;
                        (Setback::default(), Duration::ZERO)
                    }
                },
                Step::Retry(setback, wait) => (setback, wait),
            };
            tracing::debug!(chat = row.to.chat, why = setback.why, "a send will be tried again");
            persist(|| self.store.release(row.seq, setback.clone())).await?;
            row.claimed = false;
            row.maybe_sent |= setback.maybe_sent;
            row.unanswered += u32::from(setback.unanswered);
        }
    }

    /// Waits for the rate limits, makes sure that the row is `sending` on disk, and sends it. `None` if
    /// it has been dropped.
    async fn send_in_turn(
        &self,
        channel: &dyn Channel,
        row: &mut OutboxRow,
    ) -> Result<Option<Result<String, SendError>>, StoreError> {
        let (pacer, pace) = (self.pacer(&row.to.account), channel.manner(&row.to).pace);
        let _slot = match pacer.slot_now(&row.to.chat, pace) {
            Some(slot) => slot,
            None => {
                // A crash during the wait must not make it look as if it might have been sent.
                if std::mem::take(&mut row.claimed) {
                    persist(|| self.store.release(row.seq, Setback::default())).await?;
                }
                pacer.slot(&row.to.chat, pace).await
            }
        };
        if !row.claimed && !persist(|| self.store.claim(row.seq)).await? {
            return Ok(None);
        }
        let sent = self.send(channel, row).await;
        let told = if let Err(SendError::RateLimited(wait)) = sent { Some(wait) } else { None };
        pacer.hold(&row.to.chat, told.unwrap_or(pace.gap_per_chat));
        Ok(Some(sent))
    }

    async fn send(&self, channel: &dyn Channel, row: &OutboxRow) -> Result<String, SendError> {
        let Outgoing { content, language, reply_to, face } = &row.outgoing;
        let repeat = row.maybe_sent.then(|| Repeat {
            since: row.created_at,
            age: self.clock.now().duration_since(row.created_at).unsigned_abs(),
            mark: POSSIBLE_REPEAT.say(*language),
        });
        let with =
            &Postmark { key: &row.key, reply_to: reply_to.as_deref(), face: face.as_ref(), repeat };
        let act = match content {
            Content::Text { piece, replaces: None } => Act::Post { piece, with },
            Content::Text { piece, replaces: Some(message) } => Act::Edit { message, piece },
            Content::File(file) => Act::Upload { file, with },
            Content::Reaction { message, emoji, .. } => Act::React { message, emoji },
            Content::Removal { message } => Act::Delete { message },
            // Posting it again is the way to learn its id.
            Content::LostPreview { key, since } => {
                let repeat = Some(Repeat { since: *since, age: Duration::ZERO, mark: "" });
                let (piece, with) =
                    (&Piece::plain(NOTHING_YET), &Postmark { key, repeat, ..*with });
                Act::Delete { message: &channel.perform(&row.to, Act::Post { piece, with }).await? }
            }
        };
        channel.perform(&row.to, act).await
    }

    fn judge(
        &self,
        row: &mut OutboxRow,
        sent: Result<String, SendError>,
        knows_repeats: bool,
        Attempts { backoff, server_failures }: &mut Attempts,
    ) -> Step {
        let content = &mut row.outgoing.content;
        let is_new_message =
            matches!(content, Content::Text { replaces: None, .. } | Content::File(_));
        let error = match sent {
            Ok(message_id) => return Step::Finish(Delivery::Sent { message_id }),
            // Where a repeat does no harm, no response is just another failure.
            Err(SendError::Unknown(why)) if knows_repeats || !is_new_message => {
                SendError::ServerFailed(why)
            }
            Err(error) => error,
        };
        let plain = Setback { why: Some(error.to_string()), ..Setback::default() };
        match error {
            SendError::Unavailable(_) => Step::Retry(plain, backoff.next_wait()),
            SendError::ServerFailed(why) if *server_failures + 1 == MAX_SERVER_FAILURES => {
                Step::Finish(Delivery::Unknown { why })
            }
            SendError::ServerFailed(_) => {
                *server_failures += 1;
                Step::Retry(Setback { maybe_sent: true, ..plain }, backoff.next_wait())
            }
            SendError::Unknown(why) if row.unanswered > 0 => {
                Step::Finish(Delivery::Unknown { why })
            }
            SendError::Unknown(_) => {
                let setback = Setback { maybe_sent: true, unanswered: true, ..plain };
                Step::Retry(setback, AFTER_NO_RESPONSE)
            }
            SendError::RateLimited(wait) => {
                let not_before = self.clock.now().checked_add(wait).ok();
                Step::Retry(Setback { not_before, ..plain }, wait)
            }
            SendError::BadMarkup(_) if drop_markup(content) => Step::Retry(plain, Duration::ZERO),
            SendError::Moved(to) if to != row.to.chat => {
                row.to.chat = to;
                Step::Retry(plain, Duration::ZERO)
            }
            SendError::BadMarkup(why) | SendError::Refused(why) | SendError::Moved(why) => {
                Step::Finish(Delivery::Failed { why })
            }
        }
    }
}

/// Attempts that are counted must not be spent on an outage.
async fn answers(channel: &dyn Channel, row: &OutboxRow) -> bool {
    let outcome = channel.perform(&row.to, Act::Busy { message: None }).await;
    matches!(outcome, Ok(_) | Err(SendError::Refused(_) | SendError::Moved(_)))
}

/// Returns whether there was any.
fn drop_markup(content: &mut Content) -> bool {
    if let Content::Text { piece, .. } = content { piece.markup.take().is_some() } else { false }
}

/// Turns a row that has failed into the next best thing. Returns how it ends if there is none.
async fn fall_back(
    channel: &dyn Channel,
    row: &mut OutboxRow,
    delivery: Delivery,
) -> Option<Delivery> {
    let (Delivery::Failed { why } | Delivery::Unknown { why }) = &delivery else {
        return Some(delivery);
    };
    let plain =
        |text: &str| channel.render(text, Dialect::Plain).pop().unwrap_or(Piece::plain(text));
    let piece = match &row.outgoing.content {
        Content::Text { replaces: None, .. } => return Some(delivery),
        Content::Text { piece, replaces: Some(message) } => {
            channel.perform(&row.to, Act::Delete { message }).await.ok();
            piece.clone()
        }
        Content::File(file) => {
            // Under its old key, the notice could pass for a repeat of the file.
            row.key = row.key.chars().rev().collect();
            plain(&NOT_SENT.with(row.outgoing.language, &[&file.name, why]))
        }
        Content::Reaction { emoji, is_whole_reply: true, .. } => plain(emoji),
        // Nobody misses these.
        Content::Reaction { .. } | Content::Removal { .. } | Content::LostPreview { .. } => {
            return Some(Delivery::Sent { message_id: String::new() });
        }
    };
    row.outgoing.content = Content::Text { piece, replaces: None };
    None
}
