//! Printing. Whatever a user or a model wrote stays text, and cannot drive the terminal.

use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;
use yabby_core::{Clock, SystemClock, text};

/// Without the control characters that start escape sequences or overwrite a line.
pub(crate) fn harmless(text: &str) -> String {
    text.chars().filter(|c| !c.is_control() || matches!(c, '\n' | '\t')).collect()
}

pub(crate) fn write(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(harmless(text).as_bytes())?;
    out.flush()
}

pub(crate) fn line(text: &str) -> io::Result<()> {
    write(&format!("{text}\n"))
}

pub(crate) fn json(value: &impl Serialize) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)?)
}

/// Rows in columns that line up.
pub(crate) fn table(rows: &[Vec<String>]) -> io::Result<()> {
    let width =
        |column: usize| rows.iter().filter_map(|r| Some(r.get(column)?.chars().count())).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
        line(String::from_iter(cells).trim_end())
    })
}

pub(crate) fn since(at: Timestamp) -> String {
    text::span(SystemClock.now().duration_since(at).try_into().unwrap_or_default())
}
