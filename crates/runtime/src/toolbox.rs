//! The tools that policy leaves an agent, and the checks that a call passes before it runs.

use std::sync::{Arc, OnceLock};

use jsonschema::Validator;
use serde_json::{Map, Value};
use wildmatch::WildMatch;
use yabby_config::ToolRule;
use yabby_core::{AgentId, Ask, Replay, Tool, ToolCall, ToolContext, ToolResult, ToolSpec, text};
use yabby_store::Layer;

use crate::hooks::{Ruling, TurnHooks};
use crate::{Controls, Item, Presence};

const PENDING: &str =
    "Not run yet: it is pending approval. You will be told what the owner decides.";

/// The name by which policy governs a job's commands.
pub(crate) const EXEC: &str = "exec";

const MAX_PROBLEMS: usize = 5;
const MAX_PROBLEM_CHARS: usize = 200;

pub(crate) struct Toolbox {
    /// Sorted by name, so that equal sets give equal prompts.
    tools: Vec<Offered>,
    denied: Vec<String>,
}

struct Offered {
    spec: ToolSpec,
    tool: Arc<dyn Tool>,
    /// Built on first use: an idle gateway should not pay for it.
    validator: OnceLock<Result<Validator, String>>,
}

impl Toolbox {
    pub(crate) fn new(agent: &AgentId, all: &[Arc<dyn Tool>], rules: &[ToolRule]) -> Self {
        let offer = |tool: &Arc<dyn Tool>| Offered {
            spec: tool.spec(),
            tool: tool.clone(),
            validator: OnceLock::new(),
        };
        let mut tools: Vec<Offered> = all.iter().map(offer).collect();
        for pattern in rules.iter().flat_map(|rule| rule.allow.iter().chain(&rule.deny)) {
            if !tools
                .iter()
                .map(|offered| &*offered.spec.name)
                .chain([EXEC])
                .any(|name| matches(pattern, name))
            {
                tracing::warn!(%agent, "{pattern:?} in tools.allow or tools.deny matches no tool");
            }
        }
        tools.sort_by(|a, b| a.spec.name.cmp(&b.spec.name));
        let is_denied = |o: &mut Offered| !rules.iter().all(|rule| permits(rule, &o.spec.name));
        let denied = tools.extract_if(.., is_denied).map(|offered| offered.spec.name).collect();
        Self { tools, denied }
    }

    pub(crate) fn items(&self) -> Vec<Item> {
        let offered = self.tools.iter().map(|Offered { spec, .. }| {
            Item::new(
                Layer::Tools,
                &spec.name,
                &serde_json::json!(spec).to_string(),
                Presence::Whole,
            )
        });
        let why = "tools.allow or tools.deny rules it out";
        offered
            .chain(self.denied.iter().map(|name| Item::left_out(Layer::Tools, name, why)))
            .collect()
    }

    pub(crate) fn specs(&self) -> Vec<ToolSpec> {
        self.tools.iter().map(|offered| offered.spec.clone()).collect()
    }

    pub(crate) fn is_unsafe_to_repeat(&self, call: &ToolCall) -> bool {
        self.find(&call.name).is_ok_and(|offered| offered.tool.replay() == Replay::Unsafe)
    }

    /// An error is written for the model, so that it can mend the call.
    pub(crate) async fn call(
        &self,
        reach: &ToolContext,
        hooks: &TurnHooks<'_>,
        call: &ToolCall,
        approved: bool,
        controls: &Controls<'_>,
    ) -> ToolResult {
        let mut awaits = None;
        let outcome = async {
            let offered = self.find(&call.name)?;
            let name = &offered.spec.name;
            let mend = |problem| format!("Not run: {problem}. Call {name} again with that mended.");
            let written = offered.check(&call.arguments).map_err(mend)?;
            let (arguments, question) =
                match hooks.before_tool(name, written.clone(), approved).await {
                    Ruling::Deny(reason) => return Err(format!("Denied: {reason}")),
                    Ruling::Allow(arguments) => (arguments, None),
                    Ruling::Ask(arguments, reason) => (arguments, Some(reason)),
                };
            if arguments != written {
                let spoilt =
                    |problem| format!("Denied: a hook's rewrite of it is not valid: {problem}");
                offered.check(&arguments.to_string()).map_err(spoilt)?;
            }
            let question = match question {
                None if !approved => offered.tool.question(reach, &arguments).await,
                asked => asked,
            };
            if let Some(reason) = question.filter(|_| !(controls.is_approved)(name, &arguments)) {
                let call = ToolCall {
                    name: name.clone(),
                    arguments: arguments.to_string(),
                    id: call.id.clone(),
                };
                awaits = Some(Ask { call, reason });
                return Ok(PENDING.to_owned());
            }
            let mut outcome = offered.tool.call(reach, arguments.clone()).await;
            hooks.after_tool(name, &arguments, &mut outcome).await;
            outcome
        };
        let result = ToolResult::of(call, outcome.await);
        ToolResult { awaits, ..result }
    }

    fn find(&self, name: &str) -> Result<&Offered, String> {
        let is_it = |own: &str| own == name || (name, own) == ("automations", "cron");
        self.tools.iter().find(|offered| is_it(&offered.spec.name)).ok_or_else(|| {
            let names: Vec<&str> = self.tools.iter().map(|o| o.spec.name.as_str()).collect();
            format!("You have no tool called {name:?}. Your tools: [{}].", names.join(", "))
        })
    }
}

impl Offered {
    fn check(&self, written: &str) -> Result<Value, String> {
        let written = if written.trim().is_empty() { "{}" } else { written };
        let mut fields: Map<String, Value> = serde_json::from_str(written)
            .map_err(|error| format!("the arguments are not a JSON object ({error})"))?;
        // Models often write null for an argument that they mean to leave out.
        fields.retain(|_, value| !value.is_null());
        let arguments = Value::Object(fields);

        let compile =
            || jsonschema::validator_for(&self.spec.parameters).map_err(|e| e.to_string());
        let validator = self.validator.get_or_init(compile).as_ref()?;
        let describe = |error: jsonschema::ValidationError<'_>| {
            let problem = format!("arguments{}: {}", error.instance_path(), error.masked());
            text::abridge(&problem, MAX_PROBLEM_CHARS).into_owned()
        };
        let problems: Vec<String> =
            validator.iter_errors(&arguments).take(MAX_PROBLEMS).map(describe).collect();
        if problems.is_empty() { Ok(arguments) } else { Err(problems.join("; ")) }
    }
}

pub(crate) fn permits(rule: &ToolRule, tool: &str) -> bool {
    let names = |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, tool));
    (rule.allow.is_empty() || names(&rule.allow)) && !names(&rule.deny)
}

fn matches(pattern: &str, tool: &str) -> bool {
    let pattern = pattern.trim().to_lowercase();
    yabby_tools::group(&pattern).contains(&tool) || WildMatch::new(&pattern).matches(tool)
}
