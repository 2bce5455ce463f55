//! The real binary, with real SQLite, between the fakes.
#![cfg(test)]

mod access;
mod accounts;
mod agent_loop;
mod channel;
mod cli;
mod commands;
mod config;
mod conformance;
mod crashes;
mod cron;
mod delivery;
mod discord;
mod guests;
mod heartbeat;
mod hooks;
mod identity;
mod inspection;
mod languages;
mod models;
mod prompt;
mod queue;
mod quoting;
mod real_model;
mod reload;
mod routing;
mod skills;
mod slack;
mod startup;
mod telegram;
mod webhooks;
mod workspace;
mod world;
