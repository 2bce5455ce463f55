//! Whether a beat is worth a model call, and where its alert would go.

use yabby_config::{Agent, Config};
use yabby_core::{Address, Audience, Person, ToolContext};
use yabby_tools::{FileError, View};

use crate::admission::owners_chat;
use crate::api::Owner;

const PROMPT: &str = "Work through HEARTBEAT.md now, and take up nothing that it does not list. If \
something needs your owner's attention, answer with the message for them and nothing else. \
Otherwise answer with exactly HEARTBEAT_OK: any other word is sent to them.";

pub(crate) fn prompt(agent: &Agent) -> &str {
    agent.heartbeat.as_ref().and_then(|heartbeat| heartbeat.prompt.as_deref()).unwrap_or(PROMPT)
}

/// The error says why there is nowhere to deliver.
pub(crate) fn target(
    config: &Config,
    agent: &Agent,
    owners: &[Owner],
) -> Result<(Person, Address), String> {
    match agent.heartbeat.as_ref().is_some_and(|heartbeat| heartbeat.to_owner) {
        true => owners_chat(config, owners),
        false => Err("heartbeat.target is \"none\""),
    }
    .map_err(|why| format!("it has nowhere to deliver: {why}"))
}

/// The error says why there is nothing to do.
pub(crate) async fn has_work(config: &Config, agent: &Agent) -> Result<(), String> {
    if agent.model.is_none() {
        return Err("no model is set up".to_owned());
    }
    let (workspace, home) = (agent.workspace.clone(), config.home.root().to_owned());
    let reach = ToolContext { workspace, home, audience: Audience::Owner, mounts: Vec::new() };
    let read = move || View::open(&reach)?.read_prompt_file("HEARTBEAT.md");
    match tokio::task::spawn_blocking(read).await.map_err(|panic| panic.to_string())? {
        Ok(checklist) if lists_something(&checklist) => Ok(()),
        Ok(_) => Err("HEARTBEAT.md lists nothing".to_owned()),
        Err(FileError::Missing) => Err("there is no HEARTBEAT.md".to_owned()),
        Err(error) => Err(format!("HEARTBEAT.md cannot be read: {error}")),
    }
}

/// Headings, comments, bare bullets and empty boxes are only a checklist's frame.
fn lists_something(checklist: &str) -> bool {
    let mut parts = checklist.split("<!--");
    let first = parts.next();
    let after_comments = parts.map(|part| part.split_once("-->").map_or(part, |(_, after)| after));
    let visible: String = first.into_iter().chain(after_comments).collect();
    visible.lines().map(str::trim).any(|line| {
        let is_heading = line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
        let content = line.trim_start_matches(|c: char| c.is_ascii_digit()).replace("[x]", "");
        !is_heading && content.contains(char::is_alphanumeric)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_item_makes_a_checklist_worth_a_model_call() {
        assert!(!lists_something("# Checks\n<!-- for example:\n- rent -->\n- [ ]\n1. \n---\n"));
        assert!(lists_something("# Checks\n<!-- note --> - [ ] 交房租\n"));
        assert!(lists_something("#ops is quiet?"));
    }
}
