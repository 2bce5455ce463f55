//! Model clients. `client` makes the calls with the key that `keys` chooses, each wire turns a request
//! into JSON and a stream into an answer, and `classify` decides what a failure means.

mod anthropic;
mod classify;
mod client;
mod discover;
#[cfg(feature = "fuzz")]
#[doc(hidden)]
pub mod fuzz;
mod keys;
mod ollama;
mod openai;
mod responses;
mod sse;
mod think;
mod wire;

pub use client::Connector;
