//! The inbound layer: what changes with every message, and is therefore stored with it.

use jiff::tz::TimeZone;
use serde_json::Value;
use yabby_core::text;

use crate::{Origin, Turn};

const MAX_NAME_CHARS: usize = 80;
const MAX_QUOTE_CHARS: usize = 1_000;

pub(crate) fn inbound(turn: &Turn, zone: &TimeZone) -> String {
    let time =
        turn.received_at.to_zoned(zone.clone()).strftime("%a %Y-%m-%d %H:%M %:z").to_string();
    let (sender_name, quoted, attachment) = match &turn.origin {
        Origin::Chat { sender_name, quoted, attachment, .. } => (sender_name, quoted, attachment),
        Origin::Heartbeat => return format!("[{time} | heartbeat]"),
        Origin::Decision { .. } => return format!("[{time} | approval]"),
    };
    let (role, person) = (turn.requester.role, &turn.requester.person);
    let mut layer = match sender_name {
        Some(name) => format!("[{time} | {person} | {role} {}]", quote(name, MAX_NAME_CHARS)),
        None => format!("[{time} | {} | {role}]", person.channel),
    };
    if let Some(quoted) = quoted {
        layer.push_str(&format!("\n[In reply to {}]", quote(quoted, MAX_QUOTE_CHARS)));
    }
    if let Some(kind) = attachment {
        layer.push_str(&format!("\n[Attached, but not readable by you: {kind}]"));
    }
    layer
}

/// As a JSON string, which cannot end its line and start one that looks like Yabby's.
fn quote(untrusted: &str, max_chars: usize) -> Value {
    text::abridge(untrusted, max_chars).into()
}
