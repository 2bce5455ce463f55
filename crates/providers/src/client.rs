//! The HTTP side of a model call, and its retries.

use std::time::Duration;

use async_trait::async_trait;
use reqwest::multipart::{Form, Part};
use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};
use yabby_config::{Api, Model, ModelId};
use yabby_core::{
    Answer, Backoff, Blob, ModelError, ModelErrorKind, ModelRequest, Preview, PreviewSink,
    Provider, Secret, text,
};

use crate::anthropic::Anthropic;
use crate::openai::OpenAi;
use crate::sse::Events;
use crate::wire::Wire;
use crate::{classify, discover};

/// With the backoff, these span about half a minute.
const MAX_ATTEMPTS: u32 = 8;
const MAX_TRANSCRIPTION_ATTEMPTS: u32 = 3;
const MAX_BACKOFF: Duration = Duration::from_secs(8);
/// Past this, someone waiting in a chat is better served by an explanation.
const MAX_REQUESTED_WAIT: Duration = Duration::from_secs(120);
const MAX_STREAM_BYTES: usize = 64 * 1024 * 1024;
const MAX_BODY_BYTES: usize = 8 * 1024 * 1024;

pub struct ModelClient {
    http: Client,
    model: Model,
    wire: Box<dyn Wire>,
    id: OnceCell<String>,
}

impl ModelClient {
    pub fn new(model: Model, http: Client) -> Self {
        let wire: Box<dyn Wire> = match model.api {
            Api::AnthropicMessages => Box::new(Anthropic),
            Api::OpenaiCompletions => Box::new(OpenAi::default()),
        };
        let named = if let ModelId::Named(id) = &model.id { Some(id.clone()) } else { None };
        Self { http, model, wire, id: OnceCell::new_with(named) }
    }

    async fn attempt(
        &self,
        request: &ModelRequest<'_>,
        preview: &PreviewSink<'_>,
    ) -> Result<Answer, ModelError> {
        let post = self.request(Method::POST, self.wire.completion_route());
        let post = post.json(&self.body(request).await?);
        let answer = self.read_stream(self.send(post).await?, preview).await?;
        Ok(Answer { model: self.name(), ..answer })
    }

    async fn discover(&self) -> Result<String, ModelError> {
        let listing = match self.send(self.request(Method::GET, "models")).await {
            Ok(response) => self.read_body(response).await?.parse().unwrap_or_default(),
            Err(error) if error.kind == ModelErrorKind::Rejected => Value::Null,
            Err(error) => return Err(error),
        };
        discover::pick(&self.model.provider, &self.model.id, &listing)
    }

