//! Counts what has happened since the start, for `/metrics`.

use std::collections::BTreeMap;
use std::time::Duration;

use yabby_store::Outcome;

/// The upper bounds of the buckets of time, in seconds.
pub(crate) const BUCKETS: [f64; 8] = [0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, f64::INFINITY];

#[derive(Clone, Default)]
pub(crate) struct Tally {
    /// By the channel that the reply is for, and the outcome.
    pub(crate) rows: BTreeMap<(String, &'static str), u64>,
    /// By account and result.
    pub(crate) deliveries: BTreeMap<(String, &'static str), u64>,
    /// How many turns took no longer than each of [`BUCKETS`].
    pub(crate) turns: [u64; BUCKETS.len()],
    pub(crate) turn_seconds: f64,
}

impl Tally {
    pub(crate) fn count_row(&mut self, channel: &str, outcome: Outcome) {
        *self.rows.entry((channel.to_owned(), outcome.name())).or_default() += 1;
    }

    pub(crate) fn count_delivery(&mut self, account: String, result: &'static str) {
        *self.deliveries.entry((account, result)).or_default() += 1;
    }

    pub(crate) fn count_turn(&mut self, took: Duration) {
        self.turn_seconds += took.as_secs_f64();
        for (count, bound) in self.turns.iter_mut().zip(BUCKETS) {
            *count += u64::from(took.as_secs_f64() <= bound);
        }
    }
}
