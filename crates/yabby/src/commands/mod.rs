//! One module per command.

mod agent;
mod chat;
mod config;
mod editor;
mod gateway;
mod prompt;
mod sessions;
mod skills;
mod status;

use std::process::ExitCode;

use yabby_config::Home;
use yabby_core::Person;
use yabby_gateway::Lifetime;
use yabby_gateway::api::Look;

use crate::cli::{Command, Pairing, Sessions};
use crate::{link, screen};

pub(crate) async fn run(command: Command, home: &Home) -> anyhow::Result<ExitCode> {
    match command {
        Command::Gateway => gateway::run(home).await,
        Command::Chat { agent } => chat::run(home, agent.as_deref()).await,
        Command::Agent { message, agent, json } => {
            agent::run(home, agent.as_deref(), &message, json).await
        }
        Command::Status { json } => status::run(home, json).await,
        Command::Sessions(Sessions::List { agent, all, json }) => {
            sessions::list(home, agent.as_deref(), all, json).await
        }
        Command::Sessions(Sessions::Show { session, json }) => {
            sessions::show(home, &session, json).await
        }
        Command::Prompt { session, message, json } => {
            prompt::run(home, Look { session, message }, json).await
        }
        Command::Skills(command) => skills::run(home, command),
        Command::Config(command) => config::run(home, command),
        Command::Pairing(Pairing::Revoke { channel, id }) => {
            revoke(home, &Person::new(&channel.to_lowercase(), &id)).await
        }
    }
}

async fn revoke(home: &Home, person: &Person) -> anyhow::Result<ExitCode> {
    link::with_gateway(home, Lifetime::OneCommand, async |client, _| {
        client.unpair(person).await?;
        screen::line(&format!("{person} is no longer the owner."))?;
        if let Some(code) = client.status().await?.owner_code {
            screen::line(&format!("The new one-time code is {code}"))?;
        }
        Ok(ExitCode::SUCCESS)
    })
    .await
}
