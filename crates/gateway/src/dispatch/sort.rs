//! Reads an inbox row and decides what it asks for: parse, admit, route.

use std::sync::Arc;

use yabby_config::Config;
use yabby_core::{
    AgentId, Audience, ChatKind, Inbound, Message, Parsed, Requester, Role, SessionKey,
};
use yabby_runtime::Origin;
use yabby_store::{InboxRow, Outcome, Wake};

use super::job::{Job, Work};
use crate::admission::{Admission, Verdict};
use crate::channels::Channels;
use crate::command::Command;
use crate::routing::{Route, route};
use crate::{heartbeat, notice, terminal};

pub(crate) struct Sorter {
    pub(crate) config: Arc<Config>,
    pub(crate) channels: Channels,
    pub(crate) admission: Arc<Admission>,
}

impl Sorter {
    /// `None` leaves the row open: its channel is off, and it is answered once that is on again.
    pub(super) fn sort(&self, row: InboxRow) -> Option<Job> {
        let mut job = unreadable(&row, "the row is damaged");
        match row.wake {
            None => {}
            Some(Wake::Platform { account, raw }) => {
                job.work = match self.channels.get(&account)?.parse(&raw) {
                    Ok(Parsed::Message(message)) => self.chat_message(&mut job, *message),
                    Ok(Parsed::Housekeeping) => Work::pass_over(Outcome::Silent, "not a message"),
                    Err(why) => {
                        tracing::warn!(row = %job.id, "kept an unreadable {account} event: {why}");
                        Work::pass_over(Outcome::Unreadable, why)
                    }
                };
            }
            Some(Wake::Terminal { agent, text }) => {
                let requester = terminal::requester();
                job.requester = Some(requester.clone());
                job.reply_to = Some(terminal::address());
                job.route = Some(for_owner(SessionKey::main(&agent)));
                let (sender_name, quoted, attachment) = (None, None, None);
                job.work = said(text, Origin::Chat { requester, sender_name, quoted, attachment });
            }
            Some(Wake::Heartbeat { agent }) => job.work = self.beat(&mut job, &agent),
            Some(Wake::Delivered { session, source, text }) => {
                job.route = Some(for_owner(session));
                job.work = Work::Record(Message::Delivered { source, text });
            }
        }
        Some(job)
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
            Verdict::Refused { why, tell } => {
                let (detail, notice) =
                    (Some(why.to_owned()), tell.then(|| notice::stranger(&sender)));
                return Work::Close { outcome: Outcome::Refused, detail, notice };
            }
        };
        job.route = route(&self.config.routing, chat_kind, &reply_to, &sender, role);
        let requester = Requester { role, person: sender };
        job.requester = Some(requester.clone());
        match &attachment {
            _ if job.route.is_none() => Work::tell(Outcome::Failed, notice::NO_AGENT),
            Some(kind) if text.is_empty() => Work::tell(Outcome::Refused, notice::unreadable(kind)),
            _ => {
                let sender_name = Some(sender_name);
                said(text, Origin::Chat { requester, sender_name, quoted, attachment })
            }
        }
    }

    fn beat(&self, job: &mut Job, agent: &AgentId) -> Work {
        let Some(settings) = self.config.agent(agent) else {
            return Work::pass_over(Outcome::Silent, "the agent is gone");
        };
        let beat = match heartbeat::plan(&self.config, settings, &self.admission.owners()) {
            Ok(beat) => beat,
            Err(why) => return Work::pass_over(Outcome::Silent, why),
        };
        let address = beat.address();
        let owners_chat =
            route(&self.config.routing, ChatKind::Direct, &address, &beat.owner, Role::Owner);
        job.requester = Some(Requester { role: Role::Owner, person: beat.owner });
        job.reply_to = Some(address);
        job.route = Some(for_owner(SessionKey::main(agent).child("heartbeat")));
        Work::Beat { prompt: beat.prompt, owner_session: owners_chat.map(|route| route.session) }
    }
}

/// The job for a row of which nothing could be made.
pub(super) fn unreadable(row: &InboxRow, why: &str) -> Job {
    Job {
        id: row.id,
        received_at: row.received_at,
        requester: None,
        reply_to: None,
        route: None,
        work: Work::pass_over(Outcome::Unreadable, why),
    }
}

fn for_owner(session: SessionKey) -> Route {
    Route { session, audience: Audience::Owner }
}

fn said(text: String, origin: Origin) -> Work {
    match Command::parse(&text) {
        None => Work::Turn { origin, text },
        Some(Command::New) => Work::Reset,
        Some(Command::NewWithText) => Work::tell(Outcome::Refused, notice::NEW_WITH_TEXT),
        Some(Command::Stop) => Work::Stop,
        Some(Command::Status) => Work::Status { load: 0 },
        Some(Command::Help) => Work::tell(Outcome::Answered, notice::HELP),
    }
}
