//! The path from an inbox row to a delivered reply.
//!
//! `reception` stores what channels receive. `dispatch` reads the open rows, has `admission` and
//! `routing` place each, and runs it in its session's lane. `delivery` sends what that put in the
//! outbox. `daemon` starts and stops them all.

mod admission;
pub mod api;
mod channels;
mod command;
mod daemon;
mod delivery;
mod dispatch;
mod heartbeat;
mod http;
mod notice;
mod persist;
mod reception;
mod reply;
mod routing;
mod status;
mod terminal;

pub use daemon::{Gateway, GatewayError, Lifetime, Parts, Signals};
pub use notice::HOW_TO_ADD_A_MODEL;
pub use status::stopped_status;
