//! Does one job, and closes its row together with its reply.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use yabby_core::{Clock, Finish, Piece, Usage};
use yabby_runtime::{Agent, Controls, Ending, Origin, Report, Turn};
use yabby_store::{Closing, GatewayStore, Outcome, StoreError, Wake};

use super::job::{Job, Work};
use crate::api::Done;
use crate::channels::Channels;
use crate::daemon::Agents;
use crate::delivery::Courier;
use crate::persist::persist;
use crate::routing::Route;
use crate::status::Inspector;
use crate::terminal::Terminals;
use crate::{heartbeat, notice, reply};

pub(crate) struct Worker {
    pub(crate) agents: Arc<Agents>,
    pub(crate) store: GatewayStore,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) channels: Channels,
    pub(crate) courier: Courier,
    pub(crate) terminals: Arc<Terminals>,
    pub(crate) inspector: Arc<Inspector>,
    /// One permit for each turn that may run at once.
    pub(crate) slots: Semaphore,
    pub(crate) draining: CancellationToken,
    /// Cancelled when a drain has run out of time.
    pub(crate) suspend: CancellationToken,
}

/// What came of a job.
struct Product {
    outcome: Outcome,
    detail: Option<String>,
    reply: Vec<Piece>,
    follow_up: Option<Wake>,
    model: Option<String>,
    usage: Usage,
}

impl Product {
    fn new(outcome: Outcome, detail: Option<String>, notice: Option<&str>) -> Self {
        let reply = notice.map(Piece::plain).into_iter().collect();
        Self { outcome, detail, reply, follow_up: None, model: None, usage: Usage::default() }
    }

    fn answered(notice: &str) -> Self {
        Self::new(Outcome::Answered, None, Some(notice))
    }

    fn silent(why: Option<String>) -> Self {
        Self::new(Outcome::Silent, why, None)
    }

    fn failed(notice: &str) -> Self {
        Self::new(Outcome::Failed, Some(notice.to_owned()), Some(notice))
    }
}

impl Worker {
    /// Fails only if the gateway's own database is unusable. Anything else fails this job alone.
    pub(super) async fn run(&self, job: &Job, stop: &CancellationToken) -> Result<(), StoreError> {
        let attempt = AssertUnwindSafe(persist(|| self.perform(job, stop))).catch_unwind();
        let mut product = match attempt.await {
            Ok(Ok(Some(product))) => product,
            Ok(Ok(None)) => return Ok(()),
            Ok(Err(error)) => {
                tracing::error!("{error}");
                Product::failed(&notice::storage_failed(&error.to_string(), job.reader()))
            }
            Err(_panic) => Product::failed(notice::CRASHED),
        };
        if matches!(job.work, Work::Beat { .. }) && product.outcome == Outcome::Failed {
            self.report_first_failure_only(job, &mut product).await?;
        }
        self.close(job, product).await
    }

    /// `None` leaves the row open for the next start.
    async fn perform(
        &self,
        job: &Job,
        stop: &CancellationToken,
    ) -> Result<Option<Product>, StoreError> {
        let place = job.route.as_ref().and_then(|r| Some((self.agents.get(r.session.agent())?, r)));
        let product = match (&job.work, place) {
            (Work::Close { outcome, detail, notice }, _) => {
                Product::new(*outcome, detail.clone(), notice.as_deref())
            }
            (Work::NewOwner, _) => Product::answered(notice::NEW_OWNER),
            (Work::Stop, _) => Product::answered(notice::STOPPED),
            (_, None) => Product::failed(notice::NO_AGENT),
            (Work::Status { load }, Some((agent, route))) => {
                Product::answered(&self.inspector.chat_status(agent, route, *load).await?)
            }
            (Work::Reset, Some((agent, route))) => {
                agent.reset(route.session.clone()).await?;
                Product::answered(notice::NEW_SESSION)
            }
            (Work::Record(message), Some((agent, route))) => {
                agent.record(job.id, route.session.clone(), message.clone()).await?;
                Product::silent(None)
            }
            (Work::Turn { origin, text }, Some((agent, route))) => {
                let turn = turn(job, route, origin.clone(), text);
                let running = self.run_turn(agent, &turn, stop);
                let report = match &job.reply_to {
                    Some(to) => self.courier.typing_during(to, running).await?,
                    None => running.await?,
                };
                return Ok(self.conclude(job, report));
            }
            (Work::Beat { prompt, .. }, Some((agent, route))) => {
                if let Err(why) = heartbeat::has_work(agent.settings()).await {
                    return Ok(Some(Product::silent(Some(why))));
                }
                let turn = turn(job, route, Origin::Heartbeat, prompt);
                return Ok(self.conclude(job, self.run_turn(agent, &turn, stop).await?));
            }
        };
        Ok(Some(product))
    }

