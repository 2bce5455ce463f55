//! Updates: what they hold, and the two ways in which they reach the bot.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{FakeTelegram, Telegram, Webhook};
use crate::fault::{Failure, Fault, Outcome};
use crate::message::{File, Message, since_epoch};
use crate::platform::Platform;
use crate::request::{Call, overlay, require};
use crate::server::client;
use crate::watched::{PATIENCE, Watched};

const MAX_UPDATES: usize = 100;
const SUPERGROUPS_BELOW: i64 = -1_000_000_000_000;
const WEBHOOK_RETRY: Duration = Duration::from_millis(100);
const WEBHOOK_IS_ACTIVE: &str = "Conflict: can't use getUpdates method while webhook is active; \
                                 use deleteWebhook to delete the webhook first";

impl Telegram {
    pub(super) fn message_object(&mut self, message: &Message) -> Value {
        let Message { user, text, .. } = message;
        let chat = message.room.as_ref().and_then(|room| room.parse().ok()).unwrap_or(*user);
        let name = format!("User{user}");
        let mut object = json!({
            "message_id": self.last_id,
            "date": since_epoch().as_secs(),
            "chat": chat_object(chat),
            "from": { "id": user, "is_bot": message.is_by_bot, "first_name": name },
        });
        if let Some(topic) = message.thread.as_ref().and_then(|id| id.parse::<i64>().ok()) {
            object["chat"]["is_forum"] = true.into();
            // Every message in a topic comes as a reply to the one that created the topic.
            let creation = json!({
                "message_id": topic,
                "date": object["date"],
                "chat": object["chat"],
                "forum_topic_created": { "name": "Plans", "icon_color": 7_322_096 },
            });
            object["message_thread_id"] = topic.into();
            object["is_topic_message"] = true.into();
            object["reply_to_message"] = creation;
        }
        let (mut text_field, mut entities_field) = ("text", "entities");
        if let Some(file) = message.files.first() {
            (text_field, entities_field) = ("caption", "caption_entities");
            overlay(&mut object, &self.media_fields(file));
        }
        if !text.is_empty() {
            object[text_field] = text.as_str().into();
        }
        if let entities @ [_, ..] = entities(text).as_slice() {
            object[entities_field] = entities.into();
        }
        overlay(&mut object, &message.fields);
        object
    }

    pub(super) fn media_fields(&mut self, file: &File) -> Value {
        let mut hosted = |file: File, mut fields: Value| {
            fields["file_size"] = file.bytes.len().into();
            let position = self.record.host(file);
            fields["file_id"] = format!("file-{position}").into();
            fields["file_unique_id"] = format!("unique-{position}").into();
            fields
        };
        let media_type = file.media_type();
        if file.is_image() {
            let small = hosted(File::photo("small.jpg"), json!({ "width": 90, "height": 68 }));
            let large = hosted(file.clone(), json!({ "width": 1_280, "height": 960 }));
            json!({ "photo": [small, large] })
        } else if file.is_voice() {
            let fields = json!({ "duration": 2, "mime_type": media_type });
            json!({ "voice": hosted(file.clone(), fields) })
        } else {
            let fields = json!({ "file_name": file.name, "mime_type": media_type });
            json!({ "document": hosted(file.clone(), fields) })
        }
    }

    pub(super) fn set_webhook(&mut self, call: &Call) -> Outcome {
        require(!call.flag("drop_pending_updates"), "this discards the backlog")?;
        let (url, secret) = (call.string("url"), call.arguments["secret_token"].as_str());
        let is_https = url.is_empty() || url.starts_with("https://");
        require(is_https, "bad webhook: An HTTPS URL must be provided for webhook")?;
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let is_valid = |text: &str| (1..=256).contains(&text.len()) && text.chars().all(is_allowed);
        require(secret.is_none_or(is_valid), "secret token contains unallowed characters")?;
        let webhook = Webhook { url: url.to_owned(), secret: secret.map(str::to_owned) };
        self.note_wanted_updates(call);
        self.webhook = Some(webhook).filter(|_| !url.is_empty());
        Ok(true.into())
    }
}

