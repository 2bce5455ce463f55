//! The limit on JSON that is stored inside other JSON.

use serde_json::Value;

/// serde_json reads 128 levels, but writes any number. Half of that leaves room for the wrapping.
pub const MAX_JSON_DEPTH: usize = 64;

pub fn is_too_deep(value: &Value) -> bool {
    fn passes(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels == 0 || items.iter().any(|item| passes(item, levels - 1)),
            Value::Object(fields) => levels == 0 || fields.values().any(|v| passes(v, levels - 1)),
            _ => false,
        }
    }
    passes(value, MAX_JSON_DEPTH)
}
