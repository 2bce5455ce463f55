//! Writes a Messages request, with its four cache markers.

use std::collections::VecDeque;

use serde_json::{Map, Value, json};
use yabby_config::Model;
use yabby_core::{Answer, Message, ModelRequest};

use super::API;
use crate::wire::{base64, replayable};

/// The API requires a limit. Thinking counts towards it.
const DEFAULT_MAX_TOKENS: u32 = 16_384;

pub(super) fn body(model: &Model, id: &str, request: &ModelRequest<'_>) -> Map<String, Value> {
    // Every session of an agent reads the shared part, so it earns the longer lifetime.
    let system = [(request.shared, "1h"), (request.private, "5m")].map(|(text, ttl)| {
        text_block(text).map(|mut block| {
            block["cache_control"] = json!({ "type": "ephemeral", "ttl": ttl });
            block
        })
    });
    let mut body = Map::new();
    body.insert("model".into(), id.into());
    body.insert("max_tokens".into(), model.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS).into());
    body.insert("stream".into(), true.into());
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            json!({
                "name": tool.name,
                "description": tool.description,
                "input_schema": tool.parameters,
            })
        });
        body.insert("tools".into(), tools.collect());
    }
    body.insert("system".into(), system.into_iter().flatten().collect());
    body.insert("messages".into(), messages(model, request));
    body
}

fn messages(model: &Model, request: &ModelRequest<'_>) -> Value {
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    let mut call_ids = VecDeque::new();
    for (index, message) in request.messages.iter().enumerate() {
        let (role, blocks) = match message {
            Message::Assistant(answer) => {
                let signed = index >= request.signed_from
                    && answer.model.split('/').next() == Some(&model.provider);
                let blocks = assistant_blocks(answer, index, signed);
                let calls = blocks.iter().filter(|block| block["type"] == "tool_use");
                call_ids = calls.map(|call| call["id"].clone()).collect();
                ("assistant", blocks)
            }
            Message::Tool(result) => {
                let mut block =
                    json!({ "type": "tool_result", "tool_use_id": call_ids.pop_front() });
                if !result.content.trim().is_empty() {
                    block["content"] = result.content.as_str().into();
                }
                if result.is_error {
                    block["is_error"] = true.into();
                }
                ("user", vec![block])
            }
            other => {
                let images = other.shown_images().map(|(media_type, bytes)| {
                    let source = json!({ "type": "base64", "media_type": media_type, "data": base64(bytes) });
                    json!({ "type": "image", "source": source })
                });
                ("user", images.chain(other.user_text().and_then(|t| text_block(&t))).collect())
            }
        };
        match turns.last_mut() {
            Some((last_role, earlier)) if *last_role == role => earlier.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => turns.push((role, blocks)),
        }
    }
    // A marker finds a cached prefix only within about 20 blocks, so the end of the previous
    // request is marked as well as the end of this one.
    let user_turns = turns.iter_mut().rev().filter(|(role, _)| *role == "user");
    for block in user_turns.take(2).filter_map(|(_, blocks)| blocks.last_mut()) {
        block["cache_control"] = json!({ "type": "ephemeral" });
    }
    let message = |(role, blocks): (&str, Vec<Value>)| {
        Value::from_iter([("role", Value::from(role)), ("content", blocks.into())])
    };
    turns.into_iter().map(message).collect()
}

/// The provider's own blocks where it wrote them, and otherwise the same meaning in its form.
fn assistant_blocks(answer: &Answer, index: usize, signed: bool) -> Vec<Value> {
    let is_reasoning = |b: &Value| b["type"] == "thinking" || b["type"] == "redacted_thinking";
    if answer.text.trim().is_empty() && answer.calls.is_empty() {
        return Vec::new();
    }
    if let Some(raw) = answer.raw.as_array().filter(|_| answer.api == API) {
        let is_blank = |b: &Value| b["text"].as_str().is_some_and(|text| text.trim().is_empty());
        let kept = raw.iter().filter(|block| !is_blank(block) && (signed || !is_reasoning(block)));
        return kept.cloned().collect();
    }
    // Other providers' ids may repeat, or hold characters that this one refuses.
    let calls = answer.calls.iter().map(replayable).enumerate().map(|(number, (name, input))| {
        let id = format!("call_{index}_{number}");
        json!({ "type": "tool_use", "id": id, "name": name, "input": input })
    });
    text_block(&answer.text).into_iter().chain(calls).collect()
}

fn text_block(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({ "type": "text", "text": text }))
}
