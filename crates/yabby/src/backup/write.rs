//! Writes a backup, beside a gateway that may be running.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use indicatif::ProgressBar;
use tar::{Builder, Header};
use yabby_config::{Config, Home};
use yabby_core::{Clock, SystemClock};

use super::{FORMAT, HOME, MANIFEST, Manifest, OUTSIDE, SET_ASIDE, STAGING, databases};
use crate::{reload, screen};

/// Of the home's own entries. The last two are programs' caches, where it is a service user's `HOME`.
const LEFT_OUT: [&str; 7] = ["gateway.lock", "tmp", "cache", SET_ASIDE, STAGING, ".cache", ".npm"];

const NOTE: &str = "outside-paths.json";

struct Item {
    path: PathBuf,
    name: PathBuf,
    size: u64,
}

/// The workspaces and private files that are not in the home, none within another.
pub(crate) fn outside_paths(config: &Config) -> Vec<PathBuf> {
    let home = config.home.root().canonicalize().unwrap_or_default();
    let named = config.agents.iter().map(|agent| &agent.workspace).chain(&config.private_files);
    let mut paths = Vec::from_iter(named.filter_map(|path| path.canonicalize().ok()));
    paths.retain(|path| !path.starts_with(&home));
    paths.sort();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    paths
}

/// For a backup that cannot load the config, as under cron, which lacks the gateway's variables.
pub(crate) fn note_outside_paths(config: &Config) -> io::Result<()> {
    let (folder, paths) = (config.home.cache_folder(), outside_paths(config));
    if noted_outside_paths(&config.home).as_ref() == Some(&paths) {
        return Ok(());
    }
    fs::create_dir_all(&folder)?;
    fs::write(folder.join(NOTE), serde_json::to_vec(&paths)?)
}

fn noted_outside_paths(home: &Home) -> Option<Vec<PathBuf>> {
    serde_json::from_slice(&fs::read(home.cache_folder().join(NOTE)).ok()?).ok()
}

/// Databases are copied into `scratch` on their way. Returns how many files it has written. Blocks.
pub(crate) fn write(home: &Home, out: &File, scratch: &Path) -> anyhow::Result<usize> {
    ensure!(
        home.config_file().exists() || home.gateway_database().exists(),
        "there is no home in {}",
        home.root().display()
    );
    let outside = reload::config_in_use(home).map(|config| outside_paths(&config));
    let outside = outside.or_else(|error| noted_outside_paths(home).ok_or(error)).unwrap_or_else(|error| {
        tracing::warn!("any workspace outside the home is left out, since the config does not load: {error}");
        Vec::new()
    });
    let (version, created_at) = (env!("CARGO_PKG_VERSION").to_owned(), SystemClock.now());
    let manifest =
        Manifest { format: FORMAT, version, created_at, home: home.root().to_owned(), outside };
    let staging = tempfile::Builder::new().prefix(STAGING).tempdir_in(scratch)?;
    let mut items = staged(home, &manifest, staging.path())?;
    list(home, home.root(), HOME.into(), &mut items)?;
    for (number, path) in manifest.outside.iter().enumerate() {
        list(home, path, Path::new(OUTSIDE).join(number.to_string()), &mut items)?;
    }
    warn_of_links(&items, &manifest);

    let bar = screen::bar("writing", items.iter().map(|item| item.size).sum());
    let mut archive = Builder::new(GzEncoder::new(io::BufWriter::new(out), Compression::fast()));
    for item in &items {
        match append(&mut archive, item, &bar) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            other => other.with_context(|| format!("cannot back up {}", item.path.display()))?,
        }
    }
    archive.into_inner()?.finish()?.flush()?;
    Ok(items.iter().filter(|item| item.path.is_file()).count())
}

