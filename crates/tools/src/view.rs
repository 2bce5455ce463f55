//! A workspace as one audience sees it.
//!
//! The owner's paths start at the workspace. Everyone else's start at their own folder, into which
//! the shared part is mapped read-only, so "write it in MEMORY.md" is right for all of them. Every
//! path is opened through a cap-std directory, which no `..` or symlink can leave.

use std::io::{self, ErrorKind, Read, Write};
use std::path::{Component, Path, PathBuf};

use cap_fs_ext::DirExt;
use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};
use yabby_core::{Audience, text};

/// The files that every audience gets, in the order of the prompt.
pub const SHARED_FILES: [&str; 5] = ["AGENTS.md", "SOUL.md", "RULES.md", "TOOLS.md", "IDENTITY.md"];
const SHARED_FOLDERS: [&str; 2] = ["shared", "skills"];

const MAX_FILE_BYTES: u64 = 2 * 1024 * 1024;
const MAX_PATH_DEPTH: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("it does not exist")]
    Missing,
    #[error("it is outside the folder that this conversation can reach; use a relative path")]
    Outside,
    #[error("it is shared, and only the owner can change it")]
    ReadOnly,
    #[error("it is not a file")]
    NotAFile,
    #[error("it is not text")]
    NotText,
    #[error("it is over the limit of 2 MiB")]
    TooLarge,
    #[error("it is more than {MAX_PATH_DEPTH} folders deep")]
    TooDeep,
    #[error("{0}")]
    Other(io::Error),
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound => Self::Missing,
            // cap-std's own refusals carry no code from the system.
            ErrorKind::PermissionDenied if error.raw_os_error().is_none() => Self::Outside,
            _ => Self::Other(error),
        }
    }
}

/// A name in a folder. Folders have no size.
pub(crate) type Listed = (String, Option<u64>);

