//! The chat commands.

use yabby_config::Reset;

use crate::code;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Command {
    Reset(Reset),
    Stop,
    Status,
    Help,
    Context {
        detail: bool,
    },
    /// With no name, it lists the skills.
    Skill(String),
    Approve {
        code: String,
        granted: bool,
    },
    /// A command with the wrong words after it, and how to use it.
    Misused(&'static str),
}

impl Command {
    /// Any other text that starts with a slash, such as a path, is for the agent.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        // Chinese keyboards type a full-width slash.
        let tail = text.trim().strip_prefix(['/', '／']).filter(|t| !t.starts_with(' '))?;
        let words: Vec<String> = tail.split_whitespace().take(4).map(str::to_lowercase).collect();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let (name, rest) = words.split_first()?;
        Some(match (name.split('@').next()?, rest) {
            ("new", []) => Self::Reset(Reset::New),
            ("reset", []) => Self::Reset(Reset::Reset),
            // The rest would be lost with the conversation that it ends.
            ("new" | "reset", _) => {
                Self::Misused("Nothing was changed. Send /new by itself, and then your message.")
            }
            ("stop", _) => Self::Stop,
            ("status", _) => Self::Status,
            ("help" | "start", _) => Self::Help,
            ("context", [] | ["list"]) => Self::Context { detail: false },
            ("context", ["detail"]) => Self::Context { detail: true },
            ("context", _) => Self::Misused("Send /context list or /context detail."),
            ("skill", _) => Self::Skill(rest.first().copied().unwrap_or_default().to_owned()),
            ("approve", [code, word @ ("once" | "deny")]) => {
                Self::Approve { code: code::as_typed(code), granted: *word == "once" }
            }
            ("approve", _) => Self::Misused("Send /approve CODE once or /approve CODE deny."),
            _ => return None,
        })
    }
}
