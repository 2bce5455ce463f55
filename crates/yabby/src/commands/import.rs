//! `yabby import`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use clap::Subcommand;
use yabby_config::Home;
use yabby_core::{Clock, SystemClock};
use yabby_import::{Item, Kind, Options, Report, Source, Status};

use crate::lock::{Lock, Presence, outwait_commands, presence};
use crate::{ownership, screen, setup};

#[derive(Subcommand)]
pub(crate) enum Import {
    /// Bring over its config, keys, workspaces, skills, pairings, jobs and conversations
    ///
    /// OpenClaw's files are only read. It is safe to repeat, and then adds what is new.
    Openclaw {
        /// OpenClaw's folder; by default $OPENCLAW_STATE_DIR or ~/.openclaw
        dir: Option<PathBuf>,
        /// Only list what would happen
        #[arg(long)]
        dry_run: bool,
        /// Replace a yabby.json that has been edited, and keep a copy of it
        #[arg(long)]
        replace_config: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

pub(super) async fn run(home: &Home, command: Import) -> anyhow::Result<ExitCode> {
    let Import::Openclaw { dir, dry_run, replace_config, json } = command;
    let source = Source::find(dir.as_deref(), home)?;
    let _lock = if dry_run { None } else { Some(lock(home).await?) };

    let report = screen::busy_telling("importing", async |progress| {
        let options = Options {
            is_dry_run: dry_run,
            replaces_config: replace_config,
            starter_config: setup::STARTER_CONFIG,
            starter_env: setup::STARTER_ENV,
            now: SystemClock.now(),
            progress,
        };
        yabby_import::from_openclaw(&source, home, &options).await
    })
    .await;
    if let Some(owner) = ownership::other_owner(home).filter(|_| !dry_run) {
        ownership::hand_over(home.root(), owner)?;
    }
    if json {
        screen::json(&report?)?
    } else {
        print(&report?)?
    }
    Ok(ExitCode::SUCCESS)
}

async fn lock(home: &Home) -> anyhow::Result<Lock> {
    setup::create_home(home)?;
    outwait_commands(home).await?;
    if let Some(lock) = Lock::take(home).await? {
        return Ok(lock);
    }
    let root = home.root().display();
    match presence(home)? {
        Presence::Running(holder) => bail!(
            "a gateway is running in {root} (process {pid}). Stop its service, or run `kill {pid}`; \
             then import, and start it again. --dry-run works while it runs",
            pid = holder.pid
        ),
        _ => {
            bail!("another import or a gateway is starting in {root}; try again when it has ended")
        }
    }
}

fn heading(kind: Kind) -> &'static str {
    match kind {
        Kind::Config => "Config",
        Kind::Secret => "Keys and variables",
        Kind::Workspace => "Workspaces",
        Kind::Skill => "Skills",
        Kind::Heartbeat => "Heartbeat checklists",
        Kind::Pairing => "Pairings",
        Kind::Job => "Jobs",
        Kind::Conversation => "Conversations",
        Kind::Other => "Other files",
    }
}

fn word(status: Status) -> String {
    format!("{status:?}").to_lowercase()
}

fn print(report: &Report) -> std::io::Result<()> {
    screen::line(&format!("From {} to {}", report.source.display(), report.home.display()))?;
    for group in report.items.chunk_by(|one, next| one.kind == next.kind) {
        screen::line(&format!("\n{}", heading(group[0].kind)))?;
        for Item { name, status, detail, .. } in group {
            let colon = if detail.is_empty() { "" } else { ": " };
            screen::line(&format!("  {:11}  {name}{colon}{detail}", word(*status)))?;
        }
    }
    screen::line("\nDefaults that differ")?;
    for default in &report.defaults {
        let (topic, there, here) = (default.topic, default.openclaw, default.yabby);
        screen::line(&format!("  {topic}\n    OpenClaw: {there}\n    Yabby:    {here}"))?;
    }
    let all =
        [Status::Imported, Status::Changed, Status::Unsupported, Status::Damaged, Status::Kept];
    let counts = all.into_iter().filter_map(|status| {
        let count = report.items.iter().filter(|item| item.status == status).count();
        (count > 0).then(|| format!("{count} {}", word(status)))
    });
    screen::line(&format!("\n{}.", Vec::from_iter(counts).join(", ")))?;
    screen::line(if report.dry_run {
        "This was a dry run, and nothing was written."
    } else {
        "Stop OpenClaw, since one bot cannot serve both, and then run `yabby gateway`."
    })
}