pub struct View {
    root: PathBuf,
    workspace: Dir,
    /// The parent and the name of the audience's folder. `None` for the owner.
    own_folder: Option<(&'static str, String)>,
}

enum Place {
    Own(PathBuf),
    SharedFile(&'static str),
    SharedFolder(&'static str, PathBuf),
}

impl View {
    pub fn open(workspace: &Path, audience: &Audience) -> Result<Self, FileError> {
        Ok(Self {
            root: workspace.to_owned(),
            workspace: Dir::open_ambient_dir(workspace, ambient_authority())?,
            own_folder: audience.folder(),
        })
    }

    /// Reads a file as the prompt does: in any letter case and, at the top of the workspace, through
    /// a symlink that the owner made to anywhere.
    pub fn read_prompt_file(&self, name: &str) -> Result<String, FileError> {
        let at_top = self.own_folder.is_none() || SHARED_FILES.contains(&name);
        let read = |name: &str| match at_top {
            true => read_owner_file(&self.root.join(name)),
            false => read_file(&self.own(false)?, Path::new(name)),
        };
        match read(name) {
            Err(FileError::Missing) => {
                let folder = if at_top { self.workspace.try_clone()? } else { self.own(false)? };
                read(&spelled_otherwise(&folder, name).ok_or(FileError::Missing)?)
            }
            found => found,
        }
    }

    pub(crate) fn read(&self, path: &str) -> Result<String, FileError> {
        match self.place(path)? {
            Place::Own(path) => {
                let own = self.own(false)?;
                read_file(&own, &as_spelled(&own, path))
            }
            Place::SharedFile(name) => self.read_prompt_file(name),
            Place::SharedFolder(name, path) => read_file(&self.shared(name)?, &path),
        }
    }

    /// Replaces the file in one step, so that a crash leaves the old text or the new.
    pub(crate) fn write(&self, path: &str, content: &str) -> Result<(), FileError> {
        if content.len() as u64 > MAX_FILE_BYTES {
            return Err(FileError::TooLarge);
        }
        let (own, path) = self.changeable(path, true)?;
        // Writing goes through a symlink, as reading does, and does not replace it.
        let path = match own.canonicalize(&path).map_err(FileError::from) {
            Err(FileError::Missing) => path,
            target => target?,
        };
        let existing = own.metadata(&path).ok();
        let name = path.file_name().filter(|_| existing.as_ref().is_none_or(|m| m.is_file()));
        let name = name.ok_or(FileError::NotAFile)?;
        let parent = Path::new(".").join(&path).with_file_name("");
        own.create_dir_all(&parent)?;
        let folder = own.open_dir(parent)?;

        let draft = ".yabby-draft";
        folder.remove_file(draft).ok();
        let mut file = folder.open_with(draft, OpenOptions::new().write(true).create_new(true))?;
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        file.write_all(content.as_bytes())?;
        file.sync_all()?;
        folder.rename(draft, &folder, name)?;
        Ok(folder.open(".")?.sync_all()?)
    }

    /// Whether the file's lines end as they do on Windows, so that an edit can keep that.
    pub(crate) fn has_crlf(&self, path: &str) -> bool {
        let bytes = self.changeable(path, false).and_then(|(own, path)| Ok(own.read(path)?));
        bytes.is_ok_and(|bytes| bytes.contains(&b'\r'))
    }

    /// Removes a file or an empty folder.
    pub(crate) fn delete(&self, path: &str) -> Result<(), FileError> {
        let (own, path) = self.changeable(path, false)?;
        match own.symlink_metadata(&path)?.is_dir() {
            true => Ok(own.remove_dir(path)?),
            false => Ok(own.remove_file(path)?),
        }
    }

    pub(crate) fn list(&self, path: &str) -> Result<Vec<Listed>, FileError> {
        match self.place(path)? {
            Place::Own(path) if self.own_folder.is_some() && path == Path::new(".") => {
                let is_shared = |(name, _): &Listed| shared_name(name).is_some();
                let shared = entries(&self.workspace)?.into_iter().filter(is_shared);
                let own = entries(&self.own(true)?)?.into_iter().filter(|e| !is_shared(e));
                Ok(shared.chain(own).collect())
            }
            Place::Own(path) => entries(&self.own(false)?.open_dir(path)?),
            Place::SharedFile(_) => Err(io::Error::from(ErrorKind::NotADirectory).into()),
            Place::SharedFolder(name, path) => entries(&self.shared(name)?.open_dir(path)?),
        }
    }

    fn changeable(&self, path: &str, create: bool) -> Result<(Dir, PathBuf), FileError> {
        let Place::Own(path) = self.place(path)? else { return Err(FileError::ReadOnly) };
        let own = self.own(create)?;
        let path = as_spelled(&own, path);
        Ok((own, path))
    }

    fn place(&self, path: &str) -> Result<Place, FileError> {
        let path = Path::new(path.trim());
        let mut steps: Vec<&str> = Vec::new();
        for component in path.strip_prefix(&self.root).unwrap_or(path).components() {
            match component {
                Component::CurDir => {}
                Component::Normal(step) => steps.push(step.to_str().unwrap_or_default()),
                Component::ParentDir if steps.pop().is_some() => {}
                _ => return Err(FileError::Outside),
            }
        }
        if steps.len() > MAX_PATH_DEPTH {
            return Err(FileError::TooDeep);
        }
        let joined = |steps: &[&str]| match steps {
            [] => PathBuf::from("."),
            steps => PathBuf::from_iter(steps),
        };
        let Some((parent, own)) = &self.own_folder else { return Ok(Place::Own(joined(&steps))) };
        let steps = steps.strip_prefix(&[*parent, own.as_str()]).unwrap_or(&steps);
        let Some((first, rest)) = steps.split_first() else { return Ok(Place::Own(joined(&[]))) };
        match shared_name(first) {
            Some(name) if SHARED_FOLDERS.contains(&name) => {
                Ok(Place::SharedFolder(name, joined(rest)))
            }
            Some(name) if rest.is_empty() => Ok(Place::SharedFile(name)),
            Some(_) => Err(FileError::Missing),
            None if Audience::PARENT_FOLDERS.contains(first) => Err(FileError::Outside),
            None => Ok(Place::Own(joined(steps))),
        }
    }

    /// The audience's folder. It may not itself be a symlink, which could name anyone's.
    fn own(&self, create: bool) -> Result<Dir, FileError> {
        let mut folder = self.workspace.try_clone()?;
        for step in self.own_folder.iter().flat_map(|(parent, own)| [*parent, own.as_str()]) {
            if create {
                folder.create_dir_all(step)?;
            }
            folder = folder.open_dir_nofollow(step)?;
        }
        Ok(folder)
    }

    /// A shared folder as a root of its own, so that a symlink in it cannot reach the owner's files.
    fn shared(&self, name: &str) -> Result<Dir, FileError> {
        Ok(self.workspace.open_dir_nofollow(name)?)
    }
}

/// Reads a file that only the owner can have put there, following symlinks.
pub fn read_owner_file(path: &Path) -> Result<String, FileError> {
    let metadata = std::fs::metadata(path)?;
    read_text(metadata.is_file(), metadata.len(), || std::fs::File::open(path))
}

fn read_file(folder: &Dir, path: &Path) -> Result<String, FileError> {
    let metadata = folder.metadata(path)?;
    read_text(metadata.is_file(), metadata.len(), || folder.open(path))
}

/// Checks before it opens: opening a named pipe would block for ever.
fn read_text<R: Read>(
    is_file: bool,
    size: u64,
    open: impl FnOnce() -> io::Result<R>,
) -> Result<String, FileError> {
    if !is_file {
        return Err(FileError::NotAFile);
    } else if size > MAX_FILE_BYTES {
        return Err(FileError::TooLarge);
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    open()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    text::decode(&bytes).ok_or(FileError::NotText)
}

fn shared_name(name: &str) -> Option<&'static str> {
    SHARED_FILES.into_iter().chain(SHARED_FOLDERS).find(|known| known.eq_ignore_ascii_case(name))
}

/// The prompt takes `memory.md` for `MEMORY.md`, so the tools must too, or a write would make a
/// second file that hides the first.
fn as_spelled(folder: &Dir, path: PathBuf) -> PathBuf {
    let is_top_markdown = |name: &&str| !name.contains('/') && name.to_lowercase().ends_with(".md");
    let missing = path.to_str().filter(is_top_markdown).filter(|name| !folder.exists(name));
    missing.and_then(|name| spelled_otherwise(folder, name)).map_or(path, PathBuf::from)
}

fn spelled_otherwise(folder: &Dir, name: &str) -> Option<String> {
    let names = folder.entries().ok()?.filter_map(|e| e.ok()?.file_name().into_string().ok());
    names.filter(|other| other.eq_ignore_ascii_case(name)).min()
}

fn entries(folder: &Dir) -> Result<Vec<Listed>, FileError> {
    let describe = |entry: io::Result<cap_std::fs::DirEntry>| {
        let entry = entry.ok()?;
        let metadata = entry.metadata().ok()?;
        let name = entry.file_name().to_string_lossy().into_owned();
        Some((name, (!metadata.is_dir()).then_some(metadata.len())))
    };
    Ok(folder.entries()?.filter_map(describe).collect())
}
