//! Markdown as a flat list of styled runs. A flat list can be cut anywhere and each part still
//! renders on its own, which is how a code block reopens in the next message.

mod emphasis;
mod parse;
mod split;
mod table;

use std::rc::Rc;

use yabby_core::Piece;

pub(crate) use parse::parse;
pub(crate) use split::{Limits, split};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Run {
    pub(crate) text: String,
    pub(crate) style: Style,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Style {
    pub(crate) quote: bool,
    pub(crate) bold: bool,
    pub(crate) italic: bool,
    pub(crate) struck: bool,
    pub(crate) code: bool,
    /// A code block, with its language or an empty string.
    pub(crate) block: Option<Rc<str>>,
    pub(crate) link: Option<Rc<str>>,
}

impl Style {
    fn marks(&self) -> usize {
        let Self { quote, bold, italic, struck, code, block, link } = self;
        let marks = [*quote, *bold, *italic, *struck, *code, block.is_some(), link.is_some()];
        marks.into_iter().filter(|mark| *mark).count()
    }
}

/// The text without markup, each link's address after its label.
pub(crate) fn plain(runs: &[Run]) -> String {
    let mut text = String::new();
    for linked in runs.chunk_by(|a, b| a.style.link == b.style.link) {
        let label: String = linked.iter().map(|run| run.text.as_str()).collect();
        text.push_str(&label);
        match linked.first().and_then(|run| run.style.link.as_deref()) {
            Some(address) if address != label => text.extend([" (", address, ")"]),
            _ => {}
        }
    }
    text
}

/// Cuts text that is not Markdown into messages.
pub(crate) fn split_plain(text: &str, length: usize) -> Vec<Piece> {
    let run = Run { text: text.to_owned(), style: Style::default() };
    split(&[run], Limits { length, marks: 1 })
        .iter()
        .map(|runs| Piece::plain(&plain(runs)))
        .collect()
}

/// Adds text to a list of runs, joining it to the last one if their styles agree.
fn push(runs: &mut Vec<Run>, text: &str, style: &Style) {
    match runs.last_mut() {
        _ if text.is_empty() => {}
        Some(last) if last.style == *style => last.text.push_str(text),
        _ => runs.push(Run { text: text.to_owned(), style: style.clone() }),
    }
}
