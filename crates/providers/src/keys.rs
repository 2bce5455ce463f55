//! A provider's keys. The first that is not resting is used, which keeps its cache warm.

use parking_lot::Mutex;
use tokio::time::{Duration, Instant};
use yabby_core::{ModelErrorKind, cooldown};

const BILLING_REST: Duration = Duration::from_mins(10);
const LONGEST_REST: Duration = Duration::from_hours(24);

/// For each key: its failures in a row, and until when it rests.
pub(crate) struct KeyRing(Mutex<Vec<(u32, Option<Instant>)>>);

impl KeyRing {
    pub(crate) fn of(count: usize) -> Self {
        Self(Mutex::new(vec![(0, None); count]))
    }

    /// The keys to try, by position. If all are resting, they all are: one may have been topped up.
    pub(crate) fn ready(&self) -> Vec<usize> {
        let (keys, now) = (self.0.lock(), Instant::now());
        let ready = Vec::from_iter(
            (0..keys.len()).filter(|&at| keys[at].1.is_none_or(|until| until <= now)),
        );
        if ready.is_empty() { (0..keys.len()).collect() } else { ready }
    }

    pub(crate) fn worked(&self, key: usize) {
        self.0.lock()[key] = (0, None);
    }

    /// Returns whether the failure is the key's. Nothing that is wrong with a request is.
    pub(crate) fn failed(&self, key: usize, kind: ModelErrorKind) -> bool {
        let (failures, until) = &mut self.0.lock()[key];
        let rest = match kind {
            ModelErrorKind::OutOfCredit => BILLING_REST,
            ModelErrorKind::RateLimited(Some(wait)) => wait.min(LONGEST_REST),
            ModelErrorKind::RateLimited(None) | ModelErrorKind::BadKey => cooldown(*failures + 1),
            _ => return false,
        };
        (*failures, *until) = (*failures + 1, Some(Instant::now() + rest));
        true
    }
}
