//! `bindings` and `session`.

use std::collections::BTreeMap;

use yabby_core::{Account, AgentId, ChatKind};

use super::Resolver;
use crate::choices::PeerKind;
use crate::document::KeyPath;
use crate::file;
use crate::{Agent, Binding, DmScope, Routing};

impl Resolver<'_> {
    pub(super) fn routing(&mut self, agents: &[Agent], default_agent: Option<AgentId>) -> Routing {
        let mut bindings = Vec::new();
        for (index, written) in self.file.bindings.iter().enumerate() {
            match binding(written, agents) {
                Ok(binding) => bindings.push(binding),
                Err((field, why)) => {
                    self.report.error(&KeyPath::of(&format!("bindings.{index}.{field}")), why);
                }
            }
        }
        Routing {
            default_agent,
            bindings,
            dm_scope: self.file.session.dm_scope.unwrap_or(DmScope::Main),
            linked_names: self.linked_names(),
        }
    }

    fn linked_names(&mut self) -> BTreeMap<String, String> {
        let mut names = BTreeMap::new();
        for (name, accounts) in &self.file.session.identity_links {
            let key = KeyPath::of("session.identityLinks").join(name);
            let name = name.trim().to_lowercase();
            // A name stands where an id would, so one that looks like an id could be someone else.
            if name.chars().all(|c| c.is_ascii_digit()) {
                self.report.error(&key, "a linked name needs a letter in it");
            }
            for account in accounts {
                let other = names.insert(account.0.to_lowercase(), name.clone());
                if let Some(other) = other.filter(|other| *other != name) {
                    self.report.error(&key, format!("{} is also linked to {other}", account.0));
                }
            }
        }
        names
    }
}

fn binding(written: &file::Binding, agents: &[Agent]) -> Result<Binding, (&'static str, String)> {
    let missing = |field: &'static str| (field, "every binding needs this".to_owned());
    let agent = AgentId::new(written.agent_id.as_deref().ok_or_else(|| missing("agentId"))?);
    if !agents.iter().any(|known| known.id == agent) {
        return Err(("agentId", format!("there is no agent {agent}; add it to agents.entries")));
    }
    let rule = &written.r#match;
    let channel = rule.channel.as_deref().ok_or_else(|| missing("match.channel"))?;
    let peer = match rule.peer.as_ref().map(|peer| (peer.kind, &peer.id)) {
        None => None,
        Some((Some(PeerKind::Direct), Some(id))) => Some((ChatKind::Direct, id.0.to_lowercase())),
        Some((Some(_), Some(id))) => Some((ChatKind::Group, id.0.to_lowercase())),
        Some(_) => return Err(("match.peer", "a peer needs both kind and id".to_owned())),
    };
    Ok(Binding {
        agent,
        channel: channel.trim().to_lowercase(),
        account: rule.account_id.as_deref().unwrap_or(Account::DEFAULT_ID).trim().to_lowercase(),
        peer,
        dm_scope: written.session.dm_scope,
    })
}
