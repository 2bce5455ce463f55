//! The Events API over HTTP, where Slack signs what it posts to the app.

use std::time::Duration;

use hmac::{Hmac, Mac};
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};
use sha2::Sha256;

use super::FakeSlack;
use crate::message::since_epoch;
use crate::record::{Button, Shown};
use crate::server::client;

/// Where requests go and how they are signed. A test may spoil either of the last two fields.
pub struct Signer {
    pub url: String,
    pub secret: &'static str,
    /// How long ago the requests claim to have been signed.
    pub age: Duration,
}

impl Signer {
    pub fn new(url: String) -> Self {
        Self { url, secret: FakeSlack::SIGNING_SECRET, age: Duration::ZERO }
    }

    /// What Slack sends when the URL is entered in the app's settings.
    pub async fn verify_url(&self, challenge: &str) -> reqwest::Result<Response> {
        let token = "verification-token";
        let body = json!({ "type": "url_verification", "token": token, "challenge": challenge });
        self.post(|request| request.json(&body)).await
    }

    async fn post(
        &self,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> reqwest::Result<Response> {
        let client = client()?;
        let request = fill(client.post(&self.url)).build()?;
        let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
        let timestamp = (since_epoch() - self.age).as_secs();
        let signature = signature(self.secret, timestamp, body);
        RequestBuilder::from_parts(client, request)
            .header("x-slack-request-timestamp", timestamp)
            .header("x-slack-signature", signature)
            .send()
            .await
    }
}

fn signature(secret: &str, timestamp: u64, body: &[u8]) -> String {
    let signed = |mac: Hmac<Sha256>| {
        let mac = mac.chain_update(format!("v0:{timestamp}:")).chain_update(body);
        format!("v0={:x}", mac.finalize().into_bytes())
    };
    Hmac::new_from_slice(secret.as_bytes()).map(signed).unwrap_or_default()
}

impl FakeSlack {
    /// Posts each waiting event once, and returns the statuses. Those refused go on waiting.
    pub async fn post_events(&self, signer: &Signer) -> reqwest::Result<Vec<u16>> {
        let mut statuses = Vec::new();
        for event in self.read(|state| state.unacknowledged.clone()) {
            // Finding no socket counted as the first attempt.
            let retries = event.attempts - 1;
            let fill = |request: RequestBuilder| match retries {
                0 => request.json(&event.payload),
                _ => (request.json(&event.payload).header("x-slack-retry-num", retries))
                    .header("x-slack-retry-reason", "http_error"),
            };
            let status = signer.post(fill).await?.status();
            statuses.push(status.as_u16());
            self.change(|state| {
                state.record.deliveries += 1;
                state.unacknowledged.retain_mut(|waiting| {
                    let is_this = waiting.payload == event.payload;
                    waiting.attempts += usize::from(is_this);
                    !(is_this && status.is_success())
                });
            });
        }
        Ok(statuses)
    }

    /// A press comes as a form with JSON in its one field.
    pub async fn post_press(
        &self,
        signer: &Signer,
        user: i64,
        under: &Shown,
        button: &Button,
    ) -> reqwest::Result<Response> {
        let payload = self.change(|state| state.press_payload(user, under, button));
        signer.post(|request| request.form(&[("payload", payload.to_string())])).await
    }

    /// `/yabby <text>`, which comes as a form.
    pub async fn post_command(
        &self,
        signer: &Signer,
        user: i64,
        channel: &str,
        text: &str,
    ) -> reqwest::Result<Response> {
        let form: Value = self.change(|state| state.command_payload(user, channel, text));
        signer.post(|request| request.form(&form)).await
    }
}
