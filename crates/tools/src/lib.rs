//! The tools that agents call, and the view of a workspace that confines them to an audience.

mod attachments;
mod disk;
mod files;
mod view;

use std::sync::Arc;

use yabby_core::Tool;

pub use disk::{FileError, read_owner_file};
pub use view::{PRIVATE_FILES, SHARED_FILES, View};

/// Every built-in tool.
pub fn built_in() -> Vec<Arc<dyn Tool>> {
    files::all()
}

/// The tools that a `group:` name or an alias stands for.
pub fn group(name: &str) -> &'static [&'static str] {
    match name {
        "group:fs" => &["delete", "edit", "list", "read", "write"],
        "group:automation" | "automations" => &["cron"],
        "group:runtime" | "bash" => &["exec"],
        _ => &[],
    }
}
