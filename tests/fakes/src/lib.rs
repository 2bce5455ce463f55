//! Fakes of the services that Yabby talks to, on loopback.
//!
//! They are strict: each refuses what the real service refuses, and keeps a list of such
//! violations. They can also inject faults. Tests wait on their recorded state, never on sleeps.

mod model;
mod server;
mod telegram;
mod watched;

pub use model::{FakeModel, ModelRequest, Reply, Wire};
pub use telegram::{FakeTelegram, Fault, Sent, TelegramLog, telegram_text};
pub use watched::{Gate, PATIENCE};
