//! Wires a gateway together and starts it in this process.

use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use yabby_config::{Config, ConfigError, Environment, Home};
use yabby_core::{Clock, Provider, SystemClock};
use yabby_gateway::{Gateway, GatewayError, Lifetime, Parts, Signals};
use yabby_providers::ModelClient;
use yabby_runtime::Agent;
use yabby_store::GatewayStore;

use crate::lock::{Holder, Lock};
use crate::setup;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than servers and routers keep an idle connection, so that a dead one is rarely reused.
const IDLE_CONNECTION: Duration = Duration::from_secs(30);
const MAX_IDLE_CONNECTIONS: usize = 32;

pub(crate) struct Running {
    pub(crate) config: Arc<Config>,
    pub(crate) port: u16,
    pub(crate) is_first_run: bool,
    pub(crate) owner_code: Option<String>,
    pub(crate) signals: Signals,
    task: JoinSet<Result<(), GatewayError>>,
    _lock: Lock,
}

impl Running {
    /// Resolves when the gateway has ended, and at once after that.
    pub(crate) async fn ended(&mut self) -> anyhow::Result<()> {
        Ok(self.task.join_next().await.transpose()?.transpose().map(drop)?)
    }
}

pub(crate) fn load_config(home: &Home) -> Result<Config, ConfigError> {
    yabby_config::load(home, &Environment::load(home)?)
}

/// `None` if a gateway already runs in this home. A wrong config fails before anything is written.
pub(crate) async fn start(home: &Home, lifetime: Lifetime) -> anyhow::Result<Option<Running>> {
    let config = Arc::new(load_config(home)?);
    setup::create_home(home)?;
    let Some(lock) = Lock::take(home).await? else { return Ok(None) };
    config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let (token, is_first_run) = setup::furnish(&config)?;
    let listener = listen(home, if lifetime == Lifetime::Daemon { config.gateway.port } else { 0 });
    let listener = listener.await?;

    let (http, key) = (http_client()?, setup::random_token()?);
    let clock: Arc<dyn Clock> = Arc::new(SystemClock);
    let gateway = Gateway::open(Parts {
        store: GatewayStore::open(&home.gateway_database())?,
        agents: agents(&config, &http, &clock),
        channels: yabby_channels::configured(&config, &http),
        tokens: vec![token, key.clone()],
        config: config.clone(),
        clock,
        lifetime,
    });
    let gateway = gateway.await?;

    let port = listener.local_addr()?.port();
    lock.announce(&Holder { pid: std::process::id(), port, key: key.expose().to_owned() })?;
    let (owner_code, signals, mut task) =
        (gateway.owner_code(), Signals::default(), JoinSet::new());
    task.spawn(gateway.run(listener, signals.clone()));
    Ok(Some(Running { config, port, is_first_run, owner_code, signals, task, _lock: lock }))
}

async fn listen(home: &Home, port: u16) -> anyhow::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
        let problem = match error.kind() {
            ErrorKind::AddrInUse => format!("port {port} is in use. Stop the program that has it"),
            _ => format!("cannot listen on port {port} ({error}). Allow that"),
        };
        anyhow!("{problem}, or set another gateway.port in {}", home.config_file().display())
    })
}

fn agents(config: &Arc<Config>, http: &reqwest::Client, clock: &Arc<dyn Clock>) -> Vec<Agent> {
    let tools = yabby_tools::built_in();
    let agent = |settings: &yabby_config::Agent| {
        let client = |model| Arc::new(ModelClient::new(model, http.clone())) as Arc<dyn Provider>;
        let provider = settings.model.clone().map(client);
        Agent::new(config.clone(), settings.clone(), provider, &tools, clock.clone())
    };
    config.agents.iter().map(agent).collect()
}

/// One client for every platform and model. It obeys `HTTPS_PROXY` and `NO_PROXY`.
fn http_client() -> anyhow::Result<reqwest::Client> {
    // Reading certificates from disk costs start-up time, so it is done only when asked for.
    let has_own_roots =
        ["SSL_CERT_FILE", "SSL_CERT_DIR"].iter().any(|v| std::env::var_os(v).is_some());
    reqwest::Client::builder()
        .user_agent(concat!("yabby/", env!("CARGO_PKG_VERSION")))
        .tls_built_in_native_certs(has_own_roots)
        // A redirect would carry keys to a host that the config does not name.
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_CONNECTION)
        .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS)
        .build()
        .context("cannot set up HTTP")
}
