//! The terminals that are waiting for a reply. Their replies are outbox rows like any other, but are
//! fetched and not sent, so one that nobody was there to see waits for the next `yabby chat`.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

use yabby_core::{Account, Address, InboxId, Preview};

use crate::api::{Done, Event};
use crate::reply::Sieve;

/// Previews past this many, which a slow terminal has yet to read, are dropped.
const MAX_UNREAD: usize = 1_024;

const LOCAL: &str = "local";

pub(crate) fn address() -> Address {
    Address { account: Account::terminal(), chat: LOCAL.to_owned(), thread: None }
}

#[derive(Default)]
pub(crate) struct Terminals {
    /// A watcher stays here until its request ends, but loses its feed once it has its reply.
    watchers: Mutex<HashMap<InboxId, Option<Feed>>>,
    count: watch::Sender<usize>,
}

struct Feed {
    events: mpsc::Sender<Event>,
    sieve: Sieve,
    /// How many bytes of the text since the last tool call it has been sent.
    sent: usize,
}

/// One terminal's wait for one reply.
pub(crate) struct Watch {
    pub(crate) id: InboxId,
    pub(crate) events: mpsc::Receiver<Event>,
    terminals: Arc<Terminals>,
}

impl Terminals {
    pub(crate) fn watch(self: &Arc<Self>, id: InboxId) -> Watch {
        let (sender, events) = mpsc::channel(MAX_UNREAD + 1);
        self.watchers
            .lock()
            .insert(id, Some(Feed { events: sender, sieve: Sieve::default(), sent: 0 }));
        self.count.send_modify(|count| *count += 1);
        Watch { id, events, terminals: self.clone() }
    }

    pub(crate) fn is_watched(&self, id: InboxId) -> bool {
        self.watchers.lock().contains_key(&id)
    }

    pub(crate) async fn all_gone(&self) {
        self.count.subscribe().wait_for(|count| *count == 0).await.ok();
    }

    pub(crate) fn preview(&self, id: InboxId, preview: Preview<'_>) {
        if let Some(Some(feed)) = self.watchers.lock().get_mut(&id)
            && let Some(event) = feed.event_for(preview)
            // The last place is kept for the reply.
            && feed.events.capacity() > 1
        {
            feed.events.try_send(event).ok();
        }
    }

    pub(crate) fn finish(&self, done: Done) {
        if let Some(feed) = self.watchers.lock().get_mut(&done.id).and_then(Option::take) {
            feed.events.try_send(Event::Done(done)).ok();
        }
    }

    /// Ends every wait without a reply.
    pub(crate) fn hang_up(&self) {
        self.watchers.lock().values_mut().for_each(|feed| *feed = None);
    }
}

impl Feed {
    fn event_for(&mut self, preview: Preview<'_>) -> Option<Event> {
        let event = match preview {
            Preview::Text(more) => {
                self.sieve.push(more);
                let text = self.sieve.visible(self.sent);
                self.sent += text.len();
                return (!text.is_empty()).then_some(Event::Text { text });
            }
            Preview::Calling | Preview::Billed(_) => return None,
            Preview::Retrying(why) => Event::Retrying { why: why.to_owned() },
            Preview::Tool(name) => Event::Tool { name: name.to_owned() },
        };
        (self.sieve, self.sent) = (Sieve::default(), 0);
        Some(event)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.terminals.watchers.lock().remove(&self.id);
        self.terminals.count.send_modify(|count| *count -= 1);
    }
}
