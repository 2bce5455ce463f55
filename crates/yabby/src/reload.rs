//! Loads the config, at the start and whenever it changes. A bad edit never takes a gateway down:
//! it goes on with the last config that worked.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use tokio::task::spawn_blocking;
use yabby_config::{Config, ConfigError, Environment, Home, Watcher};
use yabby_core::Secret;
use yabby_gateway::{Reloader, Setup};

use crate::setup::Furnished;
use crate::wiring::Wiring;
use crate::{backup, link, setup, supervisor};

/// A bad config may be mended by a file that is not being watched, or does not exist yet.
const RETRY_BAD_CONFIG: Duration = Duration::from_secs(2);

/// Marks an error that only an edit can mend, as every [`ConfigError`] is.
#[derive(Debug, thiserror::Error)]
#[error("the config cannot be used")]
pub(crate) struct BadConfig;

pub(crate) fn load_config(home: &Home) -> Result<Config, ConfigError> {
    yabby_config::load(home, &Environment::load(home)?)
}

/// The config to start on, and what is wrong with the one on disk if that is not it.
pub(crate) fn config_to_start_on(home: &Home) -> anyhow::Result<(Config, Option<String>)> {
    let environment = Environment::load(home)?;
    let has_run = home.last_good_file().exists() && home.config_file().exists();
    match if has_run { load_edited(home) } else { Ok(load_config(home)?) } {
        Ok(config) => Ok((config, None)),
        Err(error) => match yabby_config::load_last_good(home, &environment) {
            Some(config) => Ok((config, Some(error.to_string()))),
            None if error.is::<ConfigError>() => Err(error),
            None => Err(error.context(BadConfig)),
        },
    }
}

/// The config that a gateway would run on, for a command that only looks.
pub(crate) fn config_in_use(home: &Home) -> anyhow::Result<Config> {
    let (config, problem) = config_to_start_on(home)?;
    problem.inspect(|why| tracing::warn!("using the last config that worked: {why}"));
    Ok(config)
}

/// A file that is gone or empty is far more often a save that failed than a wish for the defaults.
fn load_edited(home: &Home) -> anyhow::Result<Config> {
    let file = home.config_file();
    let has_text = std::fs::read(&file).is_ok_and(|bytes| !bytes.trim_ascii().is_empty());
    ensure!(has_text, "{} is empty or gone; write {{}} in it for the defaults", file.display());
    Ok(load_config(home)?)
}

pub(crate) fn keep_as_last_good(config: &Config) {
    if let Err(error) =
        yabby_config::save_last_good(config).and_then(|()| backup::note_outside_paths(config))
    {
        tracing::warn!("cannot write {}: {error}", config.home.last_good_file().display());
    }
}

pub(crate) struct Reloading {
    pub(crate) config: Arc<Config>,
    pub(crate) watcher: Watcher,
    pub(crate) wiring: Wiring,
    pub(crate) reloader: Reloader,
    /// The key that commands find in the lock file.
    pub(crate) key: Secret,
    pub(crate) is_daemon: bool,
}

impl Reloading {
    /// Returns only if the gateway's database fails.
    pub(crate) async fn run(mut self, mut is_bad: bool) -> anyhow::Result<()> {
        loop {
            let watches = self.is_daemon && self.config.gateway.reloads;
            self.watcher.add(&self.config.sources);
            let (was_bad, mut is_asked) = (is_bad, false);
            tokio::select! {
                () = self.watcher.changed(), if watches => {}
                () = tokio::time::sleep(RETRY_BAD_CONFIG), if watches && is_bad => {}
                () = self.wiring.services.current.reload_wanted() => is_asked = true,
            }
            if is_asked {
                supervisor::reloading();
            }
            let loaded = self.load().await;
            is_bad = loaded.is_err();
            match loaded {
                Ok((config, setup)) => self.apply(config, setup).await?,
                Err(error) => self.reloader.reject(&format!("{error:#}")).await?,
            }
            if is_asked || is_bad != was_bad {
                supervisor::ready(if is_bad {
                    "Running on the last config that worked"
                } else {
                    "Running"
                });
            }
        }
    }

    async fn load(&self) -> anyhow::Result<(Arc<Config>, Setup)> {
        let home = self.config.home.clone();
        // With many agents this takes long enough to hold up every chat.
        let read = spawn_blocking(move || {
            let config = load_edited(&home)?;
            let Furnished { token, wrote_workspace, .. } = setup::furnish(&config)?;
            anyhow::Ok((
                Arc::new(if wrote_workspace { load_edited(&home)? } else { config }),
                token,
            ))
        });
        let (config, token) = read.await??;
        let setup = self.wiring.setup(&config, vec![token, self.key.clone()])?;
        Ok((config, setup))
    }

    async fn apply(&mut self, config: Arc<Config>, setup: Setup) -> anyhow::Result<()> {
        let is_new = |warning: &&_| !self.config.warnings.contains(warning);
        config.warnings.iter().filter(is_new).for_each(|warning| tracing::warn!("{warning}"));
        keep_as_last_good(&config);
        if let Some(code) = self.reloader.apply(setup).await? {
            link::offer_code(&code).ok();
        }
        if (config.gateway.address, config.gateway.port)
            != (self.config.gateway.address, self.config.gateway.port)
        {
            let text =
                "The config is reloaded, but a new gateway.port or gateway.bind needs a restart.";
            self.reloader.tell_owner(text).await?;
        }
        self.wiring.services.current.set(config.clone());
        tracing::info!("reloaded the config");
        self.config = config;
        Ok(())
    }
}
