//! Which tools a turn has, and which rule says so.

use wildmatch::WildMatch;
use yabby_config::{Agent, Confirmation, ExecMode, Scope, ToolProfile, ToolRule};
use yabby_core::{Requester, Role};

const GUESTS_TOOLS: &str = "group:fs group:memory group:web cron session_status sessions_spawn";
/// A tool, and the one without which it would be a way around policy or of no use.
const COMPANIONS: [(&str, &str); 3] = [("process", "exec"), ("undo", "write"), ("delete", "write")];

pub(crate) struct Policy<'a> {
    agent: &'a Agent,
    is_guests: bool,
    /// Those that apply to this turn.
    rules: Vec<&'a ToolRule>,
}

impl<'a> Policy<'a> {
    pub(crate) fn new(agent: &'a Agent, requester: &Requester, room_rules: &'a [ToolRule]) -> Self {
        let is_guests = requester.role == Role::Guest;
        let applies = |rule: &&ToolRule| match &rule.scope {
            Scope::All | Scope::Room => true,
            Scope::Guests => is_guests,
            Scope::Model(name) => agent.model.as_ref().is_some_and(|model| {
                [&model.provider, &model.to_string()]
                    .iter()
                    .any(|own| own.eq_ignore_ascii_case(name))
            }),
            sender => sender.names(&requester.person),
        };
        Self {
            agent,
            is_guests,
            rules: agent.tools.rules.iter().chain(room_rules).filter(applies).collect(),
        }
    }

    /// Either way, with the rule that has decided.
    pub(crate) fn decide(&self, tool: &str) -> Result<String, String> {
        let (tool, mut by) = (&tool.to_lowercase(), "by default".to_owned());
        let granted = |for_all: bool| {
            let rule = self
                .rules
                .iter()
                .find(|r| (r.scope == Scope::All) == for_all && any_matches(&r.also_allow, tool));
            rule.map(|rule| format!("{}.alsoAllow", rule.key))
        };
        if let Some((profile, key)) = &self.agent.tools.profile {
            let has_it = members_of(*profile).split(' ').any(|pattern| matches(pattern, tool));
            by = has_it.then(|| key.clone()).or_else(|| granted(true)).ok_or(key.as_str())?;
        }
        for ToolRule { key, allow, deny, .. } in &self.rules {
            if any_matches(deny, tool) {
                return Err(format!("{key}.deny"));
            } else if !allow.is_empty() {
                by = format!("{key}.allow");
                any_matches(allow, tool).then_some(()).ok_or(by.as_str())?;
            }
        }
        if self.is_guests && !GUESTS_TOOLS.split(' ').any(|pattern| matches(pattern, tool)) {
            by = granted(false).ok_or("the owner's, unless tools.guests.alsoAllow names it")?;
        }
        if tool == "exec" && self.agent.exec.mode == ExecMode::Deny {
            return Err("tools.exec.mode".to_owned());
        }
        match COMPANIONS.iter().find(|(own, _)| own == tool) {
            Some((_, other)) => {
                self.decide(other).map(|_| by).map_err(|why| format!("it goes with {other}: {why}"))
            }
            None => Ok(by),
        }
    }

    pub(crate) fn confirmations(&self, tool: &str) -> Vec<&'a Confirmation> {
        let tool = tool.to_lowercase();
        self.agent.tools.confirmations.iter().filter(|rule| matches(&rule.pattern, &tool)).collect()
    }
}

fn members_of(profile: ToolProfile) -> &'static str {
    match profile {
        ToolProfile::Minimal => "session_status",
        ToolProfile::Coding => {
            "group:fs group:runtime group:web group:sessions group:memory cron group:mcp"
        }
        ToolProfile::Messaging => "message group:sessions group:mcp",
        ToolProfile::Full => "*",
    }
}

fn any_matches(patterns: &[String], tool: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, tool))
}

/// Both are in lower case.
pub(crate) fn matches(pattern: &str, tool: &str) -> bool {
    let members = match pattern {
        "group:fs" => "delete edit list read undo write",
        "group:runtime" => "exec process",
        "group:web" => "web_fetch web_search",
        "group:memory" => "memory_get memory_search",
        "group:sessions" => "session_status sessions_*",
        "group:automation" | "automations" => "cron",
        "group:messaging" => "message",
        "group:openclaw" => "group:web group:memory group:sessions cron message",
        "group:mcp" | "group:plugins" | "bundle-mcp" => "*__*",
        "bash" => "exec",
        _ if pattern.contains('*') => return WildMatch::new(pattern).matches(tool),
        _ => return pattern == tool,
    };
    members.split(' ').any(|member| matches(member, tool))
}
