//! Keeps reasoning out of an answer's text, where some servers leave it between `<think>` tags.

use yabby_core::{Preview, PreviewSink};

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// Only a block at the very start counts, so that an answer can speak of the tag. Its opener may be
/// missing, since some templates put that in the prompt.
pub(crate) fn without_thoughts(text: &str) -> &str {
    let mut rest = text.trim_start();
    if !rest.starts_with(OPEN) {
        let parts = text.split_once(CLOSE).filter(|(before, after)| lacks_opener(before, after));
        return parts.map_or(text, |(_, answer)| answer.trim_start());
    }
    while rest.starts_with(OPEN) {
        rest = rest.split_once(CLOSE).map_or("", |(_, answer)| answer.trim_start());
    }
    rest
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
    /// All that came before the answer was certain.
    text: String,
    /// How much of that is known to be space or thoughts, or to have no closing tag.
    read: usize,
    stage: Stage,
    /// All before a closing tag is held back, as this model has left its opener out before.
    expects_thoughts: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Start,
    Thinking,
    AfterThoughts,
    /// It began with no tag, and a closing one may yet make thoughts of it.
    Untagged,
    Answering,
}

impl Veil {
    pub(crate) fn new(expects_thoughts: bool) -> Self {
        Self { expects_thoughts, ..Self::default() }
    }

    pub(crate) fn pass(&mut self, more: &str, preview: &PreviewSink<'_>) {
        let is_on_show = self.stage == Stage::Untagged && !self.expects_thoughts;
        if is_on_show || self.stage == Stage::Answering {
            preview(Preview::Text(more));
        }
        if self.stage != Stage::Answering {
            self.text.push_str(more);
            while let Some(next) = self.advance(preview) {
                self.stage = next;
            }
        }
    }

    /// `None` if only more text can tell what comes next.
    fn advance(&mut self, preview: &PreviewSink<'_>) -> Option<Stage> {
        match self.stage {
            Stage::Start | Stage::AfterThoughts => {
                let rest = self.text.split_at(self.read).1.trim_start();
                self.read = self.text.len() - rest.len();
                if rest.starts_with(OPEN) {
                    return Some(Stage::Thinking);
                } else if OPEN.starts_with(rest) {
                    return None;
                } else if self.stage == Stage::AfterThoughts {
                    preview(Preview::Text(rest));
                    return Some(Stage::Answering);
                } else if !self.expects_thoughts {
                    preview(Preview::Text(&self.text));
                }
                Some(Stage::Untagged)
            }
            Stage::Thinking => {
                self.read = self.end_of_closer()?;
                Some(Stage::AfterThoughts)
            }
            Stage::Untagged => {
                // What follows the tag has a say in whether it counts.
                let is_last = self.end_of_closer()? == self.text.len();
                let answer = without_thoughts(&self.text);
                let is_cut = answer.len() < self.text.len();
                if is_cut || (self.expects_thoughts && !is_last) {
                    // What was shown so far was no answer.
                    preview(Preview::Calling);
                    preview(Preview::Text(answer));
                }
                (is_cut || !is_last).then_some(Stage::Answering)
            }
            Stage::Answering => None,
        }
    }

    fn end_of_closer(&mut self) -> Option<usize> {
        let found = self.text.split_at(self.read).1.find(CLOSE).map(|at| self.read + at);
        let may_begin = self.text.floor_char_boundary(self.text.len().saturating_sub(CLOSE.len()));
        self.read = found.unwrap_or(may_begin.max(self.read));
        found.map(|at| at + CLOSE.len())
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
            ("<think>a</think>\n<think>他在問天氣</think>晴天", "晴天"),
            ("<think>cut off", ""),
            ("no opener</think>\nSunny", "Sunny"),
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

    #[test]
    fn any_number_of_blocks_can_come_before_the_answer() {
        assert_eq!(without_thoughts(&("<think></think>".repeat(100_000) + "Sunny")), "Sunny");
    }
}
