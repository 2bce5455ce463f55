//! Fits workspace files into the prompt.

use yabby_core::text;
use yabby_store::Section;
use yabby_tools::FileError;

/// An agent is told when one of these is absent. The others are optional.
const CORE_FILES: [&str; 3] = ["AGENTS.md", "SOUL.md", "IDENTITY.md"];

/// Characters that files may still take, spent in the order of the prompt.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub(super) per_file: usize,
    pub(super) left: usize,
}

impl Budget {
    /// `None` for a file that is blank, or absent and optional.
    pub(super) fn section(
        &mut self,
        name: &str,
        read: Result<String, FileError>,
    ) -> Option<Section> {
        let text = match read {
            Ok(content) => self.fit(name, normalised(&content)),
            Err(FileError::Missing) if CORE_FILES.contains(&name) => "[MISSING]".to_owned(),
            Err(FileError::Missing) => return None,
            Err(error) => format!("[UNREADABLE: {error}]"),
        };
        (!text.is_empty()).then(|| Section { name: name.to_owned(), text })
    }

    /// A file that is too long keeps 70% of its allowance from its start, and 20% from its end.
    fn fit(&mut self, name: &str, content: String) -> String {
        let (allowed, length) = (self.per_file.min(self.left), content.chars().count());
        self.left -= allowed.min(length);
        if length <= allowed {
            return content;
        }
        let (head, tail) = (allowed * 7 / 10, allowed / 5);
        let cut = length - head - tail;
        let marker = format!("[{cut} characters are cut here. Read {name} for all of it.]");
        format!("{}\n{marker}\n{}", text::head(&content, head), text::tail(&content, tail))
    }
}

/// Equal meaning must give equal bytes, or an editor's habits would empty the cache.
fn normalised(content: &str) -> String {
    let lines: Vec<&str> = content.lines().map(str::trim_end).collect();
    lines.join("\n").trim_matches('\n').to_owned()
}
