//! What must hold of any command line.

use super::shell::{Simple, parse};

/// What is written out reads as the very words that were judged, and outside its quotes has only globs.
pub fn shell(command: &str) {
    let Some(list) = parse(command) else { return };
    let mut script = String::new();
    for Simple { words, redirections, joint } in &list {
        for word in words {
            assert_eq!(unquoted(&word.quoted), Some((word.text.clone(), word.is_glob)));
            script.extend([&word.quoted, " "]);
        }
        script.extend(redirections.iter().chain([joint]).flat_map(|part| [part, " "]));
    }
    assert_eq!(parse(&script), Some(list), "{script}");
}

/// A word as POSIX reads it, and whether it is a pattern. `None` if anything else in it is live.
fn unquoted(word: &str) -> Option<(String, bool)> {
    let (mut text, mut is_glob, mut is_in_quotes) = (String::new(), false, false);
    let mut chars = word.chars();
    while let Some(c) = chars.next() {
        match c {
            '\0' => return None,
            '\'' => is_in_quotes = !is_in_quotes,
            _ if is_in_quotes => text.push(c),
            '\\' => text.push(chars.next().filter(|escaped| *escaped == '\'')?),
            '*' | '?' => {
                text.push(c);
                is_glob = true;
            }
            _ => return None,
        }
    }
    (!is_in_quotes).then_some((text, is_glob))
}
