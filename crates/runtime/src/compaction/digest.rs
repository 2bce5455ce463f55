//! The last resort, which needs no model: the user's own lines, with those that read like standing
//! instructions first in line for the room.

use yabby_core::{Message, text};

use crate::history::History;

const HEADING: &str =
    "No summary could be made. These are some earlier lines, oldest first; ask if you need more.";
const MAX_LINE_CHARS: usize = 200;
const SIGNS_OF_A_RULE: [&str; 27] = [
    "always",
    "never",
    "don't",
    "don’t",
    "do not",
    "must",
    "only",
    "from now on",
    "remember",
    "不要",
    "別",
    "别",
    "不可",
    "不准",
    "不能",
    "禁止",
    "只",
    "一定",
    "務必",
    "务必",
    "記住",
    "记住",
    "以後",
    "以后",
    "一律",
    "必須",
    "必须",
];

/// Of the messages before `cut`, within `tokens`.
pub(super) fn of(history: &History, cut: usize, tokens: usize) -> String {
    let said = history.messages[..cut].iter().filter_map(|message| match message {
        Message::User { text, .. } => Some(text),
        _ => None,
    });
    let own = said.flat_map(|text| text.lines()).map(|line| format!("User: {}", line.trim()));
    let earlier = history
        .summary
        .iter()
        .flat_map(|summary| summary.lines())
        .filter(|line| *line != HEADING)
        .map(str::to_owned);
    let lines = earlier.chain(own).filter(|line| !["", "User:"].contains(&line.trim()));
    let lines = Vec::from_iter(lines.map(|line| text::abridge(&line, MAX_LINE_CHARS).into_owned()));

    let is_rule = |at: &usize| {
        let line = lines[*at].to_lowercase();
        SIGNS_OF_A_RULE.iter().any(|sign| line.contains(sign))
    };
    // The latest line is the task. A long line is more likely pasted than meant as a rule.
    let mut rules = Vec::from_iter((0..lines.len()).filter(is_rule));
    rules.sort_by_key(|at| lines[*at].len());
    let latest_first = || (0..lines.len()).rev();
    let (mut kept, mut room) =
        (std::collections::BTreeMap::new(), tokens.saturating_sub(text::estimate_tokens(HEADING)));
    let mut seen = std::collections::HashSet::new();
    for at in latest_first().take(1).chain(rules).chain(latest_first()) {
        if let Some(left) = room
            .checked_sub(text::estimate_tokens(&lines[at]) + 1)
            .filter(|_| seen.insert(&lines[at]))
        {
            room = left;
            kept.insert(at, lines[at].as_str());
        }
    }
    Vec::from_iter([HEADING].into_iter().chain(kept.into_values())).join("\n")
}
