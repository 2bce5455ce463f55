//! The config that a running gateway is on, for work that must see past the one that it began with.

use std::sync::Arc;

use tokio::sync::{Notify, watch};

use crate::Config;

pub struct Current {
    config: watch::Sender<Arc<Config>>,
    wanted: Notify,
}

impl Current {
    pub fn new(config: Arc<Config>) -> Self {
        Self { config: watch::Sender::new(config), wanted: Notify::new() }
    }

    pub fn get(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }

    pub fn set(&self, config: Arc<Config>) {
        self.config.send_replace(config);
    }

    /// For an edit of Yabby's own, which applies even where files are not watched.
    pub async fn reload_until(&self, has_applied: impl Fn(&Config) -> bool) {
        if !has_applied(&self.get()) {
            self.want_reload();
            self.config.subscribe().wait_for(|config| has_applied(config)).await.ok();
        }
    }

    pub fn want_reload(&self) {
        self.wanted.notify_one();
    }

    /// It has one listener.
    pub async fn reload_wanted(&self) {
        self.wanted.notified().await;
    }
}
