//! The command line. Doc comments here are the help text.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;
use yabby_core::{Person, SessionKey};

use crate::commands::agents::Agents;
use crate::commands::audit::Audit;
use crate::commands::cron::{Cron, System};
use crate::commands::dashboard::Dashboard;
use crate::commands::doctor::Doctor;
use crate::commands::import::Import;
use crate::commands::memory::Memory;
use crate::commands::models::Models;
use crate::commands::onboard::Onboard;
use crate::commands::outbox::Outbox;
use crate::commands::people::People;
use crate::commands::service::{Logs, Service};
use crate::commands::usage::Usage;
use crate::commands::why::Why;
use crate::logging::LogFormat;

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
    Gateway {
        /// Or set YABBY_LOG_FORMAT
        #[arg(long, value_name = "FORMAT")]
        log_format: Option<LogFormat>,
    },
    /// Set up a model, a channel, its owner and the service
    Onboard(Box<Onboard>),
    /// Run the gateway under systemd
    #[command(subcommand)]
    Service(Service),
    /// Show the service's log
    Logs(Logs),
    /// Tell what became of a message or a job; by itself, list the latest
    Why(Why),
    /// See replies that have not arrived, and send them again or drop them
    #[command(subcommand)]
    Outbox(Outbox),
    /// Check everything, and say how to mend what is wrong (exits 1 on an error)
    Doctor(Doctor),
    /// Write the whole home to one file, even while the gateway runs
    Backup {
        /// A new file, or a folder for one; by default, here
        path: Option<PathBuf>,
    },
    /// Make the home from a backup
    Restore {
        file: PathBuf,
        /// Set aside what the home has now
        #[arg(long)]
        force: bool,
    },
    /// Apply the retention settings now, as the gateway does each day
    Prune,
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
    /// Print a link that signs one browser in to the control page (exits 3 if no gateway runs)
    Dashboard(Dashboard),
    /// List, add, bind and remove agents
    #[command(subcommand)]
    Agents(Agents),
    /// Read stored conversations
    #[command(subcommand)]
    Sessions(Sessions),
    /// Print the request that a session's next turn would send, without calling a model
    Prompt {
        /// Such as agent:main:telegram:direct:123; by default, the owner's
        #[arg(long, value_name = "KEY")]
        session: Option<SessionKey>,
        /// The next message, in place of a placeholder
        #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
        message: Option<String>,
        /// Print the request's body, exactly as it would be sent
        #[arg(long)]
        json: bool,
    },
    /// Show which tools a session has, and the rule that decided for each
    Tools {
        /// Such as agent:main:telegram:direct:123; by default, the owner's
        #[arg(long, value_name = "KEY")]
        session: Option<SessionKey>,
        /// Who is asking, such as telegram:123; in a room, by default the owner
        #[arg(long, value_name = "CHANNEL:ID")]
        sender: Option<Person>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Search, inspect, undo and consolidate an agent's memory
    Memory(Memory),
    /// Export or erase all that is held of a guest
    #[command(subcommand)]
    People(People),
    /// List the models, and try their keys
    #[command(subcommand)]
    Models(Models),
    /// Show what model calls have cost
    Usage(Usage),
    /// Show the record of tool calls and approvals
    Audit(Audit),
    /// List, check and install skills
    #[command(subcommand)]
    Skills(Skills),
    /// Read, change and check the config
    #[command(subcommand)]
    Config(Settings),
    /// Let people in by their codes, and out again
    #[command(subcommand)]
    Pairing(Pairing),
    /// Look at the chat platforms
    #[command(subcommand)]
    Channels(Channels),
    /// Show which agent and session a message would reach, and why
    Route(Route),
    /// Make and manage scheduled jobs
    Cron(Box<Cron>),
    /// Tell an agent of something, from a script
    #[command(subcommand)]
    System(System),
    /// Move in from OpenClaw
    #[command(subcommand)]
    Import(Import),
    /// Print a shell's completion script
    Completions { shell: Shell },
    /// Print the man page, or write one for each command
    Man {
        /// The folder to write them to
        folder: Option<PathBuf>,
    },
}

impl Command {
    /// Any other that root runs acts as the home's owner.
    pub(crate) fn needs_root(&self) -> bool {
        matches!(
            self,
            Self::Service(_)
                | Self::Logs(_)
                | Self::Backup { .. }
                | Self::Restore { .. }
                | Self::Import(_)
                | Self::Man { .. }
        )
    }
}

#[derive(Args)]
pub(crate) struct Route {
    /// telegram, slack or discord
    #[arg(long)]
    pub(crate) channel: String,
    /// The id of a user, for a direct chat, or of a room
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    pub(crate) peer: String,
    /// What the peer is, if its id or --guild does not tell
    #[arg(long)]
    pub(crate) kind: Option<Kind>,
    /// Which of the platform's accounts, if not "default"
    #[arg(long, value_name = "ID")]
    pub(crate) account: Option<String>,
    /// A thread or topic in the room
    #[arg(long, value_name = "ID")]
    pub(crate) thread: Option<String>,
    /// The Discord server
    #[arg(long, value_name = "ID", conflicts_with = "team")]
    pub(crate) guild: Option<String>,
    /// The Slack workspace
    #[arg(long, value_name = "ID")]
    pub(crate) team: Option<String>,
    /// A Discord role of the sender's; may be repeated
    #[arg(long, value_name = "ID")]
    pub(crate) role: Vec<String>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Kind {
    Direct,
    Group,
    Channel,
}

#[derive(Subcommand)]
pub(crate) enum Channels {
    /// Show when each account last received, and why one does not (exits 3 if no gateway runs)
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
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

#[derive(Clone, Subcommand)]
pub(crate) enum Pairing {
    /// List who is asking to be let in, and who has been
    List {
        /// Only this platform's
        channel: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Let in the person who was given this code
    Approve {
        /// Such as telegram
        channel: String,
        code: String,
        /// As the owner, and not as a guest
        #[arg(long)]
        owner: bool,
    },
    /// Take back what a code has given someone
    Revoke {
        /// Such as telegram
        channel: String,
        /// Their id, as `yabby pairing list` shows it
        id: String,
    },
}

#[derive(Subcommand)]
pub(crate) enum Skills {
    /// List the skills that an agent's folders hold
    List {
        /// Which agent, if not the default one
        #[arg(long, value_name = "ID")]
        agent: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Say why each skipped skill is skipped (exits 1 if one is broken)
    Check {
        /// Which agent, if not the default one
        #[arg(long, value_name = "ID")]
        agent: Option<String>,
    },
    /// Copy skills from a folder or a git repository, running nothing
    Install {
        #[arg(value_name = "PATH-OR-GIT-URL")]
        source: String,
        /// Into this agent's workspace, and not the home's folder for all agents
        #[arg(long, value_name = "ID")]
        agent: Option<String>,
        /// Replace a skill of the same name
        #[arg(long)]
        force: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum Settings {
    /// Print a key's value as it is written, with credentials masked
    Get {
        /// Such as agents.defaults.model or channels.telegram.allowFrom[0]
        key: String,
    },
    /// Change one key, and no other line
    Set {
        /// Such as agents.defaults.userTimezone
        key: String,
        /// JSON5, or plain text; null unsets the key
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Check the config, and list its warnings
    Validate,
    /// Print the config's JSON Schema
    Schema,
}
