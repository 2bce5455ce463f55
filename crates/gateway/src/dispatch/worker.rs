//! Does one job, and closes its row together with its reply.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::json;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use yabby_config::{HookEvent, Reset};
use yabby_core::{Clock, Dialect, Piece, Preview};
use yabby_runtime::{Agent, Controls, Ending, Origin, Report, Turn};
use yabby_store::{Closing, GatewayStore, Outcome, StoreError};

use super::job::{Job, Work};
use super::product::Product;
use crate::api::{Cancel, Done};
use crate::delivery::Courier;
use crate::notifier::Notifier;
use crate::persist::persist;
use crate::routing::Route;
use crate::setup::Setup;
use crate::status::Inspector;
use crate::terminal::{self, Terminals};
use crate::{heartbeat, notice, outlook};

pub(crate) struct Worker {
    pub(crate) store: GatewayStore,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) courier: Courier,
    pub(crate) terminals: Arc<Terminals>,
    pub(crate) inspector: Arc<Inspector>,
    pub(crate) notifier: Notifier,
    pub(crate) draining: CancellationToken,
    /// Cancelled when a drain has run out of time.
    pub(crate) suspend: CancellationToken,
}

impl Worker {
    /// Fails only if the gateway's own database is unusable. Anything else fails this job alone.
    pub(super) async fn run(&self, job: &Job) -> Result<(), StoreError> {
        let setup = self.inspector.live.now();
        let attempt = async {
            let product = match persist(|| self.perform(&setup, job)).await {
                Ok(product) => product?,
                Err(error) => {
                    tracing::error!("{error}");
                    Product::failed(&notice::storage_failed(&error.to_string(), job.reader()))
                }
            };
            let product = self.hush_repeated_failure(job, product).await;
            let account = job.reply_to.as_ref().map(|to| &to.account);
            let render =
                |(text, dialect): &(String, Dialect)| Some(setup.render(account?, text, *dialect));
            Some((product.reply.iter().filter_map(render).flatten().collect(), product))
        };
        match AssertUnwindSafe(attempt).catch_unwind().await {
            Ok(Some((pieces, product))) => self.close(job, product, pieces).await,
            Ok(None) => Ok(()),
            Err(_panic) => {
                let pieces = vec![Piece::plain(notice::CRASHED)];
                self.close(job, Product::failed(notice::CRASHED), pieces).await
            }
        }
    }

    /// `None` leaves the row open for the next start.
    async fn perform(&self, setup: &Setup, job: &Job) -> Result<Option<Product>, StoreError> {
        let place =
            job.route.as_ref().and_then(|r| Some((setup.runtime.agent(r.session.agent())?, r)));
        let product = match (&job.work, place) {
            (Work::Close { outcome, detail, notice }, _) => {
                Product::new(*outcome, detail.clone(), notice.as_deref())
            }
            (Work::Notice(text), _) => Product::answered(text),
            (Work::NewOwner, _) => Product::answered(notice::NEW_OWNER),
            (Work::Cancel(_), _) => Product::silent(None),
            (Work::Stop { turns }, _) => {
                self.notifier.tell(HookEvent::CommandStop, || job.for_hooks());
                Product::answered(&notice::stopped(*turns))
            }
            (Work::Approve { code, granted }, _) => {
                let approval =
                    self.store.decide(code.clone(), *granted, job.id, self.clock.now()).await?;
                let product = Product::answered(notice::decided(approval.is_some(), *granted));
                let at_terminal =
                    approval.filter(|approval| approval.reply_to == terminal::address());
                let continues_in =
                    at_terminal.map(|a| Cancel { id: job.id.sequel(), session_key: a.session });
                Product { continues_in, ..product }
            }
            (_, None) => Product::failed(notice::NO_AGENT),
            (_, Some((agent, route))) => {
                return self.perform_in_session(setup, job, agent, route).await;
            }
        };
        Ok(Some(product))
    }

