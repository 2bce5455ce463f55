//! The file tools. Each is a description and a blocking function over an audience's [`View`].

mod edit;
mod read;

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use yabby_core::{Replay, Tool, ToolContext, ToolSpec};

use crate::{FileError, View};

const MAX_LISTED: usize = 500;

/// Held while a file changes, so that two sessions' edits of one file both take effect.
pub(crate) static CHANGING: Mutex<()> = Mutex::new(());

/// Gets the call's `path`, and all its arguments.
type Action = fn(&View, &str, &Value) -> Result<String, Failure>;

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{0}")]
    Arguments(String),
}

struct FileTool {
    spec: ToolSpec,
    replay: Replay,
    action: Action,
}

impl FileTool {
    fn describe(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSpec {
        let parameters = json!({
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": false,
        });
        ToolSpec { name: name.to_owned(), description: description.to_owned(), parameters }
    }
}

fn path_schema() -> Value {
    json!({ "type": "string", "description": "Relative path, such as plans/trip.md" })
}

pub(crate) fn all() -> Vec<Arc<dyn Tool>> {
    let tools = [read::tool(), edit::tool(), write_tool(), list_tool(), delete_tool()];
    tools.into_iter().map(|tool| Arc::new(tool) as Arc<dyn Tool>).collect()
}

#[async_trait]
impl Tool for FileTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn replay(&self) -> Replay {
        self.replay
    }

    async fn call(&self, context: &ToolContext, arguments: Value) -> Result<String, String> {
        let (context, action) = (context.clone(), self.action);
        let (verb, changes) = (self.spec.name.clone(), self.replay != Replay::Repeatable);
        let work = move || {
            let _guard = changes.then(|| CHANGING.lock());
            let path = arguments["path"].as_str().unwrap_or(".");
            let view = View::open(&context).map_err(Failure::from);
            let outcome = view.and_then(|view| action(&view, path, &arguments));
            outcome.map_err(|failure| format!("Cannot {verb} {path}: {failure}."))
        };
        tokio::task::spawn_blocking(work)
            .await
            .map_err(|error| format!("The tool failed: {error}"))?
    }
}

fn write_tool() -> FileTool {
    let spec = FileTool::describe(
        "write",
        "Create a text file, or replace all of one. Makes missing folders.",
        json!({ "path": path_schema(), "content": { "type": "string" } }),
        &["path", "content"],
    );
    let action: Action = |view, path, arguments| {
        let content = arguments["content"].as_str().unwrap_or_default();
        view.write(path, content)?;
        Ok(format!("Wrote {} bytes to {path}.", content.len()))
    };
    FileTool { spec, replay: Replay::Idempotent, action }
}

fn list_tool() -> FileTool {
    let spec = FileTool::describe(
        "list",
        "List a folder, by default the workspace.",
        json!({ "path": path_schema() }),
        &[],
    );
    let action: Action = |view, path, _| {
        let mut entries = view.list(path)?;
        entries.sort();
        let line = |(name, size): &(String, Option<u64>)| match size {
            Some(bytes) => format!("{name} ({bytes} bytes)"),
            None => format!("{name}/"),
        };
        let mut lines: Vec<String> = entries.iter().take(MAX_LISTED).map(line).collect();
        match entries.len() {
            0 => lines.push("[The folder is empty.]".to_owned()),
            1..=MAX_LISTED => {}
            count => lines.push(format!("[And {} more.]", count - MAX_LISTED)),
        }
        Ok(lines.join("\n"))
    };
    FileTool { spec, replay: Replay::Repeatable, action }
}

fn delete_tool() -> FileTool {
    let spec = FileTool::describe(
        "delete",
        "Delete a file or an empty folder, for good.",
        json!({ "path": path_schema() }),
        &["path"],
    );
    let action: Action = |view, path, _| {
        view.delete(path)?;
        Ok(format!("Deleted {path}."))
    };
    FileTool { spec, replay: Replay::Unsafe, action }
}
