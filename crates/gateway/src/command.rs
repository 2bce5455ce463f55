//! The chat commands, which Yabby answers itself.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Command {
    New,
    /// `/new` with more text, which would be lost with the conversation that it ends.
    NewWithText,
    Stop,
    Status,
    Help,
}

impl Command {
    /// Any other text that starts with a slash, such as a path, is for the agent.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        // Chinese keyboards type a full-width slash.
        let mut words = text.trim().strip_prefix(['/', '／'])?.split(char::is_whitespace);
        let name = words.next()?.split('@').next()?.to_lowercase();
        match name.as_str() {
            "new" | "reset" if words.next().is_some() => Some(Self::NewWithText),
            "new" | "reset" => Some(Self::New),
            "stop" => Some(Self::Stop),
            "status" => Some(Self::Status),
            "help" | "start" => Some(Self::Help),
            _ => None,
        }
    }
}
