//! What the manual points to exists.

use std::path::Path;

use crate::pages::{assert_none, files, manual, read, root};

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    let is_kept = |c: &char| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_');
    String::from_iter(heading.to_lowercase().chars().filter(is_kept)).replace(' ', "-")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let (manual, mut faults) = (manual(), Vec::new());
    let real = |path: &Path| root().join(path).canonicalize().ok();
    for page in &manual {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let here = Path::new(&page.path);
            let target =
                if file.is_empty() { real(here) } else { real(&here.with_file_name(file)) };
            let mut headings = (manual.iter())
                .filter(|other| real(Path::new(&other.path)) == target)
                .flat_map(|other| &other.headings);
            let is_sound = target.is_some()
                && (wanted.is_empty() || headings.any(|own| anchor(own) == wanted));
            faults.extend((!is_sound).then(|| format!("{}: {link} leads nowhere", page.path)));
        }
    }
    assert_none(faults);
}

#[test]
fn the_readme_lists_every_page() {
    let listed = &manual()[0].links;
    assert_none(files("docs", ".md").into_iter().filter(|page| !listed.contains(page)).collect());
}

#[test]
fn every_source_file_and_test_that_is_named_exists() {
    let folders = ["crates", "tests", "benches", "examples"];
    let sources = Vec::from_iter(folders.into_iter().flat_map(|folder| files(folder, ".rs")));
    let code = String::from_iter(sources.iter().map(read));
    let mut faults = Vec::new();
    for page in manual() {
        for span in page.spans.iter().filter(|span| !span.contains([' ', '<', '*'])) {
            let is_sentence = span.matches('_').count() >= 4
                && span.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
            let exists = match span.ends_with(".rs") {
                true => {
                    sources.iter().any(|path| format!("/{path}").ends_with(&format!("/{span}")))
                }
                false => !is_sentence || code.contains(span),
            };
            faults.extend((!exists).then(|| format!("{}: there is no {span}", page.path)));
        }
    }
    assert_none(faults);
}