    async fn perform_in_session(
        &self,
        setup: &Setup,
        job: &Job,
        agent: &Agent,
        route: &Route,
    ) -> Result<Option<Product>, StoreError> {
        let turn = match &job.work {
            Work::Status { load } => {
                return Ok(Some(Product::answered(
                    &self.inspector.chat_status(agent, route, *load).await?,
                )));
            }
            Work::Reset(by) => {
                agent.reset(route.session.clone(), route.audience.clone(), *by).await?;
                let event =
                    if *by == Reset::New { HookEvent::CommandNew } else { HookEvent::CommandReset };
                self.notifier.tell(event, || job.for_hooks());
                return Ok(Some(Product::answered(notice::NEW_SESSION)));
            }
            Work::Record(message) => {
                agent.record(job.id, route.session.clone(), message.clone()).await?;
                return Ok(Some(Product::silent(None)));
            }
            Work::Beat { prompt, .. } => {
                match heartbeat::has_work(&setup.config, agent.settings()).await {
                    Ok(()) => job.turn(&Origin::Heartbeat, prompt),
                    Err(why) => return Ok(Some(Product::silent(Some(why)))),
                }
            }
            Work::Context { origin, .. } => job.turn(origin, outlook::PLACEHOLDER),
            Work::Turn { origin, text } => job.turn(origin, text),
            _ => None,
        };
        let Some(turn) = turn else { return Ok(Some(Product::failed(notice::NO_AGENT))) };
        let running = self.run_turn(setup, agent, job, &turn);
        let report = match (&job.work, &job.reply_to) {
            (Work::Context { detail, .. }, _) => {
                return Ok(Some(match outlook::of_turn(agent, &turn).await {
                    Ok(next) => Product::answered(&outlook::describe(&next, *detail, job.reader())),
                    Err(why) => Product::failed(&why),
                }));
            }
            (Work::Turn { .. }, Some(to)) => self.courier.typing_during(to, running).await?,
            _ => running.await?,
        };
        Product::of_turn(job, report, self.clock.now())
    }

    async fn run_turn(
        &self,
        setup: &Setup,
        agent: &Agent,
        job: &Job,
        turn: &Turn,
    ) -> Result<Report, StoreError> {
        let _slot = tokio::select! {
            biased;
            () = job.stop.cancelled() => return Ok(Ending::Stopped.into()),
            () = self.draining.cancelled() => return Ok(Ending::Suspended.into()),
            slot = setup.slots.acquire() => slot,
        };
        if matches!(turn.origin, Origin::Chat { .. }) {
            self.tell_of_message(HookEvent::MessageReceived, job, &turn.text);
        }
        let began = Instant::now();
        let preview = |preview: Preview<'_>| self.terminals.preview(turn.id, preview);
        let controls = Controls { stop: &job.stop, suspend: &self.suspend, preview: &preview };
        let report = agent.run(turn, &controls).await?;
        let (session, usage, ms) = (&turn.session, report.usage, began.elapsed().as_millis());
        let (tokens_in, cached, tokens_out) = (usage.prompt(), usage.cache_read, usage.output);
        tracing::info!(%session, ms, tokens_in, cached, tokens_out, "a turn ended");
        Ok(report)
    }

    fn tell_of_message(&self, event: HookEvent, job: &Job, text: &str) {
        self.notifier.tell(event, || {
            let mut input = job.for_hooks();
            input["message"] = json!(text);
            input
        });
    }

    /// A broken heartbeat would otherwise write to its owner at every beat.
    async fn hush_repeated_failure(&self, job: &Job, mut product: Product) -> Product {
        if let (Work::Beat { .. }, Outcome::Failed, Some(key)) =
            (&job.work, product.outcome, job.session())
        {
            let last = self.store.last_beat(key.agent().clone()).await;
            let was_told = matches!(last, Ok(Some((_, Outcome::Failed))));
            let text = notice::heartbeat_failed(product.detail.as_deref().unwrap_or_default());
            product.reply = Vec::from_iter((!was_told).then_some((text, Dialect::Plain)));
        }
        product
    }

    async fn close(
        &self,
        job: &Job,
        product: Product,
        pieces: Vec<Piece>,
    ) -> Result<(), StoreError> {
        let Product { outcome, detail, follow_ups, approvals, model, usage, continues_in, .. } =
            product;
        let is_new_owner = matches!(job.work, Work::NewOwner);
        let closing = Closing {
            id: job.id,
            outcome,
            detail,
            session: job.session().cloned(),
            requester: job.requester.clone(),
            reply_to: job.reply_to.clone(),
            reply: pieces,
            follow_ups,
            approvals,
            new_owner: job.requester.as_ref().filter(|_| is_new_owner).map(|r| r.person.clone()),
        };
        persist(|| self.store.close(closing.clone(), self.clock.now())).await?;
        match &job.reply_to {
            Some(to) if *to == terminal::address() => {
                let texts: Vec<String> =
                    closing.reply.into_iter().map(|piece| piece.plain).collect();
                texts
                    .iter()
                    .for_each(|text| self.tell_of_message(HookEvent::MessageSent, job, text));
                let (id, reply, session_key) = (job.id, texts.join("\n\n"), closing.session);
                self.terminals.finish(Done {
                    id,
                    outcome,
                    reply,
                    session_key,
                    model,
                    usage,
                    continues_in,
                });
            }
            Some(to) if !closing.reply.is_empty() => self.courier.wake(to).await,
            _ => {}
        }
        Ok(())
    }
}
