//! Keeps reasoning out of an answer's text, where some servers leave it between `<think>` tags.

use yabby_core::{Preview, PreviewSink};

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// Only a block at the very start counts, so that an answer can speak of the tag. Its opener may be
/// missing, since some templates put that in the prompt.
pub(crate) fn without_thoughts(text: &str) -> &str {
    match (text.trim_start().starts_with(OPEN), text.split_once(CLOSE)) {
        (true, ended) => match ended.map_or("", |(_, answer)| answer.trim_start()) {
            more if more.starts_with(OPEN) => without_thoughts(more),
            answer => answer,
        },
        (false, Some((thoughts, answer))) if lacks_opener(thoughts, answer) => answer.trim_start(),
        (false, _) => text,
    }
}

fn lacks_opener(thoughts: &str, answer: &str) -> bool {
    let is_in_code = thoughts.matches("```").count() % 2 == 1;
    !thoughts.contains(OPEN)
        && !is_in_code
        && (thoughts.ends_with('\n') || answer.starts_with('\n'))
}

/// The same for text as it streams.
#[derive(Default)]
pub(crate) struct Veil {
    text: String,
    /// Where the answer begins, once that is known.
    answer_from: Option<usize>,
    /// All before a closing tag is held back, as this model has left its opener out before.
    expects_thoughts: bool,
}

impl Veil {
    pub(crate) fn new(expects_thoughts: bool) -> Self {
        Self { expects_thoughts, ..Self::default() }
    }

    pub(crate) fn pass(&mut self, more: &str, preview: &PreviewSink<'_>) {
        let fresh = self.text.floor_char_boundary(self.text.len().saturating_sub(CLOSE.len()));
        self.text.push_str(more);
        let has_closed = self.answer_from.is_none_or(|at| at == 0)
            && self.text.split_at(fresh).1.contains(CLOSE);
        let start = self.text.trim_start();
        let answer = if has_closed { without_thoughts(&self.text) } else { &self.text };
        match self.answer_from {
            _ if answer.len() < self.text.len() => {
                // What was shown so far was no answer.
                preview(Preview::Calling);
                preview(Preview::Text(answer));
                self.answer_from = Some(self.text.len() - answer.len());
            }
            Some(_) => preview(Preview::Text(more)),
            None if self.expects_thoughts || OPEN.starts_with(start) || start.starts_with(OPEN) => {
            }
            None => {
                preview(Preview::Text(&self.text));
                self.answer_from = Some(0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::*;

    #[test]
    fn thoughts_stay_out_wherever_the_chunks_break() {
        for (text, answer) in [
            ("\n<think>他在問天氣</think>\n\n晴天", "晴天"),
            ("<think>cut off", ""),
            ("no opener\n</think>\nSunny", "Sunny"),
            ("Close it with `</think>`.", "Close it with `</think>`."),
            ("```\n</think>\n```", "```\n</think>\n```"),
            ("<b>bold</b>", "<b>bold</b>"),
        ] {
            assert_eq!(without_thoughts(text), answer);
            for size in 1..12 {
                let (mut veil, shown) = (Veil::default(), Mutex::new(String::new()));
                let show = |preview: Preview<'_>| match preview {
                    Preview::Text(more) => shown.lock().push_str(more),
                    _ => shown.lock().clear(),
                };
                for chunk in Vec::from_iter(text.chars()).chunks(size) {
                    veil.pass(&String::from_iter(chunk), &show);
                    assert!(!shown.lock().contains("他"));
                }
                assert_eq!(shown.lock().trim_start(), answer, "in chunks of {size}");
            }
        }
    }
}
