//! The OpenAI-compatible routes, `/metrics`, and who may call them.

mod completions;
mod guards;

use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};

use crate::world::{GATEWAY_TOKEN, Process, World};

const COMPLETIONS: &str = "/v1/chat/completions";

struct Api {
    url: String,
    _daemon: Process,
}

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

fn saying(text: &str) -> Value {
    json!({ "model": "yabby", "messages": [{ "role": "user", "content": text }] })
}

fn with(mut body: Value, key: &str, value: impl Into<Value>) -> Value {
    body[key] = value.into();
    body
}

/// Its status, and its error's message.
async fn refusal(request: RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    let (status, body): (_, Value) = (response.status().as_u16(), response.json().await.unwrap());
    (status, body["error"]["message"].as_str().unwrap_or_else(|| panic!("{body}")).to_owned())
}

impl Api {
    async fn of(world: &World) -> Self {
        let daemon = world.start().await;
        Self { url: daemon.url().await, _daemon: daemon }
    }

    fn request(&self, method: Method, route: &str) -> RequestBuilder {
        client().request(method, format!("{}{route}", self.url)).bearer_auth(GATEWAY_TOKEN)
    }

    fn post(&self, body: &Value) -> RequestBuilder {
        self.request(Method::POST, COMPLETIONS).json(body)
    }

    async fn get(&self, route: &str) -> Response {
        self.request(Method::GET, route).send().await.unwrap()
    }
}
