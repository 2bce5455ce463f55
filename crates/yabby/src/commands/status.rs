//! `yabby status`

use std::process::ExitCode;

use yabby_config::Home;
use yabby_gateway::api::{AgentStatus, ChannelStatus, Queues, Status};

use crate::client::Client;
use crate::lock::{Presence, presence};
use crate::{reload, screen};

/// As `systemctl status` has it.
const NOT_RUNNING: u8 = 3;

pub(super) async fn run(home: &Home, json: bool) -> anyhow::Result<ExitCode> {
    let is_borrowed = matches!(presence(home)?, Presence::Running(holder) if !holder.is_daemon);
    let status = match Client::find(home).await?.filter(|_| !is_borrowed) {
        Some(client) => client.status().await?,
        None => {
            let (config, config_problem) = reload::config_to_start_on(home)?;
            Status { config_problem, ..yabby_gateway::stopped_status(&config).await? }
        }
    };
    match json {
        true => screen::json(&status)?,
        false => screen::table(&rows(home, &status))?,
    }
    Ok(if status.running_since.is_some() { ExitCode::SUCCESS } else { NOT_RUNNING.into() })
}

fn rows(home: &Home, status: &Status) -> Vec<Vec<String>> {
    let gateway = match status.running_since {
        Some(start) => format!("running for {} (version {})", screen::since(start), status.version),
        None => "not running; start it with `yabby gateway`".to_owned(),
    };
    let mut rows = vec![row("Gateway", gateway), row("Home", home.root().display().to_string())];
    for problem in status.config_problem.iter().flat_map(|problems| problems.lines()) {
        rows.push(row("Config", format!("NOT APPLIED, the last good one is in use: {problem}")));
    }
    rows.extend(status.channels.iter().map(|channel| row("Channel", channel_line(channel))));
    if status.channels.is_empty() && status.running_since.is_some() {
        rows.push(row("Channel", "none; set TELEGRAM_BOT_TOKEN to add one".to_owned()));
    }
    for owner in &status.owners {
        let how = if owner.paired { "by the one-time code" } else { "in the config" };
        rows.push(row("Owner", format!("{} ({how})", owner.person)));
    }
    if let Some(code) = &status.owner_code {
        rows.push(row("Owner", format!("none yet; send the bot this one-time code: {code}")));
    }
    rows.extend(queue_rows(&status.queues));
    rows.extend(status.agents.iter().flat_map(agent_rows));
    rows
}

fn row(label: &str, value: String) -> Vec<String> {
    vec![label.to_owned(), value]
}

fn channel_line(channel: &ChannelStatus) -> String {
    let bot = channel.bot.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
    let polled = channel.last_poll_at.map_or("no poll has completed".to_owned(), |at| {
        format!("last completed poll {} ago", screen::since(at))
    });
    let problem = channel.problem.as_ref().map(|why| format!("; NOT RECEIVING: {why}"));
    format!("{}{bot}, {polled}{}", channel.account, problem.unwrap_or_default())
}

fn queue_rows(queues: &Queues) -> Vec<Vec<String>> {
    let cause =
        |why: &Option<String>| why.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
    let (open, unsent, lost) = (queues.open, queues.unsent, queues.undelivered);
    let waiting = format!("{open} to answer, {unsent} to deliver{}", cause(&queues.unsent_because));
    let given_up =
        format!("{lost} not known to have arrived{}", cause(&queues.undelivered_because));
    [row("Waiting", waiting)]
        .into_iter()
        .chain((lost > 0).then(|| row("Given up", given_up)))
        .collect()
}

fn agent_rows(agent: &AgentStatus) -> Vec<Vec<String>> {
    let no_model = "none; set ANTHROPIC_API_KEY, OPENAI_API_KEY or OLLAMA_HOST";
    let heartbeat = agent.heartbeat.as_ref().map_or("off".to_owned(), |beat| {
        let last = beat.last_at.zip(beat.last_outcome).map(|(at, outcome)| {
            format!(" (last beat {} ago: {})", screen::since(at), outcome.name())
        });
        format!("{}{}", beat.summary(), last.unwrap_or_default())
    });
    vec![
        Vec::new(),
        row("Agent", agent.id.to_string()),
        row("Model", agent.model.as_deref().unwrap_or(no_model).to_owned()),
        row("Workspace", agent.workspace.clone()),
        row("Heartbeat", heartbeat),
    ]
}
