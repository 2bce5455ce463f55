//! Empties the outbox: one task per chat that has rows waiting, so each chat's messages keep their
//! order and no chat holds up another.

mod chat;
mod pace;
mod progress;

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use yabby_core::{Account, Address};
use yabby_store::{StoreError, persist};

pub(crate) use self::chat::Sender;
use self::progress::Show;
pub(crate) use self::progress::{Glimpse, Progress, Standing, preview_key};
use crate::GatewayError;

const MAX_UNREAD_WAKES: usize = 1_024;

type Chat = (Account, String);

/// How the rest of the gateway reaches the chats.
pub(crate) struct Courier {
    sender: Arc<Sender>,
    wakes: mpsc::Sender<Chat>,
}

pub(crate) struct Delivery {
    sender: Arc<Sender>,
    wakes: mpsc::Receiver<Chat>,
    tasks: JoinSet<Result<Chat, StoreError>>,
    /// The chats being served, and whether rows have come since their task last looked.
    busy: HashMap<Chat, bool>,
}

/// Must run before any row is closed: it takes each row that is marked as `sending` for one that
/// the last run left in flight.
pub(crate) async fn open(sender: Sender) -> Result<(Courier, Delivery), StoreError> {
    persist(|| sender.store.recover_outbox()).await?;
    let (sender, (wake, wakes)) = (Arc::new(sender), mpsc::channel(MAX_UNREAD_WAKES));
    let courier = Courier { sender: sender.clone(), wakes: wake };
    Ok((courier, Delivery { sender, wakes, tasks: JoinSet::new(), busy: HashMap::new() }))
}

impl Courier {
    /// Announces that the outbox has new rows for a chat.
    pub(crate) async fn wake(&self, to: &Address) {
        self.wakes.send((to.account.clone(), to.chat.clone())).await.ok();
    }

    /// Shows a turn's progress for as long as `work` takes.
    pub(crate) async fn show_during<T>(
        &self,
        progress: Progress<'_>,
        work: impl Future<Output = T>,
    ) -> T {
        let Some(channel) = self.sender.channel(&progress.to.account) else { return work.await };
        let (manner, done) = (channel.manner(progress.to), CancellationToken::new());
        let show = Show { sender: &self.sender, channel: &*channel, manner, progress, done };
        let work = async {
            let _ends_the_show = show.done.drop_guard_ref();
            work.await
        };
        tokio::join!(work, show.look_busy(), show.stream()).0
    }
}

impl Delivery {
    /// With `takes_backlog`, it starts on what earlier runs left. Returns once it is closing, and
    /// each chat is either served or would have to wait.
    pub(crate) async fn run(mut self, takes_backlog: bool) -> Result<(), GatewayError> {
        let (mut live, closing) = (self.sender.live.clone(), self.sender.closing.clone());
        let (mut edits, pulse) = (self.sender.edits.subscribe(), self.sender.pulse.clone());
        if takes_backlog {
            self.serve_all().await?;
        }
        loop {
            tokio::select! {
                biased;
                () = pulse.delivery.answer() => {}
                Some(chat) = self.wakes.recv() => self.serve(chat),
                Some(ended) = self.tasks.join_next() => {
                    let chat = ended??;
                    if self.busy.remove(&chat) == Some(true) {
                        self.serve(chat);
                    }
                }
                // Rows for a channel that was off have waited for this.
                () = live.reloaded() => self.serve_all().await?,
                _ = edits.changed(), if takes_backlog => self.serve_all().await?,
                () = closing.cancelled(), if self.tasks.is_empty() => return Ok(()),
            }
        }
    }

    async fn serve_all(&mut self) -> Result<(), StoreError> {
        let chats = persist(|| self.sender.store.waiting_chats()).await?;
        chats.into_iter().for_each(|chat| self.serve(chat));
        Ok(())
    }

    fn serve(&mut self, chat: Chat) {
        if let Some(more_to_come) = self.busy.get_mut(&chat) {
            *more_to_come = true;
        } else if self.sender.channel(&chat.0).is_some() {
            self.busy.insert(chat.clone(), false);
            let sender = self.sender.clone();
            self.tasks.spawn(async move { sender.serve(&chat.0, &chat.1).await.map(|()| chat) });
        }
    }
}
