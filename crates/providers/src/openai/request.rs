//! Writes the `messages` of a Chat Completions request.

use serde_json::{Value, json};
use yabby_core::{Answer, Message, ModelRequest};

use super::API;
use crate::wire::{base64, replayable};

pub(super) fn messages(provider: &str, request: &ModelRequest<'_>) -> Value {
    let system = format!("{}\n\n{}", request.shared, request.private);
    let mut messages = vec![json!({ "role": "system", "content": system })];
    for message in request.messages {
        match message {
            Message::Assistant(answer) => messages.extend(assistant(provider, answer)),
            Message::Tool(result) => {
                // This wire has no flag for a failed call.
                let prefix = if result.is_error { "Error: " } else { "" };
                messages.push(json!({
                    "role": "tool",
                    "tool_call_id": result.call_id,
                    "content": format!("{prefix}{}", result.content),
                }));
            }
            other => {
                // Many local models' templates refuse two user messages in a row.
                if messages.last().is_some_and(|last| last["role"] != "user") {
                    messages.push(json!({ "role": "user", "content": "" }));
                }
                messages.last_mut().into_iter().for_each(|last| add(&mut last["content"], other));
            }
        }
    }
    messages.into()
}

/// Content stays one string, which every server takes, until an image needs it to be a list.
fn add(content: &mut Value, message: &Message) {
    let text = message.user_text().unwrap_or_default();
    let images = Vec::from_iter(message.shown_images().map(|(media_type, bytes)| {
        let url = format!("data:{media_type};base64,{}", base64(bytes));
        json!({ "type": "image_url", "image_url": { "url": url } })
    }));
    let part = |text: &str| json!({ "type": "text", "text": text });
    let mut parts = match content.take() {
        Value::String(earlier) if images.is_empty() => {
            let gap = if earlier.is_empty() { "" } else { "\n\n" };
            return *content = format!("{earlier}{gap}{text}").into();
        }
        Value::String(earlier) if !earlier.is_empty() => vec![part(&earlier)],
        Value::Array(parts) => parts,
        _ => Vec::new(),
    };
    parts.extend(images.into_iter().chain([part(&text)]));
    *content = parts.into();
}

fn assistant(provider: &str, answer: &Answer) -> Option<Value> {
    let text = Some(answer.text.as_str()).filter(|text| !text.trim().is_empty());
    if answer.calls.is_empty() {
        return text.map(|text| json!({ "role": "assistant", "content": text }));
    }
    // A provider that reasons between calls wants its own fields back, and no other takes them.
    let is_own = answer.api == API && answer.model.split('/').next() == Some(provider);
    let raw = if is_own { &answer.raw } else { &Value::Null };
    let calls = answer.calls.iter().enumerate().map(|(index, call)| {
        let (name, arguments) = replayable(call);
        let function = json!({ "name": name, "arguments": arguments.to_string() });
        let call = json!({ "id": call.id, "type": "function", "function": function });
        with_fields(call, &raw["tool_calls"][index], &["extra_content"])
    });
    let message =
        json!({ "role": "assistant", "content": text, "tool_calls": Vec::from_iter(calls) });
    Some(with_fields(message, raw, &["reasoning_content", "reasoning_details"]))
}

fn with_fields(mut target: Value, source: &Value, names: &[&str]) -> Value {
    for name in names.iter().filter(|name| !source[name].is_null()) {
        target[name] = source[name].clone();
    }
    target
}
