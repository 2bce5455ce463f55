//! Assembles what a model reads before the history, from the workspace as it is now.
//!
//! The layers run from those that change least to those that change most. The shared part has the
//! same bytes for all of an agent's sessions, and nothing here changes from turn to turn by itself.

mod files;
mod inbound;

use std::path::PathBuf;

use yabby_config::Config;
use yabby_core::{Audience, ToolSpec};
use yabby_store::{Prefix, Section};
use yabby_tools::{SHARED_FILES, View, read_owner_file};

use self::files::Budget;
pub(crate) use self::inbound::inbound;

const CORE: &str = include_str!("core.md");
const PROTOCOL: &str = include_str!("protocol.md");
const RUNTIME: &str = "Runtime";

/// The private files that agents add to as they learn.
pub(crate) const GROWING_FILES: [&str; 2] = ["USER.md", "MEMORY.md"];

pub(crate) struct Assembler {
    tools: Vec<ToolSpec>,
    /// The layers above the Project Context.
    opening: String,
    /// The lines of the Runtime layer that every audience gets.
    runtime: String,
    workspace: PathBuf,
    home_rules: PathBuf,
    budget: Budget,
}

impl Assembler {
    pub(crate) fn new(config: &Config, agent: &yabby_config::Agent, tools: Vec<ToolSpec>) -> Self {
        let mut layers = vec![CORE.trim().to_owned()];
        if !config.aliases.is_empty() {
            let lines = config.aliases.iter().map(|(alias, model)| format!("\n- {alias}: {model}"));
            layers.push(format!("# Model aliases{}", String::from_iter(lines)));
        }
        layers.extend([PROTOCOL.trim().to_owned(), "# Project Context".to_owned()]);
        let model = agent.model.as_ref().map(ToString::to_string).unwrap_or_default();
        let zone = config.time_zone.iana_name().unwrap_or("as given with each message");
        Self {
            tools,
            opening: layers.join("\n\n"),
            runtime: format!("Agent: {}\nModel: {model}\nTime zone: {zone}", agent.id),
            workspace: agent.workspace.clone(),
            home_rules: config.home.rules_file(),
            budget: Budget { per_file: agent.max_file_chars, left: agent.max_total_chars },
        }
    }

    /// Reads from disk, and so blocks. The error says why the workspace cannot be opened.
    pub(crate) fn assemble(&self, audience: &Audience, is_chat: bool) -> Result<Prefix, String> {
        let view = View::open(&self.workspace, audience)
            .map_err(|error| format!("{}: {error}", self.workspace.display()))?;
        let mut budget = self.budget;
        let mut shared = self.opening.clone();
        for name in SHARED_FILES {
            let home_rules = (name == "RULES.md").then(|| read_owner_file(&self.home_rules));
            let for_all =
                home_rules.and_then(|read| budget.section("RULES.md for all agents", read));
            for section in
                for_all.into_iter().chain(budget.section(name, view.read_prompt_file(name)))
            {
                shared.extend(["\n\n", &headed(&section)]);
            }
        }
        let read = |name: &&str| budget.section(name, view.read_prompt_file(name));
        let mut private = Vec::from_iter(private_files(audience, is_chat).iter().filter_map(read));
        private.push(Section { name: RUNTIME.to_owned(), text: self.runtime_layer(audience) });
        Ok(Prefix { tools: self.tools.clone(), shared, private })
    }

    /// Only the owner learns about the machine.
    fn runtime_layer(&self, audience: &Audience) -> String {
        let others = "Your workspace here is a folder kept for them alone. AGENTS, SOUL, RULES, \
                      TOOLS, IDENTITY, shared/ and skills/ are read-only.";
        let reader = match audience {
            Audience::Owner => format!(
                "Host: {} ({})\nWorkspace: {}\nAudience: your owner alone.",
                rustix::system::uname().nodename().to_string_lossy(),
                std::env::consts::OS,
                self.workspace.display(),
            ),
            Audience::Guest(_) => format!("Audience: one guest, who is not your owner. {others}"),
            Audience::Group(_) => format!("Audience: everyone in a group chat. {others}"),
        };
        format!("{}\n{reader}", self.runtime)
    }
}

fn private_files(audience: &Audience, is_chat: bool) -> &'static [&'static str] {
    match audience {
        Audience::Owner if is_chat => &["USER.md", "HEARTBEAT.md", "BOOTSTRAP.md", "MEMORY.md"],
        // The first-run interview needs someone to talk to.
        Audience::Owner => &["USER.md", "HEARTBEAT.md", "MEMORY.md"],
        Audience::Guest(_) => &["USER.md", "MEMORY.md"],
        Audience::Group(_) => &["MEMORY.md"],
    }
}

/// The system text below the cache boundary.
pub(crate) fn private_text(sections: &[Section]) -> String {
    sections.iter().map(headed).collect::<Vec<_>>().join("\n\n")
}

/// Files are wrapped in tags because their own headings would blur a Markdown one.
fn headed(Section { name, text }: &Section) -> String {
    match name.as_str() {
        RUNTIME => format!("# {RUNTIME}\n{text}"),
        _ => format!("<file name=\"{name}\">\n{text}\n</file>"),
    }
}

#[cfg(test)]
mod tests;
