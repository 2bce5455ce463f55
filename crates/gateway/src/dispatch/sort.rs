//! Reads an inbox row and decides what it asks for: parse, admit, route.

use yabby_config::Config;
use yabby_core::{
    AgentId, Audience, ChatKind, Inbound, Message, Parsed, Requester, Role, SessionKey, Source,
};
use yabby_runtime::Origin;
use yabby_store::{Approval, InboxRow, Outcome, Wake};

use super::job::{Job, Work};
use crate::admission::{Admission, Verdict, owners_chat};
use crate::command::Command;
use crate::routing::{Route, route};
use crate::setup::Setup;
use crate::{heartbeat, notice, terminal};

pub(super) struct Sorter<'a> {
    pub(super) setup: &'a Setup,
    pub(super) admission: &'a Admission,
}

impl Sorter<'_> {
    /// `None` if the row's channel is off. It stays open until that is on again.
    pub(super) fn sort(&self, row: &InboxRow) -> Option<Job> {
        let mut job = Job::unreadable(row, "the row is damaged");
        job.work = match &row.wake {
            None => return Some(job),
            Some(Wake::Platform { account, raw }) => {
                match self.setup.channel(account)?.parse(raw) {
                    Ok(Parsed::Message(message)) => self.chat_message(&mut job, *message),
                    Ok(Parsed::Housekeeping) => Work::pass_over(Outcome::Silent, "not a message"),
                    Err(why) => {
                        tracing::warn!(row = %job.id, "kept an unreadable {account} event: {why}");
                        Work::pass_over(Outcome::Unreadable, why)
                    }
                }
            }
            Some(Wake::Terminal { agent, text }) => {
                job.requester = Some(terminal::requester());
                job.reply_to = Some(terminal::address());
                job.route = Some(for_owner(SessionKey::main(agent)));
                said(text.clone(), Origin::typed(), Role::Owner)
            }
            Some(Wake::Cancel { session, message }) => {
                job.route = Some(for_owner(session.clone()));
                Work::Cancel(*message)
            }
            Some(Wake::Heartbeat { agent }) => self.beat(&mut job, agent),
            Some(Wake::Delivered { session, text }) => {
                job.route = Some(for_owner(session.clone()));
                Work::Record(Message::Context { source: Source::Heartbeat, text: text.clone() })
            }
            Some(Wake::Notice { text }) => {
                let chat = owners_chat(self.config(), &self.admission.owners());
                job.reply_to = Some(chat.map_or_else(|_| terminal::address(), |(_, chat)| chat));
                Work::Notice(text.clone())
            }
            Some(Wake::Decision { approval, granted }) => {
                self.decision(&mut job, approval, *granted)
            }
        };
        Some(job)
    }

    fn config(&self) -> &Config {
        &self.setup.config
    }

    fn chat_message(&self, job: &mut Job, message: Inbound) -> Work {
        let verdict = self.admission.judge(&message);
        let Inbound { sender, sender_name, chat_kind, reply_to, text, quoted, attachment } =
            message;
        job.reply_to = Some(reply_to.clone());
        let role = match verdict {
            Verdict::Admitted(role) => role,
            Verdict::NewOwner => {
                job.requester = Some(Requester { role: Role::Owner, person: sender });
                return Work::NewOwner;
            }
            Verdict::Unknown => return Work::tell(Outcome::Refused, notice::stranger(&sender)),
            Verdict::WrongCode => return Work::tell(Outcome::Refused, notice::WRONG_CODE),
            Verdict::Ignored(why) => return Work::pass_over(Outcome::Refused, why),
        };
        job.route = route(&self.config().routing, chat_kind, &reply_to, &sender, role);
        job.requester = Some(Requester { role, person: sender });
        match &attachment {
            _ if job.route.is_none() => Work::tell(Outcome::Failed, notice::NO_AGENT),
            Some(kind) if text.is_empty() => Work::tell(Outcome::Refused, notice::unreadable(kind)),
            _ => {
                let sender_name = Some(sender_name);
                said(text, Origin::Chat { sender_name, quoted, attachment, skill: None }, role)
            }
        }
    }

    fn beat(&self, job: &mut Job, agent: &AgentId) -> Work {
        let Some(settings) = self.config().agent(agent) else {
            return Work::pass_over(Outcome::Silent, "the agent is gone");
        };
        let (owner, chat) =
            match heartbeat::target(self.config(), settings, &self.admission.owners()) {
                Ok(target) => target,
                Err(why) => return Work::pass_over(Outcome::Silent, why),
            };
        let owners_route =
            route(&self.config().routing, ChatKind::Direct, &chat, &owner, Role::Owner);
        job.requester = Some(Requester { role: Role::Owner, person: owner });
        job.reply_to = Some(chat);
        job.route = Some(for_owner(SessionKey::heartbeat(agent)));
        let prompt = heartbeat::prompt(settings).to_owned();
        Work::Beat { prompt, owner_session: owners_route.map(|route| route.session) }
    }

    /// An approval never gives its requester more than they have now.
    fn decision(&self, job: &mut Job, approval: &Approval, granted: bool) -> Work {
        let Approval { ask, session, audience, requester, reply_to, .. } = approval.clone();
        if self.admission.role_of(&requester.person) != Some(requester.role) {
            return Work::pass_over(Outcome::Refused, "its requester's access has changed");
        }
        job.requester = Some(requester);
        job.reply_to = Some(reply_to);
        job.route = Some(Route { session, audience });
        let verdict = if granted { "approved" } else { "denied" };
        let text =
            format!("The owner has {verdict} your call: {} {}", ask.call.name, ask.call.arguments);
        Work::Turn { origin: Origin::Decision { call: ask.call, granted }, text }
    }
}

fn for_owner(session: SessionKey) -> Route {
    Route { session, audience: Audience::Owner }
}

fn said(text: String, mut origin: Origin, role: Role) -> Work {
    match Command::parse(&text) {
        None => Work::Turn { origin, text },
        Some(Command::Skill(name)) => {
            if let Origin::Chat { skill, .. } = &mut origin {
                *skill = Some(name);
            }
            Work::Turn { origin, text }
        }
        Some(Command::Reset(by)) => Work::Reset(by),
        Some(Command::Stop) => Work::Stop { turns: 0 },
        Some(Command::Status) => Work::Status { load: 0 },
        Some(Command::Context { detail }) => Work::Context { origin, detail },
        Some(Command::Help) => Work::tell(Outcome::Answered, notice::HELP),
        Some(Command::Approve { code, granted }) if role == Role::Owner => {
            Work::Approve { code, granted }
        }
        Some(Command::Approve { .. }) => Work::tell(Outcome::Refused, notice::ONLY_THE_OWNER),
        Some(Command::Misused(usage)) => Work::tell(Outcome::Refused, usage),
    }
}
