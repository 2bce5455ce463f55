//! The rules and the lines of Ollama's own API.

use serde_json::{Value, json};

use super::serve::{Events, identifier};
use super::{Image, ModelRequest, Reply};
use crate::request::{items, require, string};

pub(super) fn check(body: &Value) -> Result<ModelRequest, String> {
    require(body["model"].is_string(), "model is required")?;
    // The real server would take it, and silently drop whatever passes its small default.
    require(body["options"]["num_ctx"].is_u64(), "num_ctx is not set")?;
    let mut request = ModelRequest::default();
    for tool in items(&body["tools"]) {
        request.tools.push(identifier(&tool["function"]["name"])?);
    }
    let mut owed = 0;
    for message in items(&body["messages"]) {
        let (role, text) = (
            string(&message["role"]),
            message["content"].as_str().ok_or("content must be a string")?.to_owned(),
        );
        require(
            (role == "tool") == (owed > 0),
            "each tool call needs its result, and each result its call",
        )?;
        let calls = items(&message["tool_calls"]);
        require(
            calls.iter().all(|call| call["function"]["arguments"].is_object()),
            "arguments must be an object",
        )?;
        owed = if role == "tool" { owed - 1 } else { calls.len() };
        for image in items(&message["images"]) {
            request.images.push(Image::of_any_type(string(image))?);
        }
        match role {
            "system" => request.system = text,
            "assistant" if text.is_empty() => {}
            _ => request.messages.push((
                ["user", "assistant", "tool"]
                    .into_iter()
                    .find(|known| *known == role)
                    .ok_or("unknown role")?,
                text,
            )),
        }
    }
    require(owed == 0, "each tool call needs its result").map(|()| request)
}

pub(super) fn events(reply: &Reply) -> Events {
    let mut messages = Vec::from_iter(
        reply.reasoning.iter().map(|thoughts| json!({ "content": "", "thinking": thoughts })),
    );
    messages.extend(reply.text_fragments().iter().map(|part| json!({ "content": part })));
    messages.extend(reply.calls.iter().map(|(name, arguments)| {
        json!({ "content": "", "tool_calls": [{ "function": { "name": name, "arguments": arguments.parse::<Value>().unwrap_or(json!({})) } }] })
    }));
    let ((prompt, _, output), reason) =
        (reply.counts(), if reply.hits_length_limit { "length" } else { "stop" });
    let last = json!({ "message": { "content": "" }, "done": true, "done_reason": reason, "prompt_eval_count": prompt, "eval_count": output });
    Events {
        content: messages
            .iter()
            .map(|message| json!({ "message": message, "done": false }).to_string())
            .collect(),
        closing: vec![last.to_string()],
    }
}
