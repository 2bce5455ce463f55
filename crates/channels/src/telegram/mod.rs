//! Telegram, by long polling.

mod api;
mod html;
mod poll;
mod update;

use std::time::Duration;

use async_trait::async_trait;
use teloxide::payloads::{SendChatAction, SendMessage};
use teloxide::types::{ChatAction, ChatId, MessageId, ParseMode, ThreadId};
use yabby_core::{
    Account, Address, Channel, ChannelInfo, Dialect, Intake, Parsed, Piece, SendError,
};

use self::api::Api;
use crate::markdown;

const NAME: &str = "telegram";

/// Above the HTTP client's connect timeout, so that "never connected" is told from "no response".
const CALL_DEADLINE: Duration = Duration::from_secs(30);
/// Telegram shows the sign for five seconds.
const TYPING_EVERY: Duration = Duration::from_secs(4);

pub(crate) struct Telegram {
    info: ChannelInfo,
    api: Api,
    chunk_limit: usize,
    poll_timeout: Duration,
}

impl Telegram {
    pub(crate) fn new(config: &yabby_config::Telegram, http: reqwest::Client) -> Self {
        let account = Account::default_on(NAME);
        Self {
            info: ChannelInfo { account, pace: config.pace, typing_every: TYPING_EVERY },
            api: Api::new(config, http),
            chunk_limit: config.chunk_limit,
            poll_timeout: config.poll_timeout,
        }
    }
}

#[async_trait]
impl Channel for Telegram {
    fn info(&self) -> &ChannelInfo {
        &self.info
    }

    async fn receive(&self, intake: &dyn Intake) {
        poll::run(&self.api, self.poll_timeout, intake).await;
    }

    fn parse(&self, raw: &str) -> Result<Parsed, String> {
        update::parse(&self.info.account, raw)
    }

    fn render(&self, text: &str, dialect: Dialect) -> Vec<Piece> {
        match dialect {
            Dialect::Markdown => html::render(text, self.chunk_limit),
            Dialect::Plain => markdown::split_plain(text, self.chunk_limit),
        }
    }

    async fn send(&self, to: &Address, piece: &Piece) -> Result<String, SendError> {
        let (chat, thread) = target(to)?;
        let mut message = SendMessage::new(chat, piece.markup.as_ref().unwrap_or(&piece.plain));
        message.parse_mode = piece.markup.as_ref().map(|_| ParseMode::Html);
        message.message_thread_id = thread;
        let sent = self.api.call(message, CALL_DEADLINE).await?;
        Ok(sent["message_id"].to_string())
    }

    async fn typing(&self, to: &Address) -> Result<(), SendError> {
        let (chat, thread) = target(to)?;
        let mut action = SendChatAction::new(chat, ChatAction::Typing);
        action.message_thread_id = thread;
        self.api.call(action, CALL_DEADLINE).await.map(drop)
    }
}

fn target(to: &Address) -> Result<(ChatId, Option<ThreadId>), SendError> {
    let invalid = |_| SendError::Refused(format!("{:?} is not a Telegram chat", to.chat));
    let thread = to.thread.as_deref().map(str::parse).transpose().map_err(invalid)?;
    Ok((ChatId(to.chat.parse().map_err(invalid)?), thread.map(|id| ThreadId(MessageId(id)))))
}
