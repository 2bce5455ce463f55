//! Whether a beat is worth a model call, and where its alert would go.

use yabby_config::{Agent, Config, DmPolicy};
use yabby_core::{Account, Address, Audience, Person};
use yabby_tools::{FileError, View};

use crate::api::Owner;

const PROMPT: &str = "Work through HEARTBEAT.md now, and take up nothing that it does not list. If \
something needs your owner's attention, answer with the message for them and nothing else. \
Otherwise answer with exactly HEARTBEAT_OK.";

pub(crate) struct Beat {
    pub(crate) owner: Person,
    pub(crate) prompt: String,
}

impl Beat {
    /// On Telegram, a direct chat has its user's id.
    pub(crate) fn address(&self) -> Address {
        let account = Account::default_on(&self.owner.channel);
        Address { account, chat: self.owner.id.clone(), thread: None }
    }
}

/// The error says why there is nowhere to deliver.
pub(crate) fn plan(config: &Config, agent: &Agent, owners: &[Owner]) -> Result<Beat, String> {
    let nowhere = |why: &str| Err(format!("it has nowhere to deliver: {why}"));
    let Some(heartbeat) = agent.heartbeat.as_ref().filter(|heartbeat| heartbeat.to_owner) else {
        return nowhere("heartbeat.target is \"none\"");
    };
    match (&config.telegram, owners.first()) {
        (None, _) => nowhere("no chat channel is set up"),
        (Some(telegram), _) if telegram.dm_policy == DmPolicy::Disabled => {
            nowhere("dmPolicy is \"disabled\"")
        }
        (_, None) => nowhere("the bot has no owner yet"),
        (_, Some(owner)) => {
            let prompt = heartbeat.prompt.as_deref().unwrap_or(PROMPT).to_owned();
            Ok(Beat { owner: owner.person.clone(), prompt })
        }
    }
}

/// The error says why there is nothing to do.
pub(crate) async fn has_work(agent: &Agent) -> Result<(), String> {
    if agent.model.is_none() {
        return Err("no model is set up".to_owned());
    }
    let workspace = agent.workspace.clone();
    let read = move || View::open(&workspace, &Audience::Owner)?.read_prompt_file("HEARTBEAT.md");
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