    fn request(&self, method: Method, route: &str) -> RequestBuilder {
        let mut url = self.model.base_url.clone();
        let base_path = self.model.base_url.path().trim_end_matches('/');
        url.set_path(&format!("{base_path}{}/{route}", self.wire.root(base_path)));
        let key = self.model.api_key.as_ref().map(Secret::expose);
        let signed = self.wire.sign(self.http.request(method, url), key);
        (self.model.headers.iter()).fold(signed, |r, (name, value)| r.header(name, value.expose()))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, ModelError> {
        let response = self.patiently(request.send()).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body = self.read_body(response).await.unwrap_or_default();
        let error = classify::response(status, &headers, &body);
        if error.kind != ModelErrorKind::BadKey {
            return Err(error);
        }
        // Providers quote parts of a refused key, so their own words are left out.
        let source = &self.model.key_source;
        let detail = match self.model.api_key {
            Some(_) => format!("HTTP {status}. Correct {source}"),
            None => format!("no key is set. Set {source}"),
        };
        Err(ModelError::new(ModelErrorKind::BadKey, &detail))
    }

    async fn read_body(&self, mut response: Response) -> Result<String, ModelError> {
        let mut body = Vec::new();
        while body.len() < MAX_BODY_BYTES
            && let Some(chunk) = self.patiently(response.chunk()).await?
        {
            body.extend_from_slice(&chunk);
        }
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    async fn read_stream(
        &self,
        mut response: Response,
        preview: &PreviewSink<'_>,
    ) -> Result<Answer, ModelError> {
        let rejected = |why: &str| Err(ModelError::new(ModelErrorKind::Rejected, why));
        let (mut events, mut reader) = (Events::default(), self.wire.reader());
        let (mut size, mut any_event) = (0, false);
        loop {
            let chunk = self.patiently(response.chunk()).await?;
            let completed = match &chunk {
                Some(chunk) => events.feed(chunk),
                None => events.finish(),
            };
            for data in completed {
                any_event = true;
                if reader.read(&data, preview)? {
                    return reader.finish();
                }
            }
            let Some(chunk) = chunk else { break };
            size += chunk.len();
            if size > MAX_STREAM_BYTES {
                return rejected("the answer's stream passed 64 MiB");
            }
        }
        let kind = response.headers().get("content-type").and_then(|kind| kind.to_str().ok());
        if !any_event && !kind.is_some_and(|kind| kind.contains("event-stream")) {
            return rejected("the server sent no event stream; check its address and its api");
        }
        reader.finish()
    }

    /// Gives one step of an exchange until the idle timeout.
    async fn patiently<T>(
        &self,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, ModelError> {
        let server = || self.model.base_url.origin().ascii_serialization();
        let limit = self.model.idle_timeout;
        let silent = |_| format!("{} was silent for {}", server(), text::span(limit));
        let outcome = timeout(limit, step).await.map_err(|e| ModelError::transient(&silent(e)))?;
        outcome.map_err(|error| {
            // A request that cannot even be built, from a bad header, never will be.
            let kind = match error.is_builder() {
                true => ModelErrorKind::Rejected,
                false => ModelErrorKind::Transient(None),
            };
            let cause = text::root_cause(&error.without_url());
            ModelError::new(kind, &format!("{}: {cause}", server()))
        })
    }
}

#[async_trait]
impl Provider for ModelClient {
    fn name(&self) -> String {
        let provider = &self.model.provider;
        self.id.get().map_or_else(|| self.model.to_string(), |id| format!("{provider}/{id}"))
    }

    async fn body(&self, request: &ModelRequest<'_>) -> Result<Value, ModelError> {
        let id = self.id.get_or_try_init(|| self.discover()).await?;
        let mut body = self.wire.body(&self.model, id, request);
        body.extend(self.model.params.clone());
        Ok(body.into())
    }

    async fn complete(
        &self,
        request: &ModelRequest<'_>,
        preview: &PreviewSink<'_>,
    ) -> Result<Answer, ModelError> {
        let mut backoff = Backoff::up_to(MAX_BACKOFF);
        let mut attempts = 0;
        loop {
            attempts += 1;
            let error = match self.attempt(request, preview).await {
                Err(error) if attempts < MAX_ATTEMPTS => error,
                last => return last,
            };
            let wait = match error.kind {
                ModelErrorKind::Rejected if self.wire.adapt(&error.detail) => continue,
                ModelErrorKind::Transient(None) => backoff.next_wait(),
                ModelErrorKind::Transient(Some(wait)) if wait <= MAX_REQUESTED_WAIT => wait,
                _ => return Err(error),
            };
            if attempts == 1 {
                tracing::info!(model = self.name(), %error, "a model call failed; retrying");
            }
            preview(Preview::Retrying(&error.detail));
            sleep(wait).await;
        }
    }

    async fn transcribe(&self, audio: &Blob, language: Option<&str>) -> Result<String, ModelError> {
        let id = self.id.get_or_try_init(|| self.discover()).await?;
        let attempt = async || {
            // Servers tell the format by the name's ending.
            let file = Part::bytes(audio.bytes.to_vec()).file_name(audio.name.clone());
            let form = Form::new().text("model", id.clone()).part("file", file);
            let form =
                language.iter().fold(form, |form, code| form.text("language", code.to_string()));
            let post = self.request(Method::POST, "audio/transcriptions").multipart(form);
            let body = self.read_body(self.send(post).await?).await?;
            let words = body
                .parse::<Value>()
                .ok()
                .and_then(|b| Some(b["text"].as_str()?.trim().to_owned()));
            words.ok_or_else(|| {
                ModelError::new(ModelErrorKind::Rejected, "the server sent no transcript")
            })
        };
        let mut backoff = Backoff::up_to(MAX_BACKOFF);
        for _ in 1..MAX_TRANSCRIPTION_ATTEMPTS {
            match attempt().await {
                Err(ModelError { kind: ModelErrorKind::Transient(_), .. }) => {
                    sleep(backoff.next_wait()).await
                }
                done => return done,
            }
        }
        attempt().await
    }
}
