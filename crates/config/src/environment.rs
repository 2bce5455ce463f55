//! Variables from the process and from the home's `.env`. The process's own environment is never
//! changed, so nothing in `.env` can be inherited by accident.

use std::collections::HashMap;

use crate::document::read_text;
use crate::{ConfigError, Home, Problem};

pub const GATEWAY_TOKEN_VARIABLE: &str = "YABBY_GATEWAY_TOKEN";

#[derive(Default)]
pub struct Environment(HashMap<String, String>);

impl Environment {
    /// The process's variables win over those in `.env`.
    pub fn load(home: &Home) -> Result<Self, ConfigError> {
        let path = home.env_file();
        let text = read_text(&path)?.unwrap_or_default();
        let mut variables = Vec::new();
        for entry in dotenvy::from_read_iter(text.as_bytes()) {
            variables.push(entry.map_err(|error| {
                // The error quotes the line, which may hold a key: only its number is shown.
                let message = "expected NAME=value; put quotes around a value with spaces";
                Problem::at(&path, line_of(&error, &text), message)
            })?);
        }
        let from_process = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Ok(variables.into_iter().chain(from_process).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }
}

/// A later value replaces an earlier one, and a blank one counts as unset.
impl FromIterator<(String, String)> for Environment {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(variables: I) -> Self {
        let trimmed = variables.into_iter().map(|(name, value)| (name, value.trim().to_owned()));
        Self(trimmed.filter(|(_, value)| !value.is_empty()).collect())
    }
}

fn line_of(error: &dotenvy::Error, text: &str) -> usize {
    let dotenvy::Error::LineParse(quoted, _) = error else { return 1 };
    let start = quoted.lines().next().unwrap_or_default().trim();
    let is_culprit = |line: &str| !line.trim_start().starts_with('#') && line.contains(start);
    text.lines().position(is_culprit).map_or(1, |index| index + 1)
}