    async fn run_turn(
        &self,
        agent: &Agent,
        turn: &Turn,
        stop: &CancellationToken,
    ) -> Result<Report, StoreError> {
        let _slot = tokio::select! {
            biased;
            () = stop.cancelled() => return Ok(Ending::Stopped.into()),
            () = self.draining.cancelled() => return Ok(Ending::Suspended.into()),
            slot = self.slots.acquire() => slot,
        };
        let began = Instant::now();
        let preview = |preview: yabby_core::Preview<'_>| self.terminals.preview(turn.id, preview);
        let controls = Controls { stop, suspend: &self.suspend, preview: &preview };
        let report = agent.run(turn, &controls).await?;
        let (session, usage, ms) = (&turn.session, report.usage, began.elapsed().as_millis());
        let (tokens_in, cached, tokens_out) = (usage.prompt(), usage.cache_read, usage.output);
        tracing::info!(%session, ms, tokens_in, cached, tokens_out, "a turn ended");
        Ok(report)
    }

    /// Turns the end of a turn into what its chat will see.
    fn conclude(&self, job: &Job, report: Report) -> Option<Product> {
        let product = match &report.ending {
            Ending::Suspended => return None,
            Ending::Stopped => Product::new(Outcome::Stopped, None, None),
            Ending::Answered { text, finish } => self.answer(job, text, *finish),
            Ending::Failed(failure) => {
                let detail = notice::failure(failure, yabby_core::Role::Owner);
                tracing::warn!(row = %job.id, "a turn failed: {}", detail.replace('\n', " "));
                let notice = notice::failure(failure, job.reader());
                Product::new(Outcome::Failed, Some(detail), Some(&notice))
            }
        };
        Some(Product { model: report.model, usage: report.usage, ..product })
    }

    fn answer(&self, job: &Job, text: &str, finish: Finish) -> Product {
        let is_beat = matches!(job.work, Work::Beat { .. });
        let remark = match finish {
            Finish::Complete => None,
            Finish::Length => Some(notice::CUT_SHORT),
            Finish::Refused => Some(notice::DECLINED),
        };
        let text = match (reply::filter(text, is_beat), remark) {
            (None, _) => return Product::silent(None),
            (Some(""), None) if is_beat => return Product::silent(None),
            (Some(""), remark) => return Product::failed(remark.unwrap_or(notice::EMPTY_ANSWER)),
            (Some(text), _) => text,
        };
        let mut product = Product::new(Outcome::Answered, None, remark);
        if let Some(to) = &job.reply_to {
            product.reply.splice(0..0, self.channels.render(&to.account, text));
        }
        if let Work::Beat { owner_session: Some(session), .. } = &job.work {
            let (session, source, text) = (session.clone(), "heartbeat".into(), text.into());
            product.follow_up = Some(Wake::Delivered { session, source, text });
        }
        product
    }

    /// A broken heartbeat would otherwise write to its owner at every beat.
    async fn report_first_failure_only(
        &self,
        job: &Job,
        product: &mut Product,
    ) -> Result<(), StoreError> {
        let Some(route) = &job.route else { return Ok(()) };
        let last = persist(|| self.store.last_beat(route.session.agent().clone())).await?;
        let notice = notice::heartbeat_failed(product.detail.as_deref().unwrap_or_default());
        let told = last.is_some_and(|(_, outcome)| outcome == Outcome::Failed);
        product.reply = Vec::from_iter((!told).then(|| Piece::plain(&notice)));
        Ok(())
    }

    async fn close(&self, job: &Job, product: Product) -> Result<(), StoreError> {
        let Product { outcome, detail, reply, follow_up, model, usage } = product;
        let is_new_owner = matches!(job.work, Work::NewOwner);
        let closing = Closing {
            id: job.id,
            outcome,
            detail,
            session: job.route.as_ref().map(|route| route.session.clone()),
            requester: job.requester.clone(),
            reply_to: job.reply_to.clone(),
            reply,
            follow_up,
            new_owner: job.requester.as_ref().filter(|_| is_new_owner).map(|r| r.person.clone()),
        };
        persist(|| self.store.close(closing.clone(), self.clock.now())).await?;
        if let Some(to) = job.reply_to.as_ref().filter(|_| !closing.reply.is_empty()) {
            self.courier.wake(to).await;
        }
        if self.terminals.is_watched(job.id) {
            let texts: Vec<String> = closing.reply.into_iter().map(|piece| piece.plain).collect();
            let (id, reply, session_key) = (job.id, texts.join("\n\n"), closing.session);
            self.terminals.finish(Done { id, outcome, reply, session_key, model, usage });
        }
        Ok(())
    }
}

fn turn(job: &Job, route: &Route, origin: Origin, text: &str) -> Turn {
    Turn {
        id: job.id,
        session: route.session.clone(),
        audience: route.audience.clone(),
        origin,
        received_at: job.received_at,
        text: text.to_owned(),
    }
}
