//! Model clients. `client` makes the calls and retries them, each wire turns a request into JSON
//! and a stream into an answer, and `classify` decides what a failure means.

mod anthropic;
mod classify;
mod client;
mod discover;
mod openai;
mod sse;
mod wire;

pub use client::ModelClient;
