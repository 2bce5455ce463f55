//! Runs turns: assembles the prompt, drives the model and its tools, and records each step. It
//! knows nothing of chat platforms, and only returns results.

mod agent;
mod alerts;
mod birth;
mod consent;
mod creation;
mod databases;
mod delegation;
mod driver;
mod gate;
mod generation;
mod history;
mod hooks;
mod inspect;
mod lanes;
mod plan;
mod policy;
pub mod process;
mod prompt;
mod sessions;
pub mod skills;
mod toolbox;
mod transcript;
mod turn;

pub use agent::{Agent, Runtime, Services};
pub use alerts::Alerts;
pub use databases::Databases;
pub use delegation::describe_ending;
pub use hooks::Hooks;
pub use inspect::{Outlook, SessionFacts};
pub use lanes::Lanes;
pub use prompt::{Item, Presence};
pub use toolbox::ToolVerdict;
pub use turn::{
    Approvals, Attached, Chat, Child, Controls, Deed, Ending, Failure, Grant, Origin, Report,
    Stage, Turn,
};