fn staged(home: &Home, manifest: &Manifest, staging: &Path) -> anyhow::Result<Vec<Item>> {
    let item = |path: PathBuf, name| Ok(Item { size: path.metadata()?.len(), path, name });
    fs::write(staging.join(MANIFEST), serde_json::to_vec_pretty(manifest)?)?;
    let mut items = vec![item(staging.join(MANIFEST), MANIFEST.into())];
    let all = databases(home);
    let bar = screen::bar(
        "copying the databases",
        all.iter().filter_map(|path| Some(path.metadata().ok()?.len())).sum(),
    );
    for (number, database) in all.iter().enumerate() {
        let copy = staging.join(number.to_string());
        yabby_store::snapshot(database, &copy).context("a database could not be copied")?;
        bar.inc(database.metadata()?.len());
        items.push(item(copy, Path::new(HOME).join(database.strip_prefix(home.root())?)));
    }
    items.into_iter().collect()
}

/// What is made again, and Yabby's live databases, which only SQLite may open.
fn is_spare(home: &Home, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_listed = |own: &&str| name == *own || (own.ends_with('-') && name.starts_with(own));
    let is_database = ["gateway.", "agent.", "index."].iter().any(|stem| name.starts_with(stem))
        && name.contains(".sqlite");
    match path.parent() {
        Some(parent) if parent == home.root() => is_database || LEFT_OUT.iter().any(is_listed),
        parent => is_database && parent.and_then(Path::parent) == Some(&home.agents_folder()),
    }
}

/// Backups that were written into the home, and the one under way, would double it each time.
fn is_backup(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(STAGING) || (name.starts_with("yabby-backup-") && name.ends_with(".tar.gz"))
}

fn warn_of_links(items: &[Item], Manifest { home, outside, .. }: &Manifest) {
    let kept = Vec::from_iter(outside.iter().cloned().chain(home.canonicalize()));
    for Item { path, .. } in
        items.iter().filter(|item| item.path.is_symlink() && item.path.is_dir())
    {
        if path.canonicalize().is_ok_and(|target| !kept.iter().any(|root| target.starts_with(root)))
        {
            tracing::warn!(
                "{} is a symlink, and the folder that it leads to is not in the backup",
                path.display()
            );
        }
    }
}

fn list(home: &Home, path: &Path, name: PathBuf, items: &mut Vec<Item>) -> anyhow::Result<()> {
    // The folders that hold databases are followed, which a final slash does.
    let holds_databases =
        home.agents_folder().starts_with(path) || path.parent() == Some(&home.agents_folder());
    let path = &if holds_databases && path.is_dir() { path.join("") } else { path.to_owned() };
    let unreadable = || format!("cannot read {}", path.display());
    let found = match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        other => other.with_context(unreadable)?,
    };
    items.push(Item {
        path: path.to_owned(),
        name: name.clone(),
        size: if found.is_file() { found.len() } else { 0 },
    });
    if found.is_dir() && path.exists() {
        for entry in fs::read_dir(path).with_context(unreadable)? {
            let entry = entry.with_context(unreadable)?;
            if !is_spare(home, &entry.path()) && !is_backup(&entry.path()) {
                list(home, &entry.path(), name.join(entry.file_name()), items)?;
            }
        }
    }
    Ok(())
}

/// A symlink stays one, and sockets and pipes are left out.
fn append(
    archive: &mut Builder<impl Write>,
    Item { path, name, .. }: &Item,
    bar: &ProgressBar,
) -> io::Result<()> {
    let header = |metadata: &Metadata| {
        let mut header = Header::new_gnu();
        header.set_metadata(metadata);
        header
    };
    let found = path.symlink_metadata()?;
    if found.is_symlink() {
        archive.append_link(&mut header(&found), name, path.read_link()?)
    } else if found.is_dir() {
        archive.append_data(&mut header(&found), name, io::empty())
    } else if found.is_file() {
        // Yabby replaces a file whole, so the one that is open holds still. One that another program
        // changes meanwhile must still come to the size in its header.
        let file = File::open(path)?;
        let opened = file.metadata()?;
        let content = bar.wrap_read(file).chain(io::repeat(0)).take(opened.len());
        archive.append_data(&mut header(&opened), name, content)
    } else {
        Ok(())
    }
}
