//! The seam to models.

use std::time::Duration;

use async_trait::async_trait;

use crate::{Answer, Blob, Message, ToolSpec, mask_secrets, text};

/// One model behind one wire.
#[async_trait]
pub trait Provider: Send + Sync {
    /// `provider/model`, for people to read.
    fn name(&self) -> String;

    /// The body that [`Self::complete`] would send. Calls no model.
    async fn body(&self, request: &ModelRequest<'_>) -> Result<serde_json::Value, ModelError>;

    /// Streams one answer, retrying what is transient. An error is final for this call.
    async fn complete(
        &self,
        request: &ModelRequest<'_>,
        preview: &PreviewSink<'_>,
    ) -> Result<Answer, ModelError>;

    /// The words in a recording, for a model that hears. `language` is an ISO 639-1 code.
    async fn transcribe(&self, audio: &Blob, language: Option<&str>) -> Result<String, ModelError>;
}

/// In the order in which a prefix cache reads it.
#[derive(Debug)]
pub struct ModelRequest<'a> {
    pub tools: &'a [ToolSpec],
    /// The system text above the cache boundary, which an agent's sessions share.
    pub shared: &'a str,
    /// The system text of this session alone.
    pub private: &'a str,
    /// Each tool call is followed by its result, and the last message is not the assistant's.
    pub messages: &'a [Message],
    /// Messages before this index were answered under another prompt, which voids the
    /// signatures on their reasoning.
    pub signed_from: usize,
    /// The same for all of a session's requests, for providers that route by it to a warm cache.
    pub cache_key: &'a str,
}

/// A glimpse of a running turn. Previews may be dropped; the reply never depends on them.
#[derive(Clone, Copy, Debug)]
pub enum Preview<'a> {
    Text(&'a str),
    /// The model has begun a tool call, so the text so far was no answer.
    Calling,
    /// The model call failed and will be made again, so the text so far is void.
    Retrying(&'a str),
    Tool(&'a str),
}

pub type PreviewSink<'a> = dyn Fn(Preview<'_>) + Send + Sync + 'a;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub struct ModelError {
    pub kind: ModelErrorKind,
    pub detail: String,
}

/// What the caller can do about a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelErrorKind {
    /// Try again, after the provider's wait if it named one.
    Transient(Option<Duration>),
    BadKey,
    OutOfCredit,
    /// The conversation no longer fits the model's window.
    Overflow,
    /// The request itself was refused; sending it again would change nothing.
    Rejected,
}

impl ModelError {
    const MAX_DETAIL_CHARS: usize = 600;

    /// Providers quote keys back in their errors, so `detail` is masked before it is cut.
    pub fn new(kind: ModelErrorKind, detail: &str) -> Self {
        let masked = mask_secrets(detail.trim());
        Self { kind, detail: text::abridge(&masked, Self::MAX_DETAIL_CHARS).into_owned() }
    }

    pub fn transient(detail: &str) -> Self {
        Self::new(ModelErrorKind::Transient(None), detail)
    }
}
