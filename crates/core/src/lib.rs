//! The vocabulary that every other crate shares, and the traits at Yabby's four seams:
//! [`Channel`], [`Provider`], [`Tool`] and [`Clock`]. Nothing here does I/O.

mod address;
mod audience;
mod backoff;
mod channel;
mod clock;
mod id;
mod message;
mod provider;
mod secret;
pub mod text;
mod tool;

pub use address::{Account, Address, ChatKind, Person};
pub use audience::{Audience, Requester, Role};
pub use backoff::Backoff;
pub use channel::{
    Channel, ChannelInfo, Inbound, Intake, NotStored, Pace, Parsed, Piece, RawEvent, Reception,
    SendError,
};
pub use clock::{Clock, SystemClock};
pub use id::{AgentId, InboxId, SessionKey};
pub use message::{Answer, Finish, Message, ToolCall, ToolResult, Usage};
pub use provider::{ModelError, ModelErrorKind, ModelRequest, Preview, PreviewSink, Provider};
pub use secret::{Secret, mask_secrets};
pub use tool::{Replay, Tool, ToolContext, ToolSpec};
