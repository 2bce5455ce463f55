//! `yabby prompt`

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::anyhow;
use yabby_config::Home;
use yabby_gateway::api::Look;

use crate::client::Client;
use crate::wiring::Wiring;
use crate::{reload, screen};

/// It starts no gateway, which might resume a turn and so call a model.
pub(super) async fn run(home: &Home, look: Look, json: bool) -> anyhow::Result<ExitCode> {
    let outlook = match Client::find(home).await? {
        Some(client) => client.outlook(&look).await?,
        None => {
            let (config, problem) = reload::config_to_start_on(home)?;
            problem.inspect(|why| tracing::warn!("using the last config that worked: {why}"));
            let (config, wiring) = (Arc::new(config), Wiring::new(home, None)?);
            let (runtime, clock) = (wiring.runtime(&config), &*wiring.services.clock);
            let outlook = yabby_gateway::stopped_outlook(&config, &runtime, clock, look).await;
            outlook.map_err(|why| anyhow!(why))?
        }
    };
    match json {
        true => screen::json(&outlook.body.map_err(|why| anyhow!(why))?)?,
        false => screen::line(&outlook.text)?,
    }
    Ok(ExitCode::SUCCESS)
}
