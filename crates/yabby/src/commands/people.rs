//! `yabby people`

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Subcommand;
use serde_json::Value;
use yabby_config::Home;
use yabby_core::Person;
use yabby_gateway::Lifetime;

use crate::{link, screen};

#[derive(Subcommand)]
pub(crate) enum People {
    /// Copy all that is held of a guest into a new folder
    Export {
        #[arg(value_name = "CHANNEL:ID")]
        person: Person,
        /// By default, one named after them
        #[arg(long, value_name = "FOLDER")]
        out: Option<PathBuf>,
    },
    /// Remove a guest's notes, conversations, versions, files, jobs and index entries, for good
    Erase {
        #[arg(value_name = "CHANNEL:ID")]
        person: Person,
        /// Without this, it only says what it would remove
        #[arg(long)]
        yes: bool,
    },
}

pub(super) async fn run(home: &Home, command: People) -> anyhow::Result<ExitCode> {
    let (People::Export { person, .. } | People::Erase { person, .. }) = &command;
    link::with_gateway(home, Lifetime::OneCommand, async |client, _| {
        let held = screen::busy("gathering their data", client.export_person(person)).await?;
        let summary = summary(&held);
        match &command {
            People::Export { out, .. } => {
                let out = out.clone().unwrap_or(format!("{}-{}", person.channel, person.id).into());
                write(held, &out)
                    .with_context(|| format!("cannot write to a new folder {}", out.display()))?;
                screen::line(&format!("Exported to {}: {summary}.", out.display()))?;
            }
            People::Erase { yes, .. } => {
                ensure!(*yes, "this would remove for good: {summary}. Add --yes to go ahead");
                screen::busy("erasing", client.erase_person(person)).await?;
                screen::line(&format!("Erased: {summary}. They are still let in, if they were."))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    })
    .await
}

fn summary(held: &Value) -> String {
    let size = |value: &Value| value.as_array().map_or(0, Vec::len);
    let count = |name: &str| {
        held["agents"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(_, own)| size(&own[name]))
            .sum::<usize>()
    };
    let [folders, sessions, said, changes] =
        ["folders", "sessions", "saidInRooms", "changes"].map(count);
    format!(
        "folders {folders}, conversations {sessions}, messages in rooms {said}, versions {changes}, jobs {}",
        size(&held["jobs"])
    )
}

fn write(mut held: Value, out: &Path) -> std::io::Result<()> {
    fs::DirBuilder::new().mode(0o700).create(out)?;
    for (agent, own) in held["agents"].as_object_mut().into_iter().flatten() {
        let folders =
            own.as_object_mut().and_then(|fields| fields.remove("folders")).unwrap_or_default();
        for folder in
            folders.as_array().into_iter().flatten().filter_map(Value::as_str).map(Path::new)
        {
            copy(folder, &out.join(agent).join(folder.file_name().unwrap_or_default()))?;
        }
    }
    fs::write(out.join("data.json"), format!("{held:#}\n"))
}

/// A symlink could lead to anyone's files, and is left out.
fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, target) = (entry.file_type()?, to.join(entry.file_name()));
        if kind.is_dir() {
            copy(&entry.path(), &target)?;
        } else if kind.is_file() {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
