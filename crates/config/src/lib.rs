//! Turns `yabby.json` and the environment into a [`Config`], or into problems that each name their
//! file, line and key. Loading writes nothing.
//!
//! The stages: `document` parses and follows `$include`, `keys` judges unknown keys, `variables`
//! fills in `${VAR}`, `file` gives the rest a type, and `resolve` applies defaults and checks it.

mod config;
mod document;
mod environment;
mod file;
mod home;
mod keys;
mod problem;
mod resolve;
mod scalar;
mod variables;

pub use config::{
    Agent, Binding, Config, Gateway, Heartbeat, Model, ModelId, Routing, Telegram, ToolRule,
};
pub use environment::{Environment, GATEWAY_TOKEN_VARIABLE};
pub use file::{Api, DmPolicy, DmScope};
pub use home::Home;
pub use problem::{ConfigError, Problem};

use document::Node;
use problem::Report;

/// Loads the home's config. A home without one gets the defaults.
pub fn load(home: &Home, environment: &Environment) -> Result<Config, ConfigError> {
    let schema = json_schema();
    let mut root = Node::load(&home.config_file())?;
    let mut report = Report::new(root.clone());
    keys::check(&mut root, &schema, &mut report);
    let unset = variables::substitute(&mut root, environment);
    variables::report_unset(&unset, &root, &mut report);
    report.stop_on_errors()?;

    let file = file::read(root, &schema, &report)?;
    resolve::config(&file, home, environment, report)
}

/// The JSON Schema of `yabby.json`.
pub fn json_schema() -> serde_json::Value {
    schemars::schema_for!(file::File).into()
}
