//! Reads a stored update from its JSON.

use serde_json::Value;
use yabby_core::{Account, Address, ChatKind, Inbound, Parsed, Person};

use super::NAME;

/// Fields that hold content other than text, with what people call each.
const ATTACHMENTS: [(&str, &str); 14] = [
    ("photo", "photo"),
    ("animation", "animation"),
    ("document", "file"),
    ("voice", "voice message"),
    ("audio", "audio file"),
    ("video", "video"),
    ("video_note", "video message"),
    ("sticker", "sticker"),
    ("location", "location"),
    ("contact", "contact"),
    ("poll", "poll"),
    ("dice", "dice roll"),
    ("story", "story"),
    ("rich_message", "rich message"),
];

/// Fields of the service messages that a private chat can have.
const HOUSEKEEPING: [&str; 8] = [
    "pinned_message",
    "message_auto_delete_timer_changed",
    "chat_background_set",
    "write_access_allowed",
    "connected_website",
    "forum_topic_created",
    "forum_topic_edited",
    "proximity_alert_triggered",
];

pub(super) fn parse(account: &Account, raw: &str) -> Result<Parsed, String> {
    let update: Value = raw.parse().map_err(|error| format!("not JSON: {error}"))?;
    let message = &update["message"];
    let has = |field: &str| !message[field].is_null();
    if message.is_null() || HOUSEKEEPING.into_iter().any(has) {
        return Ok(Parsed::Housekeeping);
    }
    let chat = message["chat"]["id"].as_i64().ok_or("the message has no chat")?;
    let sender = message["from"]["id"].as_i64().ok_or("the message has no sender")?;
    let names = ["first_name", "last_name"].map(|field| message["from"][field].as_str());
    // In other chats the same field numbers reply chains, to which nothing can be sent.
    let topic =
        message["message_thread_id"].as_i64().filter(|_| message["is_topic_message"] == true);
    let text = text_of(message);
    let attachment = ATTACHMENTS.into_iter().find(|(field, _)| has(field)).map(|(_, name)| name);
    let quoted = text_of(&message["quote"]).or_else(|| text_of(&message["reply_to_message"]));
    let is_private = message["chat"]["type"] == "private";
    Ok(Parsed::Message(Box::new(Inbound {
        sender: Person::new(NAME, &sender.to_string()),
        sender_name: names.into_iter().flatten().collect::<Vec<_>>().join(" "),
        chat_kind: if is_private { ChatKind::Direct } else { ChatKind::Group },
        reply_to: Address {
            account: account.clone(),
            chat: chat.to_string(),
            thread: topic.map(|id| id.to_string()),
        },
        attachment: attachment.or(text.is_none().then_some("kind of message")).map(str::to_owned),
        text: text.unwrap_or_default(),
        quoted,
    })))
}

/// A message's text or caption. Addresses that hide behind its words are listed after it.
fn text_of(message: &Value) -> Option<String> {
    let mut text = message["text"].as_str().or(message["caption"].as_str())?.to_owned();
    let entities = ["entities", "caption_entities"].map(|field| message[field].as_array());
    for address in entities.into_iter().flatten().flatten().filter_map(|e| e["url"].as_str()) {
        text.extend(["\n[link: ", address, "]"]);
    }
    Some(text)
}
