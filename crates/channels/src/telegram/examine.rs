//! Checks the token, privacy mode and the webhook.

use teloxide::payloads::{GetMe, GetWebhookInfo};
use yabby_config::Connection;
use yabby_core::{Finding, SendError};

use super::Telegram;
use crate::net::CALL_DEADLINE;
use crate::string;

pub(super) const IN_PRIVACY_MODE: &str =
    "is in privacy mode, so in groups it gets only commands and replies to it";
pub(super) const LEAVE_PRIVACY_MODE: &str =
    "send /setprivacy to @BotFather, and then add the bot to the group again";

impl Telegram {
    pub(crate) async fn examine(&self) -> Result<Vec<Finding>, SendError> {
        let me = self.api.call(GetMe::new(), CALL_DEADLINE).await?;
        let name = format!("@{}", string(&me["username"]));
        let mut found = vec![Finding::ok(format!("the token is that of {name}"))];
        if me["can_read_all_group_messages"] == false && self.bot.access.serves_rooms() {
            found.push(Finding::warning(format!("{name} {IN_PRIVACY_MODE}"), LEAVE_PRIVACY_MODE));
        }
        let webhook = self.api.call(GetWebhookInfo::new(), CALL_DEADLINE).await?;
        match (&self.bot.connection, webhook["last_error_message"].as_str()) {
            (Connection::TelegramPolling { .. }, _) if !string(&webhook["url"]).is_empty() => {
                found.push(Finding::warning(
                    "the bot has a webhook, and Telegram allows no polling while it does",
                    "if another program set it, stop that and call the Bot API's deleteWebhook",
                ));
            }
            (Connection::TelegramWebhook { .. }, Some(why))
                if webhook["pending_update_count"] != 0 =>
            {
                found.push(Finding::error(
                    format!("Telegram cannot reach the webhook: {why}"),
                    "check webhookUrl, its certificate, and the proxy in front of Yabby",
                ));
            }
            _ => {}
        }
        Ok(found)
    }
}
