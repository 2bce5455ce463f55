//! A heartbeat: every reason not to call a model, and then the call.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use sha2::{Digest, Sha256};
use yabby_config::{Heartbeat, Program};
use yabby_core::{AgentId, Errand, Requester, Role, SessionKey, Source, mask_secrets};
use yabby_runtime::{Agent, process};
use yabby_store::{BeatEnd, BeatMemory, Notice, Outcome, Pause, StoreError, Wake};

use super::job::{Job, Work};
use super::product::Product;
use super::sort::Sorter;
use super::worker::Worker;
use crate::directory::Chats;
use crate::heartbeat::{self, Briefing};
use crate::persist::persist;
use crate::routing::Route;
use crate::setup::Setup;

const DAY: SignedDuration = SignedDuration::from_hours(24);
const FAILURES_TO_PAUSE: u32 = 3;
const MAX_REMEMBERED_ALERTS: usize = 100;

impl Sorter {
    pub(super) async fn beat(&self, job: &mut Job, agent: &AgentId) -> Result<Work, StoreError> {
        let (config, owners) = (&self.setup.config, self.inspector.admission.owners());
        let Some(settings) = config.agent(agent) else {
            return Ok(Work::pass_over(Outcome::Silent, "the agent is gone"));
        };
        let hours =
            settings.heartbeat.as_ref().and_then(|heartbeat| heartbeat.active_hours.as_ref());
        if hours.is_some_and(|hours| !hours.include(self.inspector.clock.now())) {
            return Ok(Work::pass_over(Outcome::Silent, heartbeat::OUT_OF_HOURS));
        }
        let place = match heartbeat::target(
            config,
            settings,
            &owners,
            self.inspector.preferences.owners_last_chat(),
        ) {
            Ok(place) => place,
            Err(why) => return Ok(Work::pass_over(Outcome::Silent, why)),
        };
        let former_id = self.inspector.preferences.former_id(&place.address);
        let chat = Chats { config, owners: &owners }.route(&place, former_id.as_deref(), agent);
        let events = persist(|| self.inspector.store.left_for_beat(agent.clone(), job.seq)).await?;
        let owner = Requester { role: Role::Owner, person: self.owners_chat().0 };
        job.language = self.language_of(&owner.person);
        // What a caller wrote never runs with more authority than a caller has.
        let outsider = events.iter().find(|(_, errand)| errand.is_from_webhook());
        job.requester = Some(outsider.map_or(owner, |(_, errand)| errand.task.creator.clone()));
        job.route =
            Some(Route { session: SessionKey::heartbeat(agent), audience: chat.audience.clone() });
        (job.reply_to, job.place) = (Some(place.address.clone()), Some(place));
        Ok(Work::Beat { chat, events })
    }
}

