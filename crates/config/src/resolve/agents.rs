//! The roster of agents, in either of its shapes, and where each one works.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use yabby_core::AgentId;

use super::Resolver;
use crate::document::KeyPath;
use crate::file::{AgentEntry, HeartbeatTarget, Tools};
use crate::{Agent, Heartbeat, ToolRule};

const DEFAULT_STEPS: usize = 40;
const DEFAULT_TURN_SECONDS: u32 = 900;
const DEFAULT_HEARTBEAT: Duration = Duration::from_secs(30 * 60);
const DEFAULT_FILE_CHARS: usize = 20_000;
const DEFAULT_TOTAL_CHARS: usize = 150_000;

struct Listed<'a> {
    id: AgentId,
    key: KeyPath,
    entry: &'a AgentEntry,
}

impl<'a> Resolver<'a> {
    /// Every agent, and the one that answers when no binding matches.
    pub(super) fn agents(&mut self) -> (Vec<Agent>, Option<AgentId>) {
        let implicit = AgentEntry::default();
        let mut roster: Vec<Listed<'_>> = self.roster();
        if roster.is_empty() {
            let key = KeyPath::of("agents.defaults");
            roster.push(Listed { id: AgentId::new("main"), key, entry: &implicit });
        }
        let primary = (roster.iter().find(|listed| listed.entry.default))
            .or_else(|| roster.first().filter(|_| roster.len() == 1))
            .or_else(|| roster.first().filter(|_| !self.file.agents.list.is_empty()))
            .or_else(|| roster.iter().find(|listed| listed.id.as_str() == "main"))
            .map(|listed| listed.id.clone());
        let all_beat = roster.iter().all(|listed| listed.entry.heartbeat.is_none());

        let mut agents: Vec<Agent> = Vec::new();
        let mut workspaces: Vec<(&AgentId, PathBuf)> = Vec::new();
        for listed in &roster {
            let agent = self.agent(listed, primary.as_ref() == Some(&listed.id), all_beat);
            let workspace = real_path(&agent.workspace);
            if let Some(clash) = self.workspace_clash(&workspace, &workspaces) {
                let shown = workspace.display();
                let message = format!("{shown} {clash}; give this agent a folder of its own");
                self.report.error(&listed.key.join("workspace"), message);
            }
            workspaces.push((&listed.id, workspace));
            agents.push(agent);
        }
        let default_agent = self.system_agent(&agents).or(primary);
        (agents, default_agent)
    }

    fn roster(&mut self) -> Vec<Listed<'a>> {
        let agents = &self.file.agents;
        let by_key = agents
            .entries
            .iter()
            .map(|(id, entry)| (Some(id.as_str()), KeyPath::of("agents.entries").join(id), entry));
        let in_list = agents.list.iter().enumerate().map(|(index, entry)| {
            (entry.id.as_deref(), KeyPath::of("agents.list").join(index), entry)
        });
        let mut roster: Vec<Listed<'a>> = Vec::new();
        for (written, key, entry) in in_list.chain(by_key) {
            let usable = written.filter(|id| id.contains(|c: char| c.is_ascii_alphanumeric()));
            match usable.map(AgentId::new) {
                None => self.report.error(&key, "an agent needs an id made of a-z, 0-9, _ and -"),
                Some(id) if roster.iter().any(|listed| listed.id == id) => {
                    self.report.error(&key, format!("there is already an agent {id}"));
                }
                Some(id) if entry.id.as_deref().is_some_and(|own| AgentId::new(own) != id) => {
                    self.report.error(&key.join("id"), "differs from the entry's key; remove it");
                }
                Some(id) => roster.push(Listed { id, key, entry }),
            }
        }
        roster
    }

    fn system_agent(&mut self, agents: &[Agent]) -> Option<AgentId> {
        let id = AgentId::new(self.file.agents.defaults.system_agent.agent_id.as_deref()?);
        if !agents.iter().any(|agent| agent.id == id) {
            let key = KeyPath::of("agents.defaults.systemAgent.agentId");
            self.report.error(&key, format!("there is no agent {id}; add it to agents.entries"));
        }
        Some(id)
    }

    fn agent(&mut self, listed: &Listed<'_>, is_primary: bool, all_beat: bool) -> Agent {
        let Listed { id, key, entry } = listed;
        let defaults = &self.file.agents.defaults;
        let workspace = match (&entry.workspace, &defaults.workspace) {
            (Some(own), _) => self.home.resolve(own),
            (None, Some(folder)) if is_primary => self.home.resolve(folder),
            (None, Some(folder)) => self.home.resolve(folder).join(id.as_str()),
            (None, None) if is_primary => self.home.resolve("workspace"),
            (None, None) => self.home.resolve(&format!("workspace-{id}")),
        };
        let model = match (&entry.model, &defaults.model) {
            (Some(own), _) => self.chosen_model(own.name(), &key.join("model")),
            (None, Some(shared)) => {
                self.chosen_model(shared.name(), &KeyPath::of("agents.defaults.model"))
            }
            (None, None) => self.default_model(),
        };
        let rule =
            |tools: &Tools| ToolRule { allow: tools.allow.clone(), deny: tools.deny.clone() };
        let turn_seconds = defaults.timeout_seconds.map_or(DEFAULT_TURN_SECONDS, u32::from);
        let total_chars = defaults.bootstrap_total_max_chars;
        Agent {
            id: id.clone(),
            workspace,
            model,
            tool_rules: vec![rule(&self.file.tools), rule(&entry.tools)],
            heartbeat: self.heartbeat(entry, all_beat),
            max_steps: defaults.max_steps.map_or(DEFAULT_STEPS, usize::from),
            turn_timeout: Duration::from_secs(turn_seconds.into()),
            max_file_chars: defaults.bootstrap_max_chars.map_or(DEFAULT_FILE_CHARS, usize::from),
            max_total_chars: total_chars.map_or(DEFAULT_TOTAL_CHARS, usize::from),
        }
    }

    fn heartbeat(&self, entry: &AgentEntry, all_beat: bool) -> Option<Heartbeat> {
        let shared = &self.file.agents.defaults.heartbeat;
        let own = entry.heartbeat.as_ref().or(all_beat.then_some(shared))?;
        let every = own.every.or(shared.every).map_or(DEFAULT_HEARTBEAT, |given| given.0);
        (!every.is_zero()).then(|| Heartbeat {
            every,
            prompt: own.prompt.clone().or_else(|| shared.prompt.clone()),
            to_owner: own.target.or(shared.target) != Some(HeartbeatTarget::None),
        })
    }

    /// An agent's tools reach all of its workspace, so nothing else may lie within it.
    fn workspace_clash(&self, workspace: &Path, others: &[(&AgentId, PathBuf)]) -> Option<String> {
        let overlaps = |other: &Path| other.starts_with(workspace) || workspace.starts_with(other);
        let mut private_files = self.report.files();
        private_files.extend([self.home.root().to_owned(), self.home.env_file()]);
        if private_files.iter().any(|file| real_path(file).starts_with(workspace)) {
            return Some("contains Yabby's config or keys".to_owned());
        }
        if overlaps(&real_path(&self.home.agents_folder())) {
            return Some("is where Yabby keeps its databases".to_owned());
        }
        let (other, _) = others.iter().find(|(_, other)| overlaps(other))?;
        Some(format!("overlaps the workspace of {other}"))
    }
}

/// Follows symlinks as far as the path exists.
fn real_path(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(real.pop()),
            other => real.push(other),
        }
        real = real.canonicalize().unwrap_or(real);
    }
    real
}
