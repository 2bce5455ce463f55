//! Makes what a new home lacks, and leaves alone whatever it has.

use std::fs::{self, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Context;
use yabby_config::workspace::{self, create};
use yabby_config::{Config, GATEWAY_TOKEN_VARIABLE, Home};
use yabby_core::{Secret, text};

const STARTER_CONFIG: &str = include_str!("../../../config/starter.json");
const STARTER_ENV: &str = include_str!("../../../config/starter.env");

/// A folder that was made by hand is closed to others too, unless it seems to have another use.
pub(crate) fn create_home(home: &Home) -> anyhow::Result<()> {
    let root = home.root();
    fs::create_dir_all(root).with_context(|| format!("cannot create {}", root.display()))?;
    let is_ours = home.config_file().exists() || fs::read_dir(root)?.next().is_none();
    if is_ours && fs::metadata(root)?.permissions().mode() & 0o1000 == 0 {
        // This fails on a folder that someone else owns; the files in it are private regardless.
        fs::set_permissions(root, Permissions::from_mode(0o700)).ok();
    }
    Ok(())
}

pub(crate) struct Furnished {
    pub(crate) token: Secret,
    pub(crate) is_first_run: bool,
    /// The config or `.env` was made or added to.
    pub(crate) wrote_settings: bool,
    /// An agent has got its IDENTITY.md since the config was loaded, which reads it.
    pub(crate) wrote_workspace: bool,
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Returns false if there was one already.
pub(crate) fn create_config(home: &Home) -> anyhow::Result<bool> {
    let file = home.config_file();
    create(&file, STARTER_CONFIG).with_context(|| cannot_write(&file))
}

/// The caller holds the home's lock.
pub(crate) fn furnish(config: &Config) -> anyhow::Result<Furnished> {
    let env_file = config.home.env_file();
    let made_config = create_config(&config.home)?;
    let made_env = create(&env_file, STARTER_ENV).with_context(|| cannot_write(&env_file))?;
    let token = match &config.gateway.token {
        Some(token) => token.clone(),
        None => add_token(&env_file).with_context(|| cannot_write(&env_file))?,
    };
    let mut wrote_workspace = false;
    for agent in &config.agents {
        wrote_workspace |= workspace::furnish(&config.home, agent)
            .with_context(|| cannot_write(&agent.workspace))?;
    }
    let wrote_settings = made_config || made_env || config.gateway.token.is_none();
    Ok(Furnished {
        token,
        is_first_run: !config.home.gateway_database().exists(),
        wrote_settings,
        wrote_workspace,
    })
}

pub(crate) fn random_token() -> io::Result<Secret> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(Secret::new(&String::from_iter(bytes.map(|byte| format!("{byte:02x}")))))
}

fn add_token(env_file: &Path) -> io::Result<Secret> {
    let token = random_token()?;

    // A line of UTF-8 at the end of a file in another encoding would be garbage.
    let saved = fs::read(env_file)?;
    if saved.contains(&0) || str::from_utf8(&saved).is_err() {
        let as_utf8 = text::decode(&saved).map_err(io::Error::other)?;
        fs::write(env_file, as_utf8)?;
    }
    let lines = format!("\n# Opens the HTTP API.\n{GATEWAY_TOKEN_VARIABLE}={}\n", token.expose());
    OpenOptions::new().append(true).open(env_file)?.write_all(lines.as_bytes())?;
    Ok(token)
}
