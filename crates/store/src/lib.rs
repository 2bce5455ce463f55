//! All of Yabby's SQL. Each database has one thread, which groups commits; a call that has
//! returned is on disk. No transaction spans two databases.

mod agent;
mod column;
mod database;
mod error;
mod gateway;
mod migrate;

pub use agent::{
    AgentStore, Context, Entry, Generation, Layer, NewChild, NewTurn, Prefix, Section, Session,
    SessionSummary,
};
pub use error::StoreError;
pub use gateway::{
    Alert, Approval, AuditEntry, Backlog, BeatEnd, BeatMemory, Closing, Content, Decided, Decision,
    Delivery, Firing, GatewayStore, InboxRow, JobAlert, JobFilter, Letter, Missed, Notice,
    OutboxRow, Outcome, Outgoing, Pairing, PairingRequest, Pause, Run, Setback, Spawn, StoredJob,
    SubAgent, SubAgentEnding, SubAgentTurn, Timing, Verdict, Wake,
};
