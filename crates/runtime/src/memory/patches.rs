//! A change to one file as a diff, and the way to take it back from a file that has moved on since.

use std::ops::Range;

use diffy::{DiffOptions, Line};
use sha2::{Digest, Sha256};
use yabby_store::Patch;
use yabby_tools::{Edit, FileError, View};

pub(super) fn hash(text: &str) -> String {
    yabby_core::text::head(&format!("{:x}", Sha256::digest(text)), 16).to_owned()
}

pub(super) fn patch_of(Edit { path, before, after }: &Edit) -> Patch {
    let name =
        |text: &Option<String>| if text.is_some() { path.clone() } else { "/dev/null".to_owned() };
    let mut options = DiffOptions::new();
    options.set_original_filename(name(before)).set_modified_filename(name(after));
    let diff = options
        .create_patch(before.as_deref().unwrap_or_default(), after.as_deref().unwrap_or_default());
    Patch {
        path: path.clone(),
        before: before.as_deref().map(hash),
        after: after.clone(),
        diff: diff.to_string(),
    }
}

/// The edit that makes a patch, on a file that is still as the patch found it.
pub(super) fn made(view: &View<'_>, patch: &Patch) -> Result<Edit, FileError> {
    let (path, before) = (patch.path.clone(), view.read_if_there(&patch.path)?);
    match before.as_deref().map(hash) == patch.before || before == patch.after {
        true => Ok(Edit { path, before, after: patch.after.clone() }),
        false => Err(FileError::Changed(path)),
    }
}

/// The edit that takes a patch back, and keeps what has changed on other lines.
pub(super) fn taken_back(view: &View<'_>, patch: &Patch) -> Result<Edit, FileError> {
    let (path, now) = (patch.path.clone(), view.read_if_there(&patch.path)?);
    if now.as_deref().map(hash) == patch.before {
        return Ok(Edit { path, after: now.clone(), before: now });
    }
    let then = patch.after.as_deref().unwrap_or_default();
    let original = diffy::Patch::from_str(&patch.diff)
        .ok()
        .and_then(|diff| diffy::apply(then, &diff.reverse()).ok());
    let merged = original
        .filter(|_| now.is_some() == patch.after.is_some())
        .and_then(|original| merge(then, &original, now.as_deref().unwrap_or_default()));
    let merged = merged.ok_or_else(|| FileError::Changed(path.clone()))?;
    Ok(Edit {
        path,
        before: now,
        after: (patch.before.is_some() || !merged.is_empty()).then_some(merged),
    })
}

/// `None` if both change one line of `base`. Unlike in diff3, neighbouring lines are no conflict, since
/// notes grow a line at a time.
pub(super) fn merge(base: &str, one: &str, other: &str) -> Option<String> {
    let (lines, mut all) = (
        Vec::from_iter(base.split_inclusive('\n')),
        [changes(base, one), changes(base, other)].concat(),
    );
    all.sort_by_key(|(range, _)| (range.start, range.end));
    all.dedup();
    let (mut merged, mut done) = (String::new(), 0);
    for (range, text) in all {
        merged += &(lines.get(done..range.start)?.concat() + &text);
        done = range.end;
    }
    Some(merged + &lines.get(done..)?.concat())
}

/// The lines of `base` that are replaced, and by what. Each removed line stands by itself.
fn changes(base: &str, changed: &str) -> Vec<(Range<usize>, String)> {
    let patch =
        DiffOptions::new().set_context_len(base.len() + changed.len()).create_patch(base, changed);
    let (mut found, mut at) = (Vec::<(Range<usize>, String)>::new(), 0);
    for line in patch.hunks().iter().flat_map(|hunk| hunk.lines()) {
        match (line, found.last_mut().filter(|(range, _)| range.end == at)) {
            (Line::Context(_), _) => at += 1,
            (Line::Insert(text), Some((_, open))) => open.push_str(text),
            (Line::Insert(text), None) => found.push((at..at, text.to_string())),
            (Line::Delete(_), _) => {
                found.push((at..at + 1, String::new()));
                at += 1;
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_taken_back_on_its_own_line_or_not_at_all() {
        let (then, original) = ("Ann\npaid\nBob\npaid\n", "Ann\nunpaid\nBob\npaid\n");
        assert_eq!(merge(then, original, "Ann\nrefunded\nBob\npaid\n"), None);
        assert_eq!(
            merge(then, original, "Cy\nAnn\npaid\nBob\nlate\n").unwrap(),
            "Cy\nAnn\nunpaid\nBob\nlate\n"
        );
        assert_eq!(merge("a\nb\n", "a\n", "a\nb\nc\n").unwrap(), "a\nc\n");
    }
}
