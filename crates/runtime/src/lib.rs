//! Runs turns: assembles the prompt, drives the model and its tools, and records each step. It
//! knows nothing of chat platforms, and only returns results.

mod agent;
mod driver;
mod generation;
mod history;
mod lanes;
mod prompt;
mod toolbox;
mod transcript;
mod turn;

pub use agent::{Agent, SessionFacts};
pub use lanes::Lanes;
pub use turn::{Controls, Ending, Failure, Origin, Report, Turn};
