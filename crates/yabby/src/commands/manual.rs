//! `yabby completions` and `yabby man`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap_complete::Shell;

use crate::command_line;

pub(super) fn completions(shell: Shell) -> anyhow::Result<ExitCode> {
    // The generator panics at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command_line(), "yabby", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn pages(folder: Option<PathBuf>) -> anyhow::Result<ExitCode> {
    match folder {
        None => clap_mangen::Man::new(command_line()).render(&mut io::stdout())?,
        Some(folder) => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(command_line(), &folder))
            .with_context(|| format!("cannot write to {}", folder.display()))?,
    }
    Ok(ExitCode::SUCCESS)
}
