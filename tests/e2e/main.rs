//! The real binary, with real SQLite, between the fakes.
#![cfg(test)]

mod access;
mod agent_loop;
mod cli;
mod commands;
mod config;
mod crashes;
mod delivery;
mod heartbeat;
mod hooks;
mod inspection;
mod models;
mod prompt;
mod real_model;
mod reload;
mod skills;
mod startup;
mod telegram;
mod workspace;
mod world;