pub(super) fn chat_object(id: i64) -> Value {
    match id {
        0.. => json!({ "id": id, "type": "private", "first_name": format!("User{id}") }),
        ..SUPERGROUPS_BELOW => json!({ "id": id, "type": "supergroup", "title": "Family" }),
        _ => json!({ "id": id, "type": "group", "title": "Family" }),
    }
}

/// A leading command and each mention of the bot, measured in UTF-16 units.
fn entities(text: &str) -> Vec<Value> {
    let entity = |kind: &str, before: &str, covered: &str| {
        let (offset, length) = (before.encode_utf16().count(), covered.encode_utf16().count());
        json!({ "type": kind, "offset": offset, "length": length })
    };
    let command = text.split(' ').next().filter(|word| word.starts_with('/'));
    let mut entities = Vec::from_iter(command.map(|word| entity("bot_command", "", word)));
    for (at, mention) in text.match_indices(Telegram::MENTION) {
        if at >= command.map_or(0, str::len) {
            entities.push(entity("mention", text.split_at(at).0, mention));
        }
    }
    entities
}

/// An update stays until a poll asks for a later one.
pub(super) async fn poll(state: &Watched<Telegram>, call: &Call) -> Outcome {
    let offset = call.number("offset").unwrap_or_default();
    require(offset >= 0, "a negative offset discards the backlog")?;
    let drops = state.change(|state| {
        state.polls += 1;
        state.note_wanted_updates(call);
        match (&state.poll_fault, &state.webhook) {
            (Some(fault), _) => Err(Failure::Injected(fault.clone())),
            (None, Some(_)) => Err(Failure::Refusal(409, WEBHOOK_IS_ACTIVE)),
            (None, None) => {
                state.unconfirmed.retain(|update| update["update_id"].as_i64() >= Some(offset));
                Ok(state.drops)
            }
        }
    })?;
    let held = Duration::from_secs(call.number("timeout").unwrap_or_default().unsigned_abs());
    state.reaches(held, |state| !state.unconfirmed.is_empty() || state.drops != drops).await;
    state.change(|state| {
        if state.drops != drops {
            return Err(Failure::Injected(Fault::ShowThenDrop));
        }
        state.record.deliveries += state.unconfirmed.len().min(MAX_UPDATES);
        Ok(state.unconfirmed.iter().take(MAX_UPDATES).cloned().collect())
    })
}

impl FakeTelegram {
    /// Waits for a webhook to be set, then posts each waiting update until it is answered with 200.
    /// It plays the reverse proxy too: `base` takes the place of the webhook's public origin.
    pub async fn call_webhook(&self, base: &str) -> reqwest::Result<()> {
        self.until("a webhook", |state| state.webhook.is_some()).await;
        let (client, deadline) = (client()?, Instant::now() + PATIENCE);
        let next = |state: &Telegram| state.webhook.clone().zip(state.unconfirmed.first().cloned());
        while let Some((webhook, update)) = self.read(next) {
            let path = webhook.url.splitn(4, '/').nth(3).unwrap_or_default();
            let mut request = client.post(format!("{base}/{path}")).json(&update);
            if let Some(secret) = webhook.secret {
                request = request.header("x-telegram-bot-api-secret-token", secret);
            }
            self.change(|state| state.record.deliveries += 1);
            match request.send().await.map(|response| response.status()) {
                Ok(reqwest::StatusCode::OK) => drop(self.change(|s| s.unconfirmed.remove(0))),
                other => {
                    assert!(Instant::now() < deadline, "the webhook kept answering {other:?}");
                    tokio::time::sleep(WEBHOOK_RETRY).await;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entities_are_measured_in_utf16_units() {
        let mention = json!({ "type": "mention", "offset": 4, "length": 9 });
        assert_eq!(entities("😀好 @fake_bot"), [mention]);
        let command = json!({ "type": "bot_command", "offset": 0, "length": 13 });
        assert_eq!(entities("/new@fake_bot"), [command]);
    }
}
