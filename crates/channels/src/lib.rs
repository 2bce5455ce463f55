//! Chat platforms, each behind the `Channel` trait. `markdown` parses and splits a reply once; a
//! platform adds only its own markup.

mod markdown;
mod telegram;

use std::sync::Arc;

use yabby_config::Config;
use yabby_core::Channel;

/// The channels that the config turns on. Nothing connects until one is asked to receive or send.
pub fn configured(config: &Config, http: &reqwest::Client) -> Vec<Arc<dyn Channel>> {
    let telegram = config.telegram.iter().map(|block| telegram::Telegram::new(block, http.clone()));
    telegram.map(|channel| Arc::new(channel) as Arc<dyn Channel>).collect()
}
