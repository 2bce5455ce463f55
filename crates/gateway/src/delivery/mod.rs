//! Empties the outbox: one task per chat that has rows waiting, so each chat's messages keep their
//! order and no chat holds up another.

mod chat;
mod pace;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use yabby_core::{Account, Address, Clock};
use yabby_store::{GatewayStore, StoreError};

use self::chat::Sender;
use self::pace::Pacer;
use crate::GatewayError;
use crate::channels::Channels;

/// A quicker answer shows no typing sign, which would only delay it.
const TYPING_AFTER: Duration = Duration::from_millis(400);
const MAX_UNREAD_WAKES: usize = 1_024;

type Chat = (Account, String);

/// How the rest of the gateway reaches the chats.
pub(crate) struct Courier {
    senders: Arc<HashMap<Account, Arc<Sender>>>,
    wakes: mpsc::Sender<Chat>,
}

pub(crate) struct Delivery {
    senders: Arc<HashMap<Account, Arc<Sender>>>,
    wakes: mpsc::Receiver<Chat>,
    /// Cancelled once no more replies will come.
    closing: CancellationToken,
    recovered: Vec<Chat>,
    tasks: JoinSet<Result<Chat, StoreError>>,
    /// The chats being served, and whether rows have come since their task last looked.
    busy: HashMap<Chat, bool>,
}

/// Must run before any row is closed: it takes each row that is marked as `sending` for one that
/// the last run left in flight.
pub(crate) async fn open(
    channels: &Channels,
    store: &GatewayStore,
    clock: &Arc<dyn Clock>,
    closing: CancellationToken,
) -> Result<(Courier, Delivery), StoreError> {
    let senders = channels.all().map(|channel| {
        let sender = Sender {
            channel: channel.clone(),
            pacer: Pacer::new(channel.info().pace),
            store: store.clone(),
            clock: clock.clone(),
            closing: closing.clone(),
        };
        (channel.info().account.clone(), Arc::new(sender))
    });
    let senders: Arc<HashMap<_, _>> = Arc::new(senders.collect());
    let (wake, wakes) = mpsc::channel(MAX_UNREAD_WAKES);
    let courier = Courier { senders: senders.clone(), wakes: wake };
    let (recovered, tasks) = (store.recover_outbox().await?, JoinSet::new());
    Ok((courier, Delivery { senders, wakes, closing, recovered, tasks, busy: HashMap::new() }))
}

impl Courier {
    /// Announces that the outbox has new rows for a chat.
    pub(crate) async fn wake(&self, to: &Address) {
        self.wakes.send((to.account.clone(), to.chat.clone())).await.ok();
    }

    /// Shows the typing sign for as long as `work` takes. Best effort.
    pub(crate) async fn typing_during<T>(&self, to: &Address, work: impl Future<Output = T>) -> T {
        let Some(sender) = self.senders.get(&to.account) else { return work.await };
        let typing = async {
            tokio::time::sleep(TYPING_AFTER).await;
            loop {
                if sender.pacer.may_type() {
                    sender.channel.typing(to).await.ok();
                }
                tokio::time::sleep(sender.channel.info().typing_every).await;
            }
        };
        tokio::select! {
            biased;
            done = work => done,
            never = typing => never,
        }
    }
}

impl Delivery {
    /// Returns once it is closing, and each chat is either served or would have to wait.
    pub(crate) async fn run(mut self) -> Result<(), GatewayError> {
        std::mem::take(&mut self.recovered).into_iter().for_each(|chat| self.serve(chat));
        loop {
            tokio::select! {
                biased;
                Some(chat) = self.wakes.recv() => self.serve(chat),
                Some(ended) = self.tasks.join_next() => {
                    let chat = ended??;
                    if self.busy.remove(&chat) == Some(true) {
                        self.serve(chat);
                    }
                }
                () = self.closing.cancelled(), if self.tasks.is_empty() => return Ok(()),
            }
        }
    }

    /// Rows for a channel that is switched off wait until it is on again.
    fn serve(&mut self, chat: Chat) {
        if let Some(more_to_come) = self.busy.get_mut(&chat) {
            *more_to_come = true;
        } else if let Some(sender) = self.senders.get(&chat.0).cloned() {
            self.busy.insert(chat.clone(), false);
            self.tasks.spawn(async move { sender.serve(&chat.1).await.map(|()| chat) });
        }
    }
}
