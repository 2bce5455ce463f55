//! Anthropic's Messages API.

mod request;
mod stream;

use reqwest::RequestBuilder;
use serde_json::{Map, Value};
use yabby_config::Model;
use yabby_core::ModelRequest;

use crate::wire::{Reader, Wire};

const API: &str = "anthropic-messages";

/// The version that compatible servers speak too.
const VERSION: &str = "2023-06-01";

pub(crate) struct Anthropic;

impl Wire for Anthropic {
    fn root(&self, base_path: &str) -> &'static str {
        if base_path.ends_with("/v1") { "" } else { "/v1" }
    }

    fn completion_route(&self) -> &'static str {
        "messages"
    }

    fn sign(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        let request = request.header("anthropic-version", VERSION);
        key.into_iter().fold(request, |request, key| request.header("x-api-key", key))
    }

    fn body(&self, model: &Model, id: &str, request: &ModelRequest<'_>) -> Map<String, Value> {
        request::body(model, id, request)
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<stream::Stream>::default()
    }
}
