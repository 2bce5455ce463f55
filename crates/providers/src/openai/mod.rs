//! Chat Completions, as OpenAI and the servers that imitate it speak it.

mod request;
mod stream;

use std::sync::atomic::{AtomicBool, Ordering};

use reqwest::RequestBuilder;
use serde_json::{Map, Value, json};
use yabby_config::Model;
use yabby_core::ModelRequest;

use crate::wire::{Reader, Wire};

const API: &str = "openai-completions";

/// A server's dialect cannot be told from its address, but its refusals say what to change.
#[derive(Default)]
pub(crate) struct OpenAi {
    wants_max_completion_tokens: AtomicBool,
    wants_no_reasoning: AtomicBool,
    wants_no_cache_key: AtomicBool,
}

impl Wire for OpenAi {
    fn root(&self, _base_path: &str) -> &'static str {
        ""
    }

    fn completion_route(&self) -> &'static str {
        "chat/completions"
    }

    fn sign(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        key.into_iter().fold(request, RequestBuilder::bearer_auth)
    }

    fn body(&self, model: &Model, id: &str, request: &ModelRequest<'_>) -> Map<String, Value> {
        let mut body = Map::new();
        body.insert("model".into(), id.into());
        body.insert("stream".into(), true.into());
        body.insert("stream_options".into(), json!({ "include_usage": true }));
        if let Some(limit) = model.max_tokens {
            let renamed = self.wants_max_completion_tokens.load(Ordering::Relaxed);
            let name = if renamed { "max_completion_tokens" } else { "max_tokens" };
            body.insert(name.into(), limit.into());
        }
        if self.wants_no_reasoning.load(Ordering::Relaxed) {
            body.insert("reasoning_effort".into(), "none".into());
        }
        if !self.wants_no_cache_key.load(Ordering::Relaxed) {
            body.insert("prompt_cache_key".into(), request.cache_key.into());
        }
        if !request.tools.is_empty() {
            let tools = request.tools.iter().map(|t| json!({ "type": "function", "function": t }));
            body.insert("tools".into(), tools.collect());
        }
        body.insert("messages".into(), request::messages(&model.provider, request));
        body
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<stream::Stream>::default()
    }

    fn adapt(&self, refusal: &str) -> bool {
        let remedies = [
            ("'max_completion_tokens' instead", &self.wants_max_completion_tokens),
            ("set reasoning_effort to 'none'", &self.wants_no_reasoning),
            ("prompt_cache_key", &self.wants_no_cache_key),
        ];
        let named = remedies.into_iter().find(|(words, _)| refusal.contains(words));
        named.inspect(|(_, wanted)| wanted.store(true, Ordering::Relaxed)).is_some()
    }
}
