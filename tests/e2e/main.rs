//! The real binary, with real SQLite, between the fakes.
#![cfg(test)]

mod access;
mod agent_loop;
mod cli;
mod commands;
mod crashes;
mod delivery;
mod heartbeat;
mod models;
mod prompt;
mod real_model;
mod startup;
mod telegram;
mod world;
