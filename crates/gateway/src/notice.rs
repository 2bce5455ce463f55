//! Everything that Yabby itself says in a chat. Notices are sent as plain text, so what they quote
//! can never become markup. Details of the machine and the config are for the owner alone.

use serde_json::{Map, Value};
use yabby_core::{ModelErrorKind, Person, Role, text};
use yabby_runtime::Failure;
use yabby_store::Approval;

pub const HOW_TO_ADD_A_MODEL: &str = "No model is set up. Set one of these in the environment, or \
in the .env file in Yabby's home, where it takes effect at once:
  ANTHROPIC_API_KEY=...
  OPENAI_API_KEY=...   (with OPENAI_BASE_URL=... for a compatible server)
  OLLAMA_HOST=127.0.0.1:11434";

pub(crate) const HELP: &str = "Write to me as you would to anyone. Or use a command:
/new or /reset: start a fresh conversation
/stop: stop what I am doing, and drop the messages that wait
/status: the model and the size of this conversation
/context: what is in the prompt, and what is not
/skill NAME: use a skill; by itself, list them
/approve CODE once or deny: settle a call that waits for the owner
/help: this list";

pub(crate) const NEW_OWNER: &str =
    "You are now this bot's owner, and the code is spent. Say hello!";
pub(crate) const NEW_SESSION: &str = "Started a fresh conversation. Memory files are kept.";
pub(crate) const WRONG_CODE: &str = "That is not the code. `yabby status` shows it.";
pub(crate) const STOPPED_ELSEWHERE: &str =
    "Your message was stopped from another chat or the terminal.";
pub(crate) const ONLY_THE_OWNER: &str = "Only the owner can approve a call.";
pub(crate) const OWNER_ASKED: &str = "That needs the owner's approval. I have asked for it.";
pub(crate) const NOTHING_TO_STOP: &str = "Nothing is running.";
pub(crate) const OVERLOADED: &str = "Too many messages are waiting, so this one was not taken. \
Send it again once I have caught up, or send /stop.";
pub(crate) const NO_AGENT: &str = "No agent is set up to answer this chat. Its owner can add a \
binding, or mark an agent as the default.";
pub(crate) const EMPTY_ANSWER: &str = "The model sent an empty answer. Please ask again.";
pub(crate) const CUT_SHORT: &str = "The answer was cut off at the model's length limit.";
pub(crate) const DECLINED: &str = "The model's provider declined to answer this.";
pub(crate) const CRASHED: &str = "Yabby hit a bug of its own while answering this message. The \
log has the details. Please try again.";

/// Goes in front of a message, so it must be short and mean the same in every markup.
pub(crate) const POSSIBLE_REPEAT: &str = "(possible repeat)\n";

/// A longer argument is shown in full by `yabby sessions show`.
const MAX_ARGUMENT_CHARS: usize = 4_000;

pub(crate) fn stopped(turns: usize) -> String {
    match turns.saturating_sub(1) {
        0 => "Stopped.".to_owned(),
        waiting => format!("Stopped. Waiting messages dropped: {waiting}."),
    }
}

pub(crate) fn question(Approval { code, ask, session, requester, .. }: &Approval) -> String {
    let asker = match requester.role {
        Role::Owner => String::new(),
        Role::Guest => format!(" for the guest {}", requester.person),
    };
    // Each by itself, so that a long one cannot push another out of sight.
    let fields: Map<String, Value> = serde_json::from_str(&ask.call.arguments).unwrap_or_default();
    let shown = fields.iter().map(|(name, value)| {
        format!("\n  {name}: {}", text::abridge(&value.to_string(), MAX_ARGUMENT_CHARS))
    });
    let mut arguments = String::from_iter(shown);
    if fields.values().any(|value| value.to_string().chars().count() > MAX_ARGUMENT_CHARS) {
        arguments.push_str(&format!("\n(See the rest with: yabby sessions show {session})"));
    }
    format!(
        "Agent {} wants to run this{asker}:\n{}{arguments}\nIt needs approval: {}\n\nWithin 30 \
         minutes, send one of:\n/approve {code} once\n/approve {code} deny",
        session.agent(),
        ask.call.name,
        ask.reason,
    )
}

