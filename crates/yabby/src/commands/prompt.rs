//! `yabby prompt`

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{anyhow, ensure};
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
            let (config, wiring) =
                (Arc::new(reload::config_in_use(home)?), Wiring::new(home, None)?);
            let has_workspace = config.agents.iter().any(|agent| agent.workspace.exists());
            ensure!(has_workspace, "there is no workspace yet; start `yabby` once to make one");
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
