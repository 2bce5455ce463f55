//! Turns stored entries into the messages of a valid request.

use std::collections::VecDeque;

use yabby_core::{InboxId, Message, ToolCall, ToolResult};
use yabby_store::Entry;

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
}
