//! Stores messages and commands, each with what reading it will need and the event does not say.

use std::time::Duration;

use serde_json::{Value, json};
use serenity::builder::{CreateInteractionResponse, CreateInteractionResponseMessage};
use serenity::http::{LightMethod, Request, Route};
use yabby_core::{Intake, Mark, RawEvent, SendError};

use super::Discord;
use super::api::snowflake;
use crate::net::patiently;
use crate::{items, string};

/// A plain message and a reply. The other types are pins, joins and the like.
const WRITTEN: [u64; 2] = [0, 19];
const SLASH_COMMAND: u64 = 2;
pub(super) const PRESS: u64 = 3;
/// Discord waits no longer.
const ACKNOWLEDGE_WITHIN: Duration = Duration::from_secs(3);

impl Discord {
    pub(super) async fn take(
        &self,
        kind: &str,
        data: Value,
        marks: Vec<Mark>,
        intake: &dyn Intake,
    ) -> Result<(), SendError> {
        if kind == "MESSAGE_CREATE" {
            if let Some(event) = self.message_event(data, false).await? {
                intake.store(vec![event], marks).await?;
            }
        } else if data["type"] == SLASH_COMMAND || data["type"] == PRESS {
            let _answer_waits = self.acknowledging.lock().await;
            let body = json!({ "channel": data["channel"], "command": data }).to_string();
            intake
                .store(vec![RawEvent { id: string(&data["id"]).to_owned(), body }], marks)
                .await?;
            // If this is too late, the answer is posted as an ordinary message.
            if let Err(error) = self.defer(&data).await {
                tracing::info!("a command could not be acknowledged: {error}");
            }
        }
        Ok(())
    }

    async fn defer(&self, command: &Value) -> Result<Value, SendError> {
        let (interaction_id, token) =
            (snowflake(string(&command["id"]))?, string(&command["token"]));
        let response = match command["type"] == PRESS {
            true => CreateInteractionResponse::Acknowledge,
            false => CreateInteractionResponse::Defer(CreateInteractionResponseMessage::new()),
        };
        let request =
            Request::new(Route::InteractionResponse { interaction_id, token }, LightMethod::Post);
        self.api
            .call_within(request.body(serde_json::to_vec(&response).ok()), ACKNOWLEDGE_WITHIN)
            .await
    }

    /// `None` for what nobody else has written.
    pub(super) async fn message_event(
        &self,
        message: Value,
        is_caught_up: bool,
    ) -> Result<Option<RawEvent>, SendError> {
        let me = &self.me().await?["id"];
        let is_written = message["type"].as_u64().is_none_or(|kind| WRITTEN.contains(&kind));
        if !is_written || message["author"]["id"] == *me {
            return Ok(None);
        }
        let (mut channel, mut role) = (Value::Null, Value::Null);
        if let Some(guild) = message["guild_id"].as_str() {
            let id = string(&message["channel_id"]);
            channel = self.channels.get_or(id, self.look_up_channel(id)).await?;
            if !items(&message["mention_roles"]).is_empty() {
                role = self.own_roles.get_or(guild, self.look_up_role(guild, me)).await?;
            }
        }
        let body = json!({
            "bot": { "id": me, "role": role },
            "channel": channel,
            "caughtUp": is_caught_up,
            "message": message,
        });
        Ok(Some(RawEvent { id: string(&message["id"]).to_owned(), body: body.to_string() }))
    }

    async fn look_up_channel(&self, id: &str) -> Result<Value, SendError> {
        let ask = || async { self.api.get(Route::Channel { channel_id: snowflake(id)? }).await };
        let channel = patiently(ask).await?.unwrap_or_default();
        Ok(json!({ "type": channel["type"], "parent_id": channel["parent_id"] }))
    }

    /// It has the bot's name, so people pick it from the list by mistake.
    async fn look_up_role(&self, guild: &str, me: &Value) -> Result<Value, SendError> {
        let ask =
            || async { self.api.get(Route::GuildRoles { guild_id: snowflake(guild)? }).await };
        let roles = patiently(ask).await?.unwrap_or_default();
        let own = items(&roles).iter().find(|role| role["tags"]["bot_id"] == *me);
        Ok(own.map(|role| role["id"].clone()).unwrap_or_default())
    }
}
