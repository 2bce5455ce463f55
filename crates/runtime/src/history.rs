//! Turns stored entries into the messages of a valid request.

use std::collections::VecDeque;

use yabby_core::{Image, InboxId, Message, Source, ToolCall, ToolResult};
use yabby_store::Entry;

/// A whole album, within what providers take in one request.
const MAX_IMAGES: usize = 10;
const MAX_IMAGE_BYTES: usize = 20 * 1024 * 1024;

const UNFINISHED: &str =
    "The turn ended before this call had a result. It may or may not have run.";

pub(crate) struct History {
    pub(crate) messages: Vec<Message>,
    /// Where the present prompt generation begins.
    pub(crate) signed_from: usize,
    /// Where the running turn begins.
    pub(crate) turn_from: usize,
}

impl History {
    /// Leaves out the notes of earlier generations, and gives a result to each call of an earlier
    /// turn that was stopped, timed out or parked without one. `entries` end with those of `turn`.
    pub(crate) fn new(entries: Vec<Entry>, turn: InboxId, generation: u32) -> Self {
        let mut history = Self { messages: Vec::new(), signed_from: 0, turn_from: 0 };
        let mut unanswered: VecDeque<ToolCall> = VecDeque::new();
        for entry in entries {
            if !matches!(entry.message, Message::Tool(_)) {
                let result =
                    |call| Message::Tool(ToolResult::of(&call, Err(UNFINISHED.to_owned())));
                history.messages.extend(unanswered.drain(..).map(result));
            }
            match &entry.message {
                Message::Note { .. } if entry.generation != generation => continue,
                Message::Assistant(answer) => unanswered.extend(answer.calls.iter().cloned()),
                Message::Tool(_) => drop(unanswered.pop_front()),
                _ => {}
            }
            history.messages.push(entry.message);
            if entry.generation != generation {
                history.signed_from = history.messages.len();
            }
            if entry.turn != turn {
                history.turn_from = history.messages.len();
            }
        }
        history
    }

    /// The latest images that the model has not refused. The others are hidden.
    pub(crate) fn images_to_show(&mut self) -> Vec<&mut Image> {
        let (mut shown, mut bytes, mut is_full) = (Vec::new(), 0, false);
        // Signatures cover what was shown, and so hold only from where that last changed.
        let mut last_change = 0;
        for (index, message) in self.messages.iter_mut().enumerate().rev() {
            match message {
                Message::Context { source: Source::Unseen, .. } => {
                    (is_full, last_change) = (true, last_change.max(index));
                }
                Message::User { images, .. } => {
                    for image in images.iter_mut().rev() {
                        (bytes, last_change) = (bytes + image.size, last_change.max(index));
                        is_full |= shown.len() == MAX_IMAGES || bytes > MAX_IMAGE_BYTES;
                        if is_full { image.bytes = None } else { shown.push(image) }
                    }
                }
                _ => {}
            }
        }
        if is_full {
            self.signed_from = self.signed_from.max(last_change);
        }
        shown
    }

    /// Returns whether any was being shown.
    pub(crate) fn hide_images(&mut self) -> bool {
        let hidden =
            self.images_to_show().into_iter().filter_map(|image| image.bytes.take()).count();
        if hidden > 0 {
            self.signed_from = self.messages.len();
        }
        hidden > 0
    }
}
