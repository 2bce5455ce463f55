//! Reads the repository's files, and takes the manual's pages apart.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

/// The pages that tests write.
pub(crate) const GENERATED: [&str; 2] = ["docs/cli.md", "docs/keys.md"];

#[derive(Default)]
pub(crate) struct Page {
    pub(crate) path: String,
    pub(crate) headings: Vec<String>,
    pub(crate) links: Vec<String>,
    /// What stands in backticks.
    pub(crate) spans: Vec<String>,
    /// The spans in the first column of each table whose heading there begins with "Key" or "Under".
    pub(crate) key_cells: Vec<String>,
    /// Each fenced block's language and text.
    pub(crate) blocks: Vec<(String, String)>,
}

impl Page {
    fn parse(path: String) -> Self {
        let (source, mut page) = (read(&path), Self { path, ..Self::default() });
        let (mut text, mut language) = (String::new(), String::new());
        let (mut column, mut is_head, mut lists_keys) = (0, false, false);
        for event in Parser::new_ext(&source, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(named))) => {
                    (text, language) = (String::new(), named.to_string());
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.push((language.clone(), text.clone())),
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::Start(Tag::TableHead) => (text, column, is_head) = (String::new(), 0, true),
                Event::End(TagEnd::TableHead) => {
                    lists_keys = text.starts_with("Key") || text.starts_with("Under");
                    is_head = false;
                }
                Event::Start(Tag::TableRow) => column = 0,
                Event::End(TagEnd::TableCell) => column += 1,
                Event::Text(more) => text += &more,
                Event::Code(span) => {
                    if lists_keys && column == 0 && !is_head {
                        page.key_cells.push(span.to_string());
                    }
                    text += &span;
                    page.spans.push(span.to_string());
                }
                _ => {}
            }
        }
        page
    }
}

pub(crate) fn manual() -> Vec<Page> {
    let readme = ["README.md".to_owned()];
    readme.into_iter().chain(files("docs", ".md")).map(Page::parse).collect()
}

pub(crate) fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub(crate) fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

/// All below `folder` whose names end so, as paths from the root.
pub(crate) fn files(folder: &str, ending: &str) -> Vec<String> {
    let mut found = Vec::new();
    for entry in fs::read_dir(root().join(folder)).unwrap().map(Result::unwrap) {
        let path = format!("{folder}/{}", entry.file_name().display());
        match entry.file_type().unwrap().is_dir() {
            true if entry.file_name() == "node_modules" => {}
            true => found.extend(files(&path, ending)),
            false => found.extend(path.ends_with(ending).then_some(path)),
        }
    }
    found.sort();
    found
}

pub(crate) fn assert_current(path: &str, generated: &str) {
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        fs::write(root().join(path), generated).unwrap();
    }
    assert!(read(path) == generated, "{path} is stale; run this test with UPDATE_GENERATED=1");
}

#[track_caller]
pub(crate) fn assert_none(faults: Vec<String>) {
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}