pub(crate) fn decided(was_waiting: bool, granted: bool) -> &'static str {
    match (was_waiting, granted) {
        (false, _) => "No call waits under that code. It may have been settled, or have expired.",
        (true, true) => "Approved.",
        (true, false) => "Denied.",
    }
}

pub(crate) fn bad_config(problem: &str) -> String {
    format!("The config has a problem, so Yabby is running on the last one that worked.\n{problem}")
}

pub(crate) fn stranger(person: &Person) -> String {
    format!(
        "This bot is private. If it is yours, send the code that Yabby printed when it started. \
         Otherwise, ask its owner to allow your id: {}",
        person.id
    )
}

pub(crate) fn unreadable(kind: &str) -> String {
    format!("I can only read text, so I could not take that {kind}.")
}

pub(crate) fn storage_failed(why: &str, reader: Role) -> String {
    with_detail("This conversation's database cannot be used.", why, reader)
}

pub(crate) fn heartbeat_failed(why: &str) -> String {
    format!("The heartbeat failed. You will not be told again until one has worked.\n{why}")
}

pub(crate) fn failure(failure: &Failure, reader: Role) -> String {
    match failure {
        Failure::NoModel if reader == Role::Owner => HOW_TO_ADD_A_MODEL.to_owned(),
        Failure::NoModel => {
            "This bot has no model to answer with. Please tell its owner.".to_owned()
        }
        Failure::Model(error) => with_detail(model_failure(error.kind), &error.detail, reader),
        Failure::TooManySteps(steps) => format!(
            "I stopped after {steps} steps without finishing. Tell me to go on if you want me to."
        ),
        Failure::TimedOut(limit) => format!(
            "I stopped after {} without finishing. Tell me to go on if you want me to.",
            text::span(*limit)
        ),
        Failure::Parked(crashes) => format!(
            "Yabby went down {crashes} times while working on your message, so it has set that \
             message aside. You can send it again."
        ),
        Failure::AudienceChanged => "Your access changed while Yabby was restarting, so your last \
             message was not finished. Please send it again."
            .to_owned(),
        Failure::NoSuchSkill { why: Some(why), .. } if reader == Role::Owner => {
            format!("That skill cannot be used: {why}.")
        }
        Failure::NoSuchSkill { available, .. } if available.is_empty() => {
            "There are no skills to use.".to_owned()
        }
        Failure::NoSuchSkill { available, .. } => {
            format!("Send /skill and one of these: {}", available.join(", "))
        }
        Failure::Workspace(why) => with_detail(
            "The agent's workspace cannot be opened. Send your message again once it is back.",
            why,
            reader,
        ),
    }
}

fn model_failure(kind: ModelErrorKind) -> &'static str {
    match kind {
        ModelErrorKind::Transient(_) => {
            "The model is not available just now. Your message is saved; write again in a while \
             and I will pick it up."
        }
        ModelErrorKind::BadKey => {
            "The model's provider refused the API key. Your message is saved."
        }
        ModelErrorKind::OutOfCredit => {
            "The account with the model's provider is out of credit. Your message is saved."
        }
        ModelErrorKind::Overflow => {
            "This conversation has grown too long for the model. Send /new to start a fresh one."
        }
        ModelErrorKind::Rejected => {
            "The model could not take this request. Your message is saved; if this goes on, /new \
             may help."
        }
    }
}

fn with_detail(summary: &str, detail: &str, reader: Role) -> String {
    match reader {
        Role::Owner => format!("{summary}\nCause: {detail}"),
        Role::Guest => summary.to_owned(),
    }
}
