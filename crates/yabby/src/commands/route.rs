//! `yabby route`

use std::process::ExitCode;

use anyhow::anyhow;
use yabby_config::Home;
use yabby_core::ChatKind;
use yabby_gateway::{Supposition, explain_route};

use crate::cli::{Kind, Route};
use crate::{reload, screen};

pub(super) async fn run(home: &Home, question: Route) -> anyhow::Result<ExitCode> {
    let Route { channel, peer, kind, account, thread, guild, team, role: roles, json } = question;
    let kind = kind.map(|kind| match kind {
        Kind::Direct => ChatKind::Direct,
        Kind::Group => ChatKind::Group,
        Kind::Channel => ChatKind::Channel,
    });
    let supposed =
        Supposition { channel, account, peer, kind, thread, space: guild.or(team), roles };
    let found =
        explain_route(&reload::config_in_use(home)?, supposed).await.map_err(|why| anyhow!(why))?;
    if json {
        screen::json(&found)?;
        return Ok(ExitCode::SUCCESS);
    }
    let rows = [
        ("Agent", found.agent_id.to_string()),
        ("Session", found.session_key.to_string()),
        ("Audience", found.audience),
        ("Rule", found.rule),
    ];
    let rows = rows.into_iter().chain(found.obstacle.map(|why| ("But", why)));
    screen::table(&Vec::from_iter(rows.map(|(label, value)| vec![label.to_owned(), value])))?;
    Ok(ExitCode::SUCCESS)
}
