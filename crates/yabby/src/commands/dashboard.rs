//! `yabby dashboard`

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::Args;
use serde_json::json;
use yabby_config::Home;
use yabby_gateway::{Lifetime, SignInLink, SignIns};

use crate::client::Client;
use crate::lock::{Presence, presence};
use crate::{link, screen};

const NOT_RUNNING: u8 = 3;

#[derive(Args)]
pub(crate) struct Dashboard {
    /// Sign every browser out instead, and void the links that are unused
    #[arg(long, conflicts_with = "json")]
    sign_out: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn run(
    home: &Home,
    Dashboard { sign_out, json }: Dashboard,
) -> anyhow::Result<ExitCode> {
    if sign_out {
        return link::with_gateway(home, Lifetime::OneCommand, async |client, _| {
            client.sign_out().await?;
            screen::line("Every browser is signed out.")?;
            Ok(ExitCode::SUCCESS)
        })
        .await;
    }
    // A gateway that runs for one command would be gone before the link was opened.
    let (client, port) = match (Client::find(home).await?, presence(home)?) {
        (Some(client), Presence::Running(holder)) if holder.is_daemon => (client, holder.port),
        _ => {
            eprintln!(
                "yabby: no gateway is running to serve the page; start `yabby`, and run this beside it"
            );
            return Ok(NOT_RUNNING.into());
        }
    };
    let link = client.sign_in_link().await?;
    match json {
        true => {
            screen::json(&json!({ "links": link.addresses(port), "expiresAt": link.expires_at }))?
        }
        false => offer(&link, port)?,
    }
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn offer(link: &SignInLink, port: u16) -> std::io::Result<()> {
    let minutes = SignIns::LINK_LIFETIME.as_mins();
    screen::line(&format!(
        "Open the control page with this link. It works once, within {minutes} minutes:"
    ))?;
    link.addresses(port).iter().try_for_each(|address| screen::line(&format!("  {address}")))?;
    if std::env::var_os("SSH_CONNECTION").is_some() {
        screen::line(&format!(
            "From your own computer, first run: ssh -N -L {port}:127.0.0.1:{port} <this server>"
        ))?;
    }
    Ok(())
}

/// The first run's link. Under systemd, standard output is a log, where no link belongs.
pub(crate) fn offer_at_first_run(link: &SignInLink, port: u16) -> std::io::Result<()> {
    if std::env::var_os("JOURNAL_STREAM").is_none() || std::io::stdout().is_terminal() {
        offer(link, port)?;
    }
    screen::line("`yabby dashboard` prints a link to the control page at any time.\n")
}
