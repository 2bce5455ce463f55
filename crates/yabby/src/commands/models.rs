//! `yabby models`

use std::process::ExitCode;

use clap::Subcommand;
use yabby_config::Home;
use yabby_gateway::{HOW_TO_ADD_A_MODEL, Lifetime, ModelSummary};
use yabby_runtime::Trial;

use crate::{link, reload, screen};

#[derive(Subcommand)]
pub(crate) enum Models {
    /// List the models that the config names, with their windows and prices
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Make one small call with each key of each model (exits 1 if one fails)
    Test {
        /// Only these, each as provider/model or an alias
        names: Vec<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

pub(super) async fn run(home: &Home, command: Models) -> anyhow::Result<ExitCode> {
    match command {
        Models::List { json } => {
            list(&yabby_gateway::list_models(&reload::config_in_use(home)?), json)
        }
        Models::Test { names, json } => {
            link::with_gateway(home, Lifetime::OneCommand, async |client, _| {
                show(&screen::busy("calling the models", client.try_models(&names)).await?, json)
            })
            .await
        }
    }
}

fn list(models: &[ModelSummary], json: bool) -> anyhow::Result<ExitCode> {
    let headings = ["MODEL", "ALIAS", "API", "WINDOW", "PER MILLION TOKENS", "KEYS", "USED BY"];
    let row = |model: &ModelSummary| {
        let ModelSummary { name, aliases, api, context_window, keys, used_by, .. } = model;
        vec![
            name.clone(),
            aliases.join(", "),
            api.to_string(),
            context_window.to_string(),
            model.price_text(),
            keys.to_string(),
            used_by.join(", "),
        ]
    };
    match json {
        true => screen::json(&models)?,
        false if models.is_empty() => screen::line(HOW_TO_ADD_A_MODEL)?,
        false => screen::table(&Vec::from_iter(
            [headings.map(String::from).into()].into_iter().chain(models.iter().map(row)),
        ))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn show(trials: &[Trial], json: bool) -> anyhow::Result<ExitCode> {
    let row = |Trial { model, key, milliseconds, error }: &Trial| {
        let outcome = error.as_ref().map_or(format!("answered in {milliseconds} ms"), |why| {
            format!("FAILED: {}", why.replace('\n', " "))
        });
        vec![model.clone(), key.clone(), outcome]
    };
    match json {
        true => screen::json(&trials)?,
        false => screen::table(&Vec::from_iter(trials.iter().map(row)))?,
    }
    Ok(if trials.iter().all(|trial| trial.error.is_none()) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
