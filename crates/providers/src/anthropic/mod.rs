//! Anthropic's Messages API.

mod request;
mod stream;

use std::sync::atomic::{AtomicBool, Ordering};

use reqwest::RequestBuilder;

use crate::wire::{Body, Reader, Subject, Wire};

/// The version that compatible servers speak too.
const VERSION: &str = "2023-06-01";

#[derive(Default)]
pub(crate) struct Anthropic {
    /// An older model takes a number of tokens to think in, and no level.
    wants_budget: AtomicBool,
}

impl Wire for Anthropic {
    fn path(&self, base: &str, route: Option<&str>) -> String {
        format!("{}/v1/{}", base.trim_end_matches("/v1"), route.unwrap_or("messages"))
    }

    fn sign(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        let request = request.header("anthropic-version", VERSION);
        key.into_iter().fold(request, |request, key| request.header("x-api-key", key))
    }

    fn body(&self, subject: &Subject<'_>) -> Body {
        request::body(subject, self.wants_budget.load(Ordering::Relaxed))
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<stream::Stream>::default()
    }

    fn adapt(&self, refusal: &str) -> bool {
        (refusal.contains("adaptive") || refusal.contains("effort"))
            && !refusal.contains("disabled")
            && !self.wants_budget.swap(true, Ordering::Relaxed)
    }
}
