//! Delivers a job's result to a web address. It is a channel so that the outbox retries for it too.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;
use url::Url;
use yabby_core::{
    Account, Act, Address, Channel, Dialect, Intake, Listener, Manner, Pace, Parsed, Piece, Secret,
    SendError, Speaker,
};

use crate::net::{self, CALL_DEADLINE};

pub(crate) struct Webhook {
    pub(crate) account: Account,
    pub(crate) token: Option<Secret>,
    pub(crate) http: reqwest::Client,
}

impl Channel for Webhook {
    fn account(&self) -> &Account {
        &self.account
    }
}

#[async_trait]
impl Listener for Webhook {
    async fn receive(&self, _: &dyn Intake) {
        std::future::pending().await
    }

    fn parse(&self, _: &str) -> Result<Parsed, String> {
        Err("nothing arrives from a webhook that is delivered to".to_owned())
    }

    async fn download(&self, _: &str, _: usize) -> Result<Option<Vec<u8>>, SendError> {
        Err(SendError::Refused("a webhook has no files".to_owned()))
    }
}

#[async_trait]
impl Speaker for Webhook {
    fn manner(&self, _: &Address) -> Manner {
        let pace = Pace { per_second: 100, gap_per_chat: Duration::ZERO };
        Manner { pace, busy_every: None, has_drafts: false, knows_repeats: true }
    }

    fn render(&self, text: &str, _: Dialect) -> Vec<Piece> {
        vec![Piece::plain(text)]
    }

    /// The address's chat is the job's id, and its thread is the URL, which logs leave out.
    async fn perform(&self, to: &Address, act: Act<'_>) -> Result<String, SendError> {
        let Act::Post { piece, with } = act else { return Ok(String::new()) };
        let url = Url::parse(to.thread.as_deref().unwrap_or_default());
        let url = url.map_err(|error| SendError::Refused(error.to_string()))?;
        let (server, body) = (net::origin(&url), json!({ "jobId": to.chat, "text": piece.plain }));
        let post = self.http.post(url).header("idempotency-key", with.key).json(&body);
        let post = self.token.iter().fold(post, |post, token| post.bearer_auth(token.expose()));
        match net::exchange(post, &server, CALL_DEADLINE).await.map(|exchanged| exchanged.status) {
            Ok(status @ 200..300) => Ok(format!("HTTP {status}")),
            Ok(status) => Err(SendError::Refused(format!("{server} answered with HTTP {status}"))),
            // A platform always comes back, and a person's server may not, so attempts are counted.
            Err(SendError::Unavailable(why)) => Err(SendError::ServerFailed(why)),
            Err(error) => Err(error),
        }
    }
}
