//! Bot API calls through teloxide, each with a deadline and with its failure classed.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use teloxide::requests::{JsonRequest, Payload};
use teloxide::{ApiError, Bot, RequestError};
use yabby_core::{SendError, mask_secrets, text};

/// Leaves a call's result as JSON. teloxide's types lose the text of messages that use features
/// newer than they are, and a result that they cannot parse would pass for a failed call.
#[derive(Serialize)]
#[serde(transparent)]
struct Untyped<P>(P);

impl<P: Payload> Payload for Untyped<P> {
    type Output = Value;

    const NAME: &'static str = P::NAME;
}

pub(super) struct Api {
    /// Never derive `Debug` around this: `Bot` prints its token.
    bot: Bot,
    server: String,
    token_source: String,
}

impl Api {
    pub(super) fn new(config: &yabby_config::Telegram, http: reqwest::Client) -> Self {
        Self {
            bot: Bot::with_client(config.token.expose(), http).set_api_url(config.api_root.clone()),
            server: config.api_root.origin().ascii_serialization(),
            token_source: config.token_source.clone(),
        }
    }

    /// A call that passes its deadline is dropped, and its connection with it.
    pub(super) async fn call<P>(&self, payload: P, deadline: Duration) -> Result<Value, SendError>
    where
        P: Payload + Serialize + Send + 'static,
    {
        let request = JsonRequest::new(self.bot.clone(), Untyped(payload));
        match tokio::time::timeout(deadline, request).await {
            Ok(result) => result.map_err(|error| self.classify(error)),
            Err(_) => {
                let waited = text::span(deadline);
                Err(SendError::Unknown(format!("{} did not respond within {waited}", self.server)))
            }
        }
    }

    fn classify(&self, error: RequestError) -> SendError {
        let server = &self.server;
        match error {
            RequestError::RetryAfter(wait) => SendError::RateLimited(wait.duration()),
            RequestError::Network(error) => {
                let cause = mask_secrets(&text::root_cause(&*error)).into_owned();
                match error.is_connect() {
                    true => SendError::Unavailable(format!("cannot reach {server}: {cause}")),
                    false => {
                        SendError::Unknown(format!("lost the connection to {server}: {cause}"))
                    }
                }
            }
            RequestError::InvalidJson { .. } | RequestError::Io(_) => SendError::ServerFailed(
                format!("{server} sent something other than a Bot API response"),
            ),
            RequestError::MigrateToChatId(id) => {
                SendError::Refused(format!("the chat has moved to {id}"))
            }
            RequestError::Api(error) => self.classify_refusal(error),
        }
    }

    /// teloxide drops the status code, but each description starts with that status's name.
    fn classify_refusal(&self, error: ApiError) -> SendError {
        let description = match error {
            ApiError::InvalidToken => {
                let source = &self.token_source;
                return SendError::Unavailable(format!(
                    "Telegram refused the bot token. Get the right one from @BotFather, and \
                     correct {source}"
                ));
            }
            ApiError::Unknown(description) => mask_secrets(&description).into_owned(),
            known => known.to_string(),
        };
        let says = |signs: &[&str]| signs.iter().any(|s| description.to_lowercase().contains(s));
        if says(&["webhook is active"]) {
            let fix = "call the Bot API's deleteWebhook, or give Yabby a bot of its own";
            SendError::Unavailable(format!("this bot's messages go to a webhook; {fix}"))
        } else if says(&["terminated by other"]) {
            let fix = "stop it, or give Yabby a bot of its own";
            SendError::Unavailable(format!("another program is polling this bot; {fix}"))
        } else if says(&["entit", "url", "too long", "too_long"]) {
            SendError::BadMarkup(description)
        } else if says(&["bad request", "forbidden", "unauthorized: bot"]) {
            SendError::Refused(description)
        } else if says(&["too many requests"]) {
            SendError::Unavailable(description)
        } else {
            SendError::ServerFailed(description)
        }
    }
}
