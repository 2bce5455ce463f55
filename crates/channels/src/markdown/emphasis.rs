//! Bends CommonMark to how chats are written: `**出发时间：**周六` is bold, and `2*3*4` is a sum.
//!
//! CommonMark lets `**` beside punctuation open or close only if a space or more punctuation is on
//! its other side, and Chinese and Japanese have no spaces. So before parsing, a character that
//! counts as a letter goes between the marker and the punctuation; afterwards it is taken out of
//! all text, code included, which leaves that as it was.
//! Characters that must not be read as markup go through the parser as stand-ins in the same way.

use std::borrow::Cow;

// Unicode noncharacters, which are set aside for a program's internal use.
const PAD: char = '\u{fdd0}';
const STAND_INS: [(char, char); 4] =
    [('*', '\u{fdd1}'), ('~', '\u{fdd2}'), ('_', '\u{fdd3}'), ('[', '\u{fdd4}')];

fn is_reserved(c: char) -> bool {
    c == PAD || STAND_INS.iter().any(|(_, stand_in)| *stand_in == c)
}

pub(super) fn pad(markdown: &str) -> String {
    let mut padded = String::with_capacity(markdown.len());
    let mut chars = markdown.chars().filter(|c| !is_reserved(*c)).peekable();
    let mut before = None;
    while let Some(c) = chars.next() {
        match STAND_INS.iter().find(|(real, _)| *real == c && before != Some('\\')) {
            None => padded.push(c),
            Some((_, stand_in)) => {
                let length = 1 + std::iter::from_fn(|| chars.next_if_eq(&c)).count();
                let sides = [before, chars.peek().copied()].map(|side| side.unwrap_or(' '));
                let shown = if is_literal(c, length, sides) { *stand_in } else { c };
                // With a space on either side, the usual rules already give the right answer.
                let is_tight = !sides.into_iter().any(char::is_whitespace);
                let needs_pad =
                    matches!(shown, '*' | '~') && is_tight && sides.into_iter().any(is_cjk);
                let pad = needs_pad.then_some(PAD);
                padded.extend(pad.into_iter().chain(std::iter::repeat_n(shown, length)).chain(pad));
            }
        }
        before = Some(c);
    }
    padded
}

/// Whether a run of one character is, in a chat, far more often meant as itself than as markup.
fn is_literal(c: char, length: usize, [before, after]: [char; 2]) -> bool {
    match c {
        // A range or a tone of voice.
        '~' => length == 1,
        // `__init__`
        '_' => length == 2,
        // A footnote, which would pass for a link.
        '[' => after == '^',
        // A product, a power or a glob.
        _ => {
            let is_sum = before.is_ascii_alphanumeric() && after.is_ascii_alphanumeric();
            (is_sum && (length == 1 || after.is_ascii_digit())) || (length == 1 && before == '/')
        }
    }
}

pub(super) fn unpad(text: &str) -> Cow<'_, str> {
    let real = |c: char| STAND_INS.iter().find(|pair| pair.1 == c).map_or(c, |pair| pair.0);
    match text.contains(is_reserved) {
        true => text.chars().filter(|c| *c != PAD).map(real).collect(),
        false => text.into(),
    }
}

fn is_cjk(c: char) -> bool {
    matches!(c,
        '\u{1100}'..='\u{11ff}' | '\u{2e80}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}'
        | '\u{f900}'..='\u{faff}' | '\u{fe30}'..='\u{fe6f}' | '\u{ff00}'..='\u{ffef}'
        | '\u{20000}'..='\u{3ffff}')
}
