//! What differs between model APIs.

use reqwest::RequestBuilder;
use serde_json::{Map, Value};
use yabby_config::Model;
use yabby_core::{Answer, ModelError, ModelRequest, PreviewSink, ToolCall, text};

pub(crate) trait Wire: Send + Sync {
    /// The path below the base URL at which the API's routes start.
    fn root(&self, base_path: &str) -> &'static str;

    fn completion_route(&self) -> &'static str;

    fn sign(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder;

    fn body(&self, model: &Model, id: &str, request: &ModelRequest<'_>) -> Map<String, Value>;

    fn reader(&self) -> Box<dyn Reader>;

    /// Learns from a refusal that names its own remedy. True if another attempt is worthwhile.
    fn adapt(&self, _refusal: &str) -> bool {
        false
    }
}

/// Builds one answer from the `data` of a stream's events.
pub(crate) trait Reader: Send {
    /// Returns true at the closing event.
    fn read(&mut self, data: &str, preview: &PreviewSink<'_>) -> Result<bool, ModelError>;

    /// Fails if the stream ended before the answer did.
    fn finish(self: Box<Self>) -> Result<Answer, ModelError>;
}

pub(crate) fn parse_event(data: &str) -> Result<Value, ModelError> {
    serde_json::from_str(data)
        .map_err(|error| ModelError::transient(&format!("the stream was garbled ({error})")))
}

pub(crate) fn cut_off() -> ModelError {
    ModelError::transient("the stream ended before the answer did")
}

/// A past call's name and arguments in a form that providers take back. Whatever nonsense a model
/// once wrote must not make every later request invalid.
pub(crate) fn replayable(call: &ToolCall) -> (String, Value) {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let name = match text::head(&call.name, 64) {
        "" => "unnamed".to_owned(),
        name => name.replace(|c| !allowed(c), "_"),
    };
    let arguments = serde_json::from_str::<Map<_, _>>(&call.arguments).unwrap_or_default();
    (name, arguments.into())
}

/// Appends a streamed fragment to a text field.
pub(crate) fn extend_text(field: &mut Value, fragment: &str) {
    match field {
        Value::String(text) => text.push_str(fragment),
        _ => *field = fragment.into(),
    }
}

pub(crate) fn base64(bytes: &[u8]) -> String {
    base64::Engine::encode(&base64::engine::general_purpose::STANDARD, bytes)
}
