//! How much guests and other bots may ask. The counts start over with each run.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use yabby_core::{Address, Person};

/// In one chat, with no person's message between them. It ends any exchange between two bots.
const MAX_BOT_TURNS: u32 = 5;

#[derive(Default)]
pub(crate) struct Limits {
    guests: HashMap<Person, [Window; 2]>,
    bot_turns: HashMap<(yabby_core::Account, String), u32>,
}

#[derive(Clone, Copy, Default)]
struct Window {
    ends_at: Timestamp,
    count: u32,
}

pub(crate) struct Excess {
    /// Until the guest may write again.
    pub(crate) wait: Duration,
    /// They have not been told yet.
    pub(crate) is_first: bool,
}

impl Limits {
    pub(crate) fn count_guest(
        &mut self,
        guest: &Person,
        at: Timestamp,
        limits: [(Duration, u32); 2],
    ) -> Result<(), Excess> {
        if self.guests.len() == self.guests.capacity() {
            self.guests.retain(|_, windows| windows.iter().any(|window| window.ends_at > at));
        }
        let windows = self.guests.entry(guest.clone()).or_default();
        // A message that one window refuses does not count in the longer one.
        for (window, (length, most)) in windows.iter_mut().zip(limits) {
            if window.ends_at <= at {
                *window = Window { ends_at: at.saturating_add(length).unwrap_or(at), count: 0 };
            }
            window.count = window.count.saturating_add(1);
            if window.count > most {
                let wait = at.duration_until(window.ends_at).unsigned_abs();
                return Err(Excess { wait, is_first: window.count - 1 == most });
            }
        }
        Ok(())
    }

    /// Returns whether the bot may have another turn.
    pub(crate) fn count_bot(&mut self, chat: &Address) -> bool {
        let turns = self.bot_turns.entry((chat.account.clone(), chat.chat.clone())).or_default();
        *turns = turns.saturating_add(1);
        *turns <= MAX_BOT_TURNS
    }

    pub(crate) fn heard_a_person(&mut self, chat: &Address) {
        self.bot_turns.remove(&(chat.account.clone(), chat.chat.clone()));
    }
}
