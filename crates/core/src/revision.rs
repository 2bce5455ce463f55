//! Changes to what a model is sent of a conversation. Each is one more entry in the transcript, and
//! leaves the entries that it speaks of as they are. These types are stored as JSON.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::InboxId;

/// An entry's place in a transcript.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spot {
    pub turn: InboxId,
    /// From 0, within the turn.
    pub step: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum Revision {
    /// Stands for all up to and with `through`, and for any earlier summary.
    Summary {
        through: Spot,
        text: String,
        /// The parts of AGENTS.md that are put before the model again.
        recalled: String,
    },
    /// Each keeps this many characters, from its start and its end.
    Shortened {
        entries: Vec<Spot>,
        chars: usize,
    },
    Withheld(Part),
}

/// Something in a conversation that a provider may refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "part", rename_all = "snake_case")]
pub enum Part {
    Message(Spot),
    Images(Spot),
    /// That of every answer so far, with its signatures.
    Reasoning,
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Summary { text, .. } => {
                write!(f, "Older messages are now sent as this summary:\n{text}")
            }
            Self::Shortened { entries, chars } => {
                write!(f, "{} long messages are now sent cut to {chars} characters.", entries.len())
            }
            Self::Withheld(Part::Message(_)) => f.write_str("A message is no longer sent."),
            Self::Withheld(Part::Images(_)) => {
                f.write_str("A message's images are no longer sent.")
            }
            Self::Withheld(Part::Reasoning) => f.write_str("Earlier reasoning is no longer sent."),
        }
    }
}
