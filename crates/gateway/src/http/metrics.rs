//! `/metrics`, in Prometheus's text format. No label names a person or a chat.

use std::fmt::Display;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use yabby_core::Period;
use yabby_store::{CallFilter, Grouping, UsageRow};

use super::{Refusal, Shared};
use crate::status::Inspector;
use crate::tally::{BUCKETS, Tally};

#[derive(Default)]
struct Exposition {
    text: String,
    family: &'static str,
}

impl Exposition {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) -> &mut Self {
        self.text += &format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        self.family = name;
        self
    }

    fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        self.part("", labels, value);
    }

    fn part(&mut self, suffix: &str, labels: &[(&str, &str)], value: impl Display) {
        let label = |(name, text): &(&str, &str)| {
            let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            format!("{name}=\"{escaped}\"")
        };
        let labels = match labels {
            [] => String::new(),
            _ => format!("{{{}}}", Vec::from_iter(labels.iter().map(label)).join(",")),
        };
        self.text += &format!("{}{suffix}{labels} {value}\n", self.family);
    }
}

pub(super) async fn serve(State(server): Shared) -> Result<impl IntoResponse, Refusal> {
    let (inspector, mut out) = (&*server.inspector, Exposition::default());
    let (config, backlog) = (inspector.live.now().config.clone(), inspector.store.backlog().await?);
    health(inspector, &mut out);
    out.family("yabby_inbox_open", "gauge", "Messages and jobs that run or wait.")
        .sample(&[], backlog.open);
    out.family("yabby_outbox_waiting", "gauge", "Replies that will be tried again.")
        .sample(&[], backlog.unsent);
    out.family("yabby_outbox_given_up", "gauge", "Replies that were given up.")
        .sample(&[], backlog.undelivered);
    let tally = inspector.tally.lock().clone();
    work(&tally, &mut out);
    let today =
        CallFilter { since: config.period(Period::Day, inspector.clock.now()).0, session: None };
    spending(&inspector.store.usage(Grouping::Agent, today).await?, &mut out);
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], out.text))
}

fn health(inspector: &Inspector, out: &mut Exposition) {
    out.family("yabby_build_info", "gauge", "The running version.")
        .sample(&[("version", env!("CARGO_PKG_VERSION"))], 1);
    out.family("process_start_time_seconds", "gauge", "When the gateway started.")
        .sample(&[], inspector.started_at.as_second());
    out.family("yabby_tasks", "gauge", "Turns, deliveries, connections and loops that are alive.")
        .sample(&[], tokio::runtime::Handle::current().metrics().num_alive_tasks());
    out.family("yabby_config_applied", "gauge", "0 while the config on disk is refused.")
        .sample(&[], u8::from(inspector.config_problem.lock().is_none()));
    out.family("yabby_storage_writable", "gauge", "0 while nothing can be stored.")
        .sample(&[], u8::from(inspector.store.failure().is_none()));
    if let Some(free) = yabby_store::free_bytes(inspector.live.now().config.home.root()) {
        out.family("yabby_disk_free_bytes", "gauge", "On the home's file system.")
            .sample(&[], free);
    }
    let channels = inspector.channels();
    out.family("yabby_channel_up", "gauge", "1 while an account receives.");
    for channel in &channels {
        out.sample(&[("account", &channel.account)], u8::from(channel.is_receiving()));
    }
    out.family(
        "yabby_channel_last_contact_timestamp_seconds",
        "gauge",
        "When the platform last answered.",
    );
    for (channel, at) in
        channels.iter().filter_map(|channel| Some((channel, channel.last_contact_at?)))
    {
        out.sample(&[("account", &channel.account)], at.as_second());
    }
}

fn work(tally: &Tally, out: &mut Exposition) {
    out.family("yabby_inbox_closed_total", "counter", "Messages and jobs that have ended.");
    for ((channel, outcome), count) in &tally.rows {
        out.sample(&[("channel", channel), ("outcome", outcome)], count);
    }
    out.family("yabby_deliveries_total", "counter", "Chat messages that were sent or given up.");
    for ((account, result), count) in &tally.deliveries {
        out.sample(&[("account", account), ("result", result)], count);
    }
    out.family("yabby_turn_duration_seconds", "histogram", "How long turns ran.");
    for (bound, count) in BUCKETS.iter().zip(tally.turns) {
        let bound = if bound.is_finite() { bound.to_string() } else { "+Inf".to_owned() };
        out.part("_bucket", &[("le", &bound)], count);
    }
    out.part("_sum", &[], tally.turn_seconds);
    out.part("_count", &[], tally.turns[BUCKETS.len() - 1]);
}

/// From the ledger, so a restart does not lose them. They start again at midnight.
fn spending(agents: &[UsageRow], out: &mut Exposition) {
    let named =
        || agents.iter().map(|row| (("agent", row.name.as_deref().unwrap_or_default()), row));
    out.family("yabby_model_calls_today", "gauge", "Model calls since midnight.");
    named().for_each(|(agent, row)| out.sample(&[agent], row.calls));
    out.family("yabby_spend_today_usd", "gauge", "What those with a price have cost.");
    named().for_each(|(agent, row)| out.sample(&[agent], row.spend.usd));
    out.family("yabby_tokens_today", "gauge", "Their tokens. No kind includes another.");
    for (agent, UsageRow { usage, .. }) in named() {
        let kinds = [
            ("input", usage.input),
            ("output", usage.output),
            ("cache_read", usage.cache_read),
            ("cache_write", usage.cache_write),
        ];
        kinds.iter().for_each(|(kind, tokens)| out.sample(&[agent, ("kind", kind)], tokens));
    }
}
