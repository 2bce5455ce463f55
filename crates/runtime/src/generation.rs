//! Decides whether a session keeps its prompt prefix.
//!
//! The prompt is rebuilt on every turn so that edits show at once, but a changed prefix empties the
//! provider's cache. While that cache is warm, lines added to a memory file therefore travel as a
//! note in the history, and the prefix keeps its bytes. Any other change starts a new generation.

use jiff::{SignedDuration, Timestamp};
use yabby_core::Message;
use yabby_store::{Entry, Generation, Prefix, Section};

use crate::prompt::GROWING_FILES;

const CACHE_LIFETIME: SignedDuration = SignedDuration::from_mins(5);

pub(crate) struct Choice {
    pub(crate) generation: Generation,
    /// Whether the generation differs from the stored one.
    pub(crate) changed: bool,
    pub(crate) note: Option<Message>,
}

pub(crate) fn is_warm(entries: &[Entry], now: Timestamp) -> bool {
    let last_answer = entries.iter().rfind(|entry| matches!(entry.message, Message::Assistant(_)));
    last_answer.is_some_and(|entry| now.duration_since(entry.at) < CACHE_LIFETIME)
}

pub(crate) fn choose(stored: Option<Generation>, fresh: Prefix, warm: bool) -> Choice {
    let number = stored.as_ref().map_or(1, |stored| stored.number + 1);
    if let Some(stored) = stored
        && stored.prefix.tools == fresh.tools
        && stored.prefix.shared == fresh.shared
        && (warm || stored.prefix.private == fresh.private)
        && let Some(added) = additions(&stored.noted, &fresh.private)
    {
        let changed = stored.noted != fresh.private;
        let note = (!added.is_empty()).then(|| Message::Note { text: added.join("\n") });
        return Choice { generation: Generation { noted: fresh.private, ..stored }, changed, note };
    }
    let generation = Generation { number, noted: fresh.private.clone(), prefix: fresh };
    Choice { generation, changed: true, note: None }
}

/// The lines of a note, or `None` if more has happened than additions to the growing files.
fn additions(before: &[Section], after: &[Section]) -> Option<Vec<String>> {
    let is_fixed = |section: &&Section| !GROWING_FILES.contains(&section.name.as_str());
    if !before.iter().filter(is_fixed).eq(after.iter().filter(is_fixed)) {
        return None;
    }
    let mut note = Vec::new();
    for name in GROWING_FILES {
        let mut old = lines_of(before, name).peekable();
        let added: Vec<&str> =
            lines_of(after, name).filter(|line| old.next_if_eq(line).is_none()).collect();
        if old.next().is_some() {
            return None;
        } else if !added.is_empty() {
            note.push(format!("[Added to {name}]\n{}", added.join("\n")));
        }
    }
    Some(note)
}

fn lines_of<'a>(sections: &'a [Section], name: &'a str) -> impl Iterator<Item = &'a str> {
    let named = sections.iter().filter(move |section| section.name == name);
    named.flat_map(|section| section.text.lines()).filter(|line| !line.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prefix(memory: &str) -> Prefix {
        let private = vec![Section { name: "MEMORY.md".to_owned(), text: memory.to_owned() }];
        Prefix { tools: Vec::new(), shared: "shared".to_owned(), private }
    }

    #[test]
    fn a_cold_cache_folds_notes_into_the_prefix() {
        let first = choose(None, prefix("a"), false).generation;
        let noted = choose(Some(first), prefix("a\nb"), true);
        assert_eq!((noted.generation.number, &noted.generation.prefix), (1, &prefix("a")));
        assert_eq!(noted.note, Some(Message::Note { text: "[Added to MEMORY.md]\nb".to_owned() }));

        let cold = choose(Some(noted.generation), prefix("a\nb"), false);
        assert_eq!((cold.generation.number, cold.generation.prefix), (2, prefix("a\nb")));
        assert_eq!(cold.note, None);
    }
}
