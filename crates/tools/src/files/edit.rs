//! The `edit` tool: exact replacements, all of them or none.

use serde_json::{Value, json};
use yabby_core::{Replay, ToolSpec, text};

use super::{Failure, FileTool, path_schema};
use crate::view::View;

pub(super) fn tool() -> FileTool {
    let edit = json!({
        "type": "object",
        "properties": { "oldText": { "type": "string" }, "newText": { "type": "string" } },
        "required": ["oldText", "newText"],
    });
    let spec = ToolSpec::new(
        "edit",
        "Replace passages in a text file. Each oldText must occur exactly once in it.",
        json!({
            "path": path_schema(),
            "edits": { "type": "array", "items": edit, "minItems": 1, "maxItems": 100 },
        }),
        &["path", "edits"],
    )
    .closed();
    // An edit that adds a line would add it again.
    FileTool { spec, replay: Replay::Unsafe, action: run }
}

fn run(view: &View, path: &str, arguments: &Value) -> Result<String, Failure> {
    let field = |edit: &Value, name: &str| text::unix_line_ends(edit[name].as_str().unwrap_or(""));
    let edits: Vec<(String, String)> = (arguments["edits"].as_array().into_iter().flatten())
        .map(|edit| (field(edit, "oldText"), field(edit, "newText")))
        .collect();
    let edited = apply(&view.read(path)?, &edits).map_err(Failure::Arguments)?;
    view.write(path, &if view.has_crlf(path) { edited.replace('\n', "\r\n") } else { edited })?;
    Ok(format!("Edited {path}."))
}

fn apply(original: &str, edits: &[(String, String)]) -> Result<String, String> {
    let mut spans = Vec::new();
    for (number, (old, new)) in (1..).zip(edits) {
        let problem = match (original.find(old), original.rfind(old)) {
            (Some(first), Some(last)) if first == last => {
                spans.push((first..first + old.len(), new));
                continue;
            }
            (None, _) => "is not in the file; read it and copy the text exactly",
            _ if old.is_empty() => "is empty; to add text, quote the line before it",
            _ => "occurs more than once; quote more of what is around it",
        };
        return Err(format!("the oldText of edit {number} {problem}. Nothing was changed"));
    }
    spans.sort_by_key(|(span, _)| span.start);
    if spans.array_windows().any(|[(earlier, _), (later, _)]| earlier.end > later.start) {
        return Err("two edits overlap; join them into one. Nothing was changed".to_owned());
    }
    let mut edited = original.to_owned();
    for (span, new) in spans.into_iter().rev() {
        edited.replace_range(span, new);
    }
    Ok(edited)
}
