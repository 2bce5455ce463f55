//! Finds skills. The folders are looked through on every turn, so that a new skill is live on the
//! next; a file is parsed again only when it has changed.

mod frontmatter;
#[cfg(feature = "fuzz")]
pub(crate) mod fuzz;
mod skill;

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use yabby_config::{Agent, Config};
use yabby_core::SkillFolder;

pub use self::skill::Skill;

const MAX_DEPTH: usize = 6;
/// Folders looked into below one root.
const MAX_FOLDERS: usize = 10_000;
const FILE_NAMES: [&str; 3] = ["SKILL.md", "skill.md", "Skill.md"];

/// A SKILL.md, and what became of it.
#[derive(Clone, Debug)]
pub struct Found {
    /// The skill's name, or its folder's if it is broken.
    pub name: String,
    pub file: PathBuf,
    /// Where an agent reads it.
    pub location: String,
    /// `None` if it is broken.
    pub skill: Option<Arc<Skill>>,
    /// Why the agent does not get it.
    pub skipped: Option<String>,
}

impl Found {
    pub fn usable(&self) -> Option<&Skill> {
        self.skill.as_deref().filter(|_| self.skipped.is_none())
    }

    pub(crate) fn folder(&self, config: &Config) -> Option<SkillFolder> {
        let skill = self.usable()?;
        Some(SkillFolder {
            name: self.name.clone(),
            folder: self.file.parent()?.to_owned(),
            is_mounted: self.location.starts_with("skills/@"),
            programs: skill.programs(),
            env: skill.variables(config),
        })
    }
}

/// Changes whenever a file's content may have.
type Stamp = (u64, u64, i64, i64);
type Parsed = Result<Arc<Skill>, String>;

#[derive(Default)]
pub struct Catalogue {
    parsed: Mutex<HashMap<PathBuf, (Stamp, Parsed)>>,
}

impl Catalogue {
    /// Every skill that an agent's folders hold, sorted by name. Blocks.
    pub fn scan(&self, config: &Config, agent: &Agent) -> Vec<Found> {
        let own = ["skills", ".agents/skills"].map(|folder| agent.workspace.join(folder));
        let mut found: Vec<Found> = Vec::new();
        let mut winners: HashMap<String, PathBuf> = HashMap::new();
        for (rank, root) in own.iter().chain(&config.skills.folders).enumerate() {
            for Located { file, stamp, is_linked } in locate(root) {
                let parsed = self.parse(&file, stamp);
                let folder = file.parent().and_then(Path::file_name).unwrap_or_default();
                let name =
                    parsed.as_ref().map_or(folder.to_string_lossy().into(), |s| s.name.clone());
                let skipped = match (&parsed, winners.get(&name)) {
                    (Err(why), _) => Some(why.clone()),
                    (_, Some(winner)) => Some(format!("{} has the same name", winner.display())),
                    (Ok(skill), None) => {
                        winners.insert(name.clone(), file.clone());
                        not_allowed(agent, &name).or_else(|| skill.obstacle(config, &agent.exec))
                    }
                };
                let location = match file.strip_prefix(&agent.workspace) {
                    Ok(inside) if rank == 0 && !is_linked => inside.display().to_string(),
                    _ => {
                        format!("skills/@{name}/{}", file.file_name().unwrap_or_default().display())
                    }
                };
                found.push(Found { name, file, location, skill: parsed.ok(), skipped });
            }
        }
        let mut parsed = self.parsed.lock();
        if parsed.len() > found.len() {
            let present: HashSet<&PathBuf> = found.iter().map(|skill| &skill.file).collect();
            parsed.retain(|file, _| present.contains(file));
        }
        found.sort_by(|a, b| a.name.cmp(&b.name));
        found
    }

    fn parse(&self, file: &Path, stamp: Stamp) -> Parsed {
        if let Some((_, parsed)) = self.parsed.lock().get(file).filter(|known| known.0 == stamp) {
            return parsed.clone();
        }
        let parsed = Skill::read(file).map(Arc::new);
        if let Err(why) = &parsed {
            tracing::info!("skipping the skill in {}: {why}", file.display());
        }
        self.parsed.lock().insert(file.to_owned(), (stamp, parsed.clone()));
        parsed
    }
}

fn not_allowed(agent: &Agent, name: &str) -> Option<String> {
    let allowed = agent.skills.as_ref()?;
    let is_listed = allowed.iter().any(|listed| listed.to_lowercase() == name);
    (!is_listed).then(|| "it is not in this agent's skills list".to_owned())
}

/// The SKILL.md files at or below `root`, in order, leaving out those that a symlink leads to.
pub fn files_below(root: &Path) -> Vec<PathBuf> {
    locate(root).into_iter().filter(|found| !found.is_linked).map(|found| found.file).collect()
}

struct Located {
    file: PathBuf,
    stamp: Stamp,
    /// A symlink lies on the way to it, which the file tools would not follow.
    is_linked: bool,
}

/// A folder with a SKILL.md is one skill, and is not searched further.
fn locate(root: &Path) -> Vec<Located> {
    let Ok(metadata) = root.symlink_metadata() else { return Vec::new() };
    let (mut located, mut waiting) =
        (Vec::new(), vec![(root.to_owned(), 0, metadata.is_symlink())]);
    let mut linked_folders = HashSet::new();
    for _ in 0..MAX_FOLDERS {
        let Some((folder, depth, is_linked)) = waiting.pop() else { break };
        let present = |name: &&str| {
            Some(folder.join(name)).and_then(|f| Some((f.symlink_metadata().ok()?, f)))
        };
        if let Some((metadata, file)) = FILE_NAMES.iter().find_map(present) {
            let is_linked = is_linked || metadata.is_symlink();
            let real =
                if metadata.is_symlink() { file.metadata().unwrap_or(metadata) } else { metadata };
            let stamp = (real.ino(), real.len(), real.ctime(), real.ctime_nsec());
            located.push(Located { file, stamp, is_linked });
            continue;
        }
        for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
            let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
            // A link called `@name` is the one by which commands find a mounted skill.
            let is_hidden = name.as_encoded_bytes().starts_with(b".")
                || name == "node_modules"
                || (kind.is_symlink() && name.as_encoded_bytes().starts_with(b"@"));
            let is_new_folder = |real: PathBuf| real.is_dir() && linked_folders.insert(real);
            let leads_on = kind.is_dir()
                || (kind.is_symlink() && entry.path().canonicalize().is_ok_and(is_new_folder));
            if leads_on && !is_hidden && depth < MAX_DEPTH {
                waiting.push((entry.path(), depth + 1, is_linked || kind.is_symlink()));
            }
        }
    }
    located.sort_by(|a, b| a.file.cmp(&b.file));
    located
}
