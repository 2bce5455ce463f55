//! Keeps one account's sends within its platform's limits.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use yabby_core::Pace;

/// A second, and a margin for requests that overtake each other on the way.
const WINDOW: Duration = Duration::from_millis(1_100);

#[derive(Default)]
pub(super) struct Pacer {
    sends: Mutex<Window>,
    typing: Mutex<Window>,
    /// When each recently served chat may be sent to again.
    chats: Mutex<HashMap<String, Instant>>,
}

/// The times of the latest requests, reserved ones included, in order.
#[derive(Default)]
struct Window(VecDeque<Instant>);

impl Window {
    fn next_free(&mut self, per_window: usize, now: Instant) -> Instant {
        while self.0.pop_front_if(|at| *at + WINDOW <= now).is_some() {}
        let full_since = self.0.len().checked_sub(per_window).and_then(|index| self.0.get(index));
        full_since.map_or(now, |at| *at + WINDOW)
    }
}

impl Pacer {
    /// How long until the chat may be sent to.
    pub(super) fn chat_wait(&self, chat: &str) -> Duration {
        let ready = self.chats.lock().get(chat).copied();
        ready.map_or(Duration::ZERO, |at| at.saturating_duration_since(Instant::now()))
    }

    /// Takes the account's next free slot, first come first served, and says how far off it is.
    pub(super) fn reserve(&self, pace: Pace) -> Duration {
        let (mut sends, now) = (self.sends.lock(), Instant::now());
        let slot = sends.next_free(pace.per_second, now);
        sends.0.push_back(slot);
        slot - now
    }

    /// The gap runs from the response, since only then is it certain that the request has arrived.
    pub(super) fn served(&self, chat: &str, pace: Pace) {
        let (mut chats, now) = (self.chats.lock(), Instant::now());
        if chats.len() == chats.capacity() {
            chats.retain(|_, ready| *ready > now);
        }
        chats.insert(chat.to_owned(), now + pace.gap_per_chat);
    }

    /// Typing signs have an allowance of their own, and past it are skipped and not queued.
    pub(super) fn may_type(&self, pace: Pace) -> bool {
        let (mut typing, now) = (self.typing.lock(), Instant::now());
        let is_free = typing.next_free(pace.per_second, now) <= now;
        typing.0.extend(is_free.then_some(now));
        is_free
    }
}
