//! `yabby gateway`

use std::process::ExitCode;

use anyhow::bail;
use yabby_config::Home;
use yabby_gateway::Lifetime;

use crate::launch;
use crate::link::{self, Termination};
use crate::lock::{Presence, outwait_commands, presence};

pub(super) async fn run(home: &Home) -> anyhow::Result<ExitCode> {
    outwait_commands(home).await?;
    let mut termination = Termination::listen()?;
    let Some(mut running) = launch::start(home, Lifetime::Daemon).await? else {
        let process = match presence(home)? {
            Presence::Running(holder) => format!(" (process {})", holder.pid),
            _ => String::new(),
        };
        bail!(
            "a gateway is already running in {}{process}. Talk to it with `yabby chat`, stop it, \
             or set another YABBY_HOME",
            home.root().display()
        );
    };
    // A daemon has no use for a closed standard output, but no reason to die of one either.
    link::greet(&running).ok();
    let version = env!("CARGO_PKG_VERSION");
    tracing::info!("Yabby {version} is listening on http://127.0.0.1:{}", running.port);
    tokio::select! {
        ended = running.ended() => ended?,
        () = termination.requested(true) => link::stop(running).await?,
    }
    Ok(ExitCode::SUCCESS)
}
