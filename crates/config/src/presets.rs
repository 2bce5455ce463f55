//! The providers that need no entry in the config. They are data, in `presets.json`, in order of
//! preference for when the environment sets up several.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::Api;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Preset {
    pub names: Vec<String>,
    pub(crate) api: Option<Api>,
    /// The wire at any other address, where a server only imitates it.
    pub(crate) api_elsewhere: Option<Api>,
    pub url: String,
    pub url_variable: String,
    pub key_variable: String,
    pub model: Option<String>,
    /// A guess at its model costs nothing.
    #[serde(default)]
    pub is_local: bool,
    pub(crate) context_window: Option<u32>,
    #[serde(default)]
    pub(crate) quirks: Quirks,
}

/// Where one Chat Completions server differs from another.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Quirks {
    /// The field in which reasoning goes back, as text.
    pub reasoning_field: String,
    /// Every answer must have that field, if only empty.
    pub requires_reasoning: bool,
    /// The `extra_content` of a call that has no signature of this provider's.
    pub unsigned_call: Value,
    pub takes_cache_key: bool,
    /// Fields of the request, in which `LEVEL` stands for the level.
    pub think_on: Value,
    pub think_off: Value,
}

impl Default for Quirks {
    fn default() -> Self {
        Self {
            reasoning_field: "reasoning_content".to_owned(),
            requires_reasoning: false,
            unsigned_call: Value::Null,
            takes_cache_key: true,
            think_on: json!({ "reasoning_effort": "LEVEL" }),
            think_off: json!({ "reasoning_effort": "none" }),
        }
    }
}

pub(crate) static PRESETS: LazyLock<Vec<Preset>> =
    LazyLock::new(|| serde_json::from_str(include_str!("presets.json")).unwrap_or_default());

impl Preset {
    pub fn all() -> &'static [Self] {
        &PRESETS
    }
}

pub(crate) fn named(name: &str) -> Option<&'static Preset> {
    PRESETS.iter().find(|preset| preset.names.iter().any(|own| own == name))
}

/// The hosted service at this address.
pub(crate) fn serving(url: &Url) -> Option<&'static Preset> {
    let origin = format!("{}/", url.origin().ascii_serialization());
    PRESETS
        .iter()
        .find(|preset| !preset.is_local && format!("{}/", preset.url).starts_with(&origin))
}

pub(crate) fn all_names() -> String {
    Vec::from_iter(PRESETS.iter().map(|preset| preset.names[0].as_str())).join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_preset_is_sound() {
        let presets: Vec<Preset> = serde_json::from_str(include_str!("presets.json")).unwrap();
        for preset in presets {
            let found = serving(&preset.url.parse().unwrap()).or(named(&preset.names[0]));
            assert_eq!(found.unwrap().url, preset.url);
        }
    }
}
