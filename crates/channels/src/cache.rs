//! Remembers what a platform would have to be asked again.

use std::collections::HashMap;

use parking_lot::Mutex;

/// Past this it starts over, which only costs lookups.
const MAX_ENTRIES: usize = 5_000;

#[derive(Default)]
pub(crate) struct Cache<T>(Mutex<HashMap<String, T>>);

impl<T: Clone> Cache<T> {
    pub(crate) fn put(&self, key: &str, value: T) {
        let mut entries = self.0.lock();
        if entries.len() == MAX_ENTRIES {
            entries.clear();
        }
        entries.insert(key.to_owned(), value);
    }

    pub(crate) async fn get_or<E>(
        &self,
        key: &str,
        look_up: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let known = self.0.lock().get(key).cloned();
        match known {
            Some(value) => Ok(value),
            None => look_up.await.inspect(|value| self.put(key, value.clone())),
        }
    }
}
