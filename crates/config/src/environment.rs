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
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            if !line.is_empty() && !line.starts_with('#') {
                // The line may hold a key, so the error gives only its number.
                variables.push(assignment(line).map_err(|why| Problem::at(&path, number, why))?);
            }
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

/// A value means what it says. Keys hold `$` and `\`, and a shell's rules would change them unseen.
fn assignment(line: &str) -> Result<(String, String), &'static str> {
    let (name, value) = line.split_once('=').ok_or("expected NAME=value")?;
    let (name, value) = (name.strip_prefix("export ").unwrap_or(name).trim(), value.trim());
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err("expected NAME=value, with a name made of letters, digits and _");
    }
    let value = match value.strip_prefix(['"', '\'']).zip(value.chars().next()) {
        Some((quoted, quote)) => quoted.split_once(quote).ok_or("the quote is never closed")?.0,
        None => value.split(" #").next().unwrap_or_default(),
    };
    Ok((name.to_owned(), value.to_owned()))
}