impl Worker {
    /// `None` leaves the row open for the next start.
    pub(super) async fn beat(
        &self,
        setup: &Setup,
        agent: &Agent,
        job: &Job,
        (chat, events): (&Route, &[(i64, Errand)]),
    ) -> Result<Option<Product>, StoreError> {
        let (id, now) = (&agent.settings().id, self.clock.now());
        let rest = |why: &str| Ok(Some(Product::silent(Some(why.to_owned()))));
        let Some(settings) = &agent.settings().heartbeat else {
            return rest("it has been switched off");
        };
        let mut memory = self.store.beat_memory(id.clone()).await?;
        memory.alerts.retain(|(at, _)| now.duration_since(*at) < DAY);
        if let Some(pause) = &memory.pause
            && now.duration_since(pause.at).abs() < DAY
            && !self.store.has_answered_owner(id.clone(), pause.seq).await?
        {
            return rest("it is paused");
        }
        let checklist = match heartbeat::checklist(&setup.config, agent.settings()).await {
            Err(why) if events.is_empty() => return rest(&why),
            found => found.ok(),
        };
        let check = match settings.check.as_ref().filter(|_| checklist.is_some()) {
            Some(program) => run_check(setup, program).await.map(Some),
            None => Ok(None),
        };
        let checked = check
            .as_ref()
            .ok()
            .and_then(Option::as_ref)
            .map(|output| format!("{:x}", Sha256::digest(output)));
        let mut product = match check {
            Ok(_) if checked.is_some() && checked == memory.checked && events.is_empty() => {
                Product::silent(Some("the check's output has not changed".to_owned()))
            }
            Ok(check) => {
                let notes = heartbeat::notes(agent, chat.audience.clone()).await;
                let briefing = Briefing { checklist, notes, check, events, alerts: &memory.alerts };
                let message = briefing.message(agent.settings(), &chat.audience);
                let Some(product) = self.wake_model(setup, agent, job, settings, &message).await?
                else {
                    return Ok(None);
                };
                product
            }
            Err(why) => {
                Product::unattended(Outcome::Failed, format!("heartbeat.check failed: {why}"))
            }
        };
        let is_done =
            matches!(product.outcome, Outcome::Answered | Outcome::Silent | Outcome::Blocked);
        if is_done {
            memory.checked = checked.or(memory.checked);
        }
        remember(&mut memory, &mut product, job, id, now);
        product.record_in(chat.clone(), job, Source::Heartbeat, "");
        if product.outcome == Outcome::Blocked {
            self.report(job, format!("heartbeat of {id}"), &product).await?;
        }
        let last_event = events.last().filter(|_| is_done).map(|(seq, _)| *seq);
        Ok(Some(Product {
            beat: Some(BeatEnd { agent: id.clone(), memory, last_event }),
            ..product
        }))
    }

    async fn wake_model(
        &self,
        setup: &Setup,
        agent: &Agent,
        job: &Job,
        settings: &Heartbeat,
        message: &str,
    ) -> Result<Option<Product>, StoreError> {
        match setup.runtime.vary(agent, settings.model.as_deref(), None) {
            Ok(agent) => self.unattended_turn(setup, &agent, job, heartbeat::CAUSE, message).await,
            Err(why) => Ok(Some(Product::unattended(Outcome::Failed, why))),
        }
    }
}

/// Its exit code is part of its output, as a `grep` that finds nothing needs.
async fn run_check(setup: &Setup, program: &Program) -> Result<String, String> {
    let finished = process::run(program, setup.config.home.root(), &Value::Null).await?;
    let output = match finished.status.code() {
        Some(0) => finished.output,
        Some(code @ ..126) => format!("{}\n(exit code {code})", finished.output),
        _ => finished.success()?,
    };
    Ok(mask_secrets(output.trim()).into_owned())
}

/// Holds back an alert that has been sent within a day, and pauses a beat that keeps failing.
fn remember(
    memory: &mut BeatMemory,
    product: &mut Product,
    job: &Job,
    agent: &AgentId,
    now: Timestamp,
) {
    let gist =
        |text: &str| String::from_iter(text.to_lowercase().chars().filter(|c| c.is_alphanumeric()));
    match product.outcome {
        Outcome::Skipped | Outcome::Stopped => return,
        Outcome::Failed | Outcome::Interrupted => {
            memory.failures += 1;
            let why = product.detail.clone().unwrap_or_default();
            if memory.failures == FAILURES_TO_PAUSE {
                let notice = Notice::HeartbeatPaused { agent: agent.clone(), why: why.clone() };
                product.follow_ups.push(Wake::Notice { notice });
            }
            memory.pause = (memory.failures >= FAILURES_TO_PAUSE).then_some(Pause {
                at: now,
                seq: job.seq,
                why,
            });
            return;
        }
        Outcome::Answered => {
            let alert = format!("{} {}", product.answer.text, product.answer.media.join(" "));
            if memory.alerts.iter().any(|(_, sent)| gist(sent) == gist(&alert)) {
                *product = Product::silent(Some("the same alert was sent within a day".to_owned()));
            } else {
                memory.alerts.insert(0, (now, alert.trim().to_owned()));
                memory.alerts.truncate(MAX_REMEMBERED_ALERTS);
            }
        }
        _ => {}
    }
    (memory.failures, memory.pause) = (0, None);
}
