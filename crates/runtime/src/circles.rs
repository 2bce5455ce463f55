//! Notices a turn that keeps making calls which it has made before, with the same results.

use std::collections::HashSet;

use yabby_core::Message;

/// Waiting on a command in the background is meant to repeat.
const POLLING: &str = "process";

/// How many of the latest steps have brought nothing new, and the tool that the last of them called.
pub(crate) fn idle_steps(own: &[Message]) -> (usize, &str) {
    let (mut seen, mut idle, mut tool) = (HashSet::new(), 0, "");
    for (at, message) in own.iter().enumerate() {
        let Message::Assistant(answer) = message else { continue };
        let results = own[at + 1..].iter().map_while(|message| match message {
            Message::Tool(result) => Some(&result.content),
            _ => None,
        });
        let mut is_new = false;
        for (call, result) in answer.calls.iter().zip(results) {
            is_new |= seen.insert((&call.name, &call.arguments, result)) || call.name == POLLING;
            tool = &call.name;
        }
        idle = if is_new { 0 } else { idle + 1 };
    }
    (idle, tool)
}
