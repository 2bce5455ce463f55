//! Makes `**出发时间：**周六` bold.
//!
//! CommonMark lets `**` beside punctuation open or close only if a space or more punctuation is on
//! its other side, and Chinese and Japanese have no spaces. So before parsing, a character that
//! counts as a letter goes between the marker and the punctuation; afterwards it is taken out of
//! all text, code included, which leaves that as it was.

use std::borrow::Cow;

// Unicode noncharacters, which are set aside for a program's internal use.
const PAD: char = '\u{fdd0}';
const LONE_TILDE: char = '\u{fdd1}';

pub(super) fn pad(markdown: &str) -> String {
    let mut padded = String::with_capacity(markdown.len());
    let mut chars = markdown.chars().filter(|c| ![PAD, LONE_TILDE].contains(c)).peekable();
    let mut before = None;
    while let Some(c) = chars.next() {
        let mut marker = String::from(c);
        if matches!(c, '*' | '~') && before != Some('\\') {
            marker.extend(std::iter::from_fn(|| chars.next_if_eq(&c)));
            let after = chars.peek().copied();
            // With a space on either side, the usual rules already give the right answer.
            let between_text =
                [before, after].iter().all(|c| c.is_some_and(|c| !c.is_whitespace()));
            if marker == "~" {
                // One tilde is a range or a tone of voice, never a strike.
                marker = LONE_TILDE.into();
            } else if between_text && [before, after].into_iter().flatten().any(is_cjk) {
                marker = format!("{PAD}{marker}{PAD}");
            }
        }
        padded.push_str(&marker);
        before = Some(c);
    }
    padded
}

pub(super) fn unpad(text: &str) -> Cow<'_, str> {
    match text.contains([PAD, LONE_TILDE]) {
        true => text.replace(PAD, "").replace(LONE_TILDE, "~").into(),
        false => text.into(),
    }
}

fn is_cjk(c: char) -> bool {
    matches!(c,
        '\u{1100}'..='\u{11ff}' | '\u{2e80}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}'
        | '\u{f900}'..='\u{faff}' | '\u{fe30}'..='\u{fe6f}' | '\u{ff00}'..='\u{ffef}'
        | '\u{20000}'..='\u{3ffff}')
}
