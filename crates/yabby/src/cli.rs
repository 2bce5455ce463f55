//! The command line. Doc comments here are the help text.

use clap::{Parser, Subcommand};

/// Keeps Markdown-defined agents reachable in chat.
///
/// By itself, `yabby` opens a chat, starting the gateway if none is running. Without a terminal it
/// runs as `yabby gateway`. Everything is kept in $YABBY_HOME, by default ~/.yabby.
#[derive(Parser)]
#[command(name = "yabby", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run the gateway in the foreground
    Gateway,
    /// Chat with an agent in this terminal
    Chat {
        /// Which agent, if not the default one
        #[arg(long, value_name = "ID")]
        agent: Option<String>,
    },
    /// Send an agent one message and print its answer
    Agent {
        /// What to say
        #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
        message: String,
        /// Which agent, if not the default one
        #[arg(long, value_name = "ID")]
        agent: Option<String>,
        /// Print the outcome, reply, session and usage as JSON
        #[arg(long)]
        json: bool,
    },
    /// Show channels, agents, heartbeats and queues (exits 3 if no gateway runs)
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Read stored conversations
    #[command(subcommand)]
    Sessions(Sessions),
    /// Undo what the owner code did
    #[command(subcommand)]
    Pairing(Pairing),
}

#[derive(Subcommand)]
pub(crate) enum Sessions {
    /// List conversations, latest first
    List {
        /// Only this agent's
        #[arg(long, value_name = "ID")]
        agent: Option<String>,
        /// Include those that /new has ended
        #[arg(long)]
        all: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a transcript
    Show {
        /// A session key such as agent:main:main, or an id from `sessions list --all`
        session: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum Pairing {
    /// Take ownership back from someone who sent the code
    Revoke {
        /// Such as telegram
        channel: String,
        /// Their id, as `yabby status` shows it
        id: String,
    },
}
