//! `yabby config`

use std::process::ExitCode;

use anyhow::Context;
use serde_json::Value;
use yabby_config::{Home, edit};

use crate::cli::Settings;
use crate::{reload, screen, setup};

pub(super) fn run(home: &Home, command: Settings) -> anyhow::Result<ExitCode> {
    match command {
        Settings::Get { key } => {
            let value = edit::get(home, &key)?;
            match value.with_context(|| format!("{key} is not set, so its default applies"))? {
                Value::String(text) => screen::line(&text)?,
                other => screen::json(&other)?,
            }
        }
        Settings::Set { key, value } => {
            setup::create_home(home)?;
            setup::create_config(home)?;
            let edited = edit::set(home, &key, &value)?;
            edited.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            screen::line(&format!("Set {key} in {}", edited.file.display()))?;
        }
        Settings::Validate => {
            let config = reload::load_config(home)?;
            config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            let file = home.config_file();
            let verdict =
                if file.exists() { "is valid" } else { "does not exist; the defaults apply" };
            screen::line(&format!("{} {verdict}", file.display()))?;
        }
        Settings::Schema => screen::json(&yabby_config::json_schema())?,
    }
    Ok(ExitCode::SUCCESS)
}
