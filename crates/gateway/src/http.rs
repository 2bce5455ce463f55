//! Health checks for anyone on this machine, and the CLI's routes for whoever has a token.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio_util::sync::CancellationToken;
use tower::ServiceBuilder;
use tower::limit::GlobalConcurrencyLimitLayer;
use yabby_config::can_wait_for_heartbeat;
use yabby_core::{
    Audience, Cause, ChatName, Destination, Errand, InboxId, Payload, Person, Requester,
    SessionKey, SessionTarget, Task,
};
use yabby_scheduler::{Actor, JobError};
use yabby_store::{Outcome, Pairing, PairingRequest, StoreError, Wake};

use crate::api::{
    self, Approve, Cancel, Done, Event, JobOutcome, JobRequest, Look, Outlook, Paired, Pairings,
    Say, Status, SystemEvent,
};
use crate::outlook::outlook;
use crate::status::Inspector;
use crate::terminal::{self, Terminals, Watch};

/// Further requests wait their turn.
const MAX_CONCURRENT_REQUESTS: usize = 64;
const MAX_MISSED_AT_ONCE: u32 = 100;

pub(crate) struct Server {
    pub(crate) inspector: Arc<Inspector>,
    pub(crate) terminals: Arc<Terminals>,

    pub(crate) draining: CancellationToken,
}

type Shared = State<Arc<Server>>;

struct Refusal(StatusCode, String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, error.to_string())
    }
}

pub(crate) fn router(server: Server) -> Router {
    let (webhooks, server) = (crate::webhooks::router(server.inspector.clone()), Arc::new(server));
    let guards = ServiceBuilder::new()
        .layer(middleware::from_fn_with_state(server.clone(), authenticate))
        .layer(GlobalConcurrencyLimitLayer::new(MAX_CONCURRENT_REQUESTS))
        .layer(DefaultBodyLimit::max(api::MAX_BODY_BYTES));
    Router::new()
        .route(api::MESSAGES, post(say))
        .route(api::CANCEL, post(cancel))
        .route(api::PROMPT, post(prompt))
        .route(api::MODEL_TESTS, post(try_models))
        .route(api::MEMORY, post(memory))
        .route(&format!("{}/{{person}}", api::PEOPLE), get(export_person).delete(erase_person))
        .route(api::CRON, post(cron))
        .route(api::EVENTS, post(event))
        .route(api::MISSED, post(missed))
        .route(api::STATUS, get(status))
        .route(api::PAIRINGS, get(pairings).post(pair))
        .route(&format!("{}/{{person}}", api::PAIRINGS), delete(unpair))
        .route_layer(guards)
        .route("/healthz", get(Json(json!({ "alive": true }))))
        .route("/readyz", get(ready))
        .with_state(server)
        .fallback_service(webhooks)
}

/// Loopback is no identity: any local program, proxy or web page can reach it.
async fn authenticate(State(server): Shared, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let offered = (headers.get(header::AUTHORIZATION))
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    if headers.contains_key(header::ORIGIN) {
        Refusal(StatusCode::FORBIDDEN, "web pages may not call this API".to_owned()).into_response()
    } else if offered.is_some_and(|offered| {
        server.inspector.live.now().tokens.iter().any(|t| t.matches(offered))
    }) {
        next.run(request).await
    } else {
        let why = "send the gateway token as \"Authorization: Bearer <token>\"";
        Refusal(StatusCode::UNAUTHORIZED, why.to_owned()).into_response()
    }
}

async fn ready(State(server): Shared) -> impl IntoResponse {
    let down: Vec<String> = server
        .inspector
        .channels()
        .into_iter()
        .filter(|channel| channel.problem.is_some() || channel.last_contact_at.is_none())
        .map(|channel| channel.account)
        .collect();
    let draining = server.draining.is_cancelled();
    let ready = down.is_empty() && !draining;
    let code = if ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (code, Json(json!({ "ready": ready, "draining": draining, "channelsDown": down })))
}

async fn status(State(server): Shared) -> Result<Json<Status>, Refusal> {
    Ok(Json(server.inspector.status().await?))
}

fn paired(Pairing { person, account, role }: Pairing) -> Paired {
    Paired { person, account: account.to_string(), role }
}

async fn pairings(State(server): Shared) -> Result<Json<Pairings>, Refusal> {
    let Inspector { store, clock, admission, .. } = &*server.inspector;
    let request = |PairingRequest { code, person, name, chat, expires_at }| api::Request {
        account: chat.account.to_string(),
        person,
        name,
        code,
        expires_at,
    };
    let requests = store.pairing_requests(clock.now()).await?.into_iter().map(request).collect();
    Ok(Json(Pairings { requests, paired: admission.paired().into_iter().map(paired).collect() }))
}

async fn pair(
    State(server): Shared,
    Json(approve): Json<Approve>,
) -> Result<Json<Paired>, Refusal> {
    let (Inspector { clock, admission, .. }, Approve { channel, code, role }) =
        (&*server.inspector, approve);
    let approved = admission.approve(&channel, &code, role, clock.now()).await?;
    let why = format!(
        "{channel} has no request {code}. A code lasts an hour; `yabby pairing list` shows them"
    );
    approved.map(paired).map(Json).ok_or(Refusal(StatusCode::NOT_FOUND, why))
}

async fn unpair(State(server): Shared, Path(person): Path<Person>) -> Result<(), Refusal> {
    if server.inspector.admission.unpair(person.clone()).await? {
        return Ok(());
    }
    let why = format!("{person} is not paired. Anyone named in the config is removed there");
    Err(Refusal(StatusCode::NOT_FOUND, why))
}

async fn say(State(server): Shared, Json(say): Json<Say>) -> Result<Response, Refusal> {
    if server.draining.is_cancelled() {
        let why = "the gateway is stopping; send this again once it is back";
        let refusal = Refusal(StatusCode::SERVICE_UNAVAILABLE, why.to_owned());
        return Ok(([(header::RETRY_AFTER, "1")], refusal).into_response());
    } else if say.text.trim().is_empty() {
        return Err(Refusal(StatusCode::BAD_REQUEST, "the message is empty".to_owned()));
    }
    let Inspector { store, clock, live, .. } = &*server.inspector;
    let agent = live.now().config.choose_agent(say.agent.as_deref());
    let agent = agent.map_err(|why| Refusal(StatusCode::NOT_FOUND, why))?;
    let id = InboxId::generate();
    // Both waits begin before the row exists, so that neither can miss its reply.
    let watches = [id.sequel(), id].map(|id| server.terminals.watch(id)).into();
    let stored = Event::Stored(Cancel { id, session_key: SessionKey::main(&agent) });
    store.add(id, Wake::Terminal { agent, text: say.text }, clock.now()).await?;

    let lines =
        stream::iter([Ok(line(&stored))]).chain(stream::unfold((server, watches, None), next_line));
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
}

/// The server, the waits that remain with the present one last, and that one's reply once it has
/// been written.
type Streaming = (Arc<Server>, Vec<Watch>, Option<Done>);

async fn next_line(state: Streaming) -> Option<(Result<String, Infallible>, Streaming)> {
    let (server, mut watches, written) = state;
    if let Some(done) = written {
        // If this fails, the reply is shown once more as a missed one.
        let Inspector { store, clock, .. } = &*server.inspector;
        store.hand_over(done.id, clock.now()).await.ok();
        // Its watch keeps a gateway that runs for this command alive.
        if done.continues_in.as_ref()?.id == done.id {
            let last = after_subagents(&server, done).await.ok()?;
            return Some((Ok(line(&Event::Done(last.clone()))), (server, watches, Some(last))));
        }
        watches.pop();
    }
    let event = watches.last_mut()?.events.recv().await?;
    let text = line(&event);
    let written = if let Event::Done(done) = event { Some(done) } else { None };
    Some((Ok(text), (server, watches, written)))
}

/// What the agent has said once its sub-agents have ended or have asked for approval.
async fn after_subagents(server: &Server, first: Done) -> Result<Done, StoreError> {
    let Inspector { store, clock, .. } = &*server.inspector;
    let finished = server
        .draining
        .run_until_cancelled(store.finished_for_terminal())
        .await
        .transpose()?
        .unwrap_or_default();
    let (address, mut replies) = (terminal::address(), Vec::new());
    for row in store.waiting_for(address.account, address.chat, MAX_MISSED_AT_ONCE).await? {
        if finished.contains(&row.inbox_id) {
            store.hand_over(row.inbox_id, clock.now()).await?;
            replies.extend(row.outgoing.content.text().map(str::to_owned));
        }
    }
    let outcome = if replies.is_empty() { Outcome::Silent } else { Outcome::Answered };
    Ok(Done { outcome, reply: replies.join("\n\n"), continues_in: None, ..first })
}

fn line(event: &Event) -> String {
    format!("{}\n", json!(event))
}

async fn cancel(State(server): Shared, Json(cancel): Json<Cancel>) -> Result<(), Refusal> {
    let Inspector { store, clock, .. } = &*server.inspector;
    let wake = Wake::Cancel { session: cancel.session_key, message: cancel.id };
    Ok(store.add(InboxId::generate(), wake, clock.now()).await?)
}

async fn prompt(State(server): Shared, Json(look): Json<Look>) -> Result<Json<Outlook>, Refusal> {
    let Inspector { live, admission, clock, preferences, .. } = &*server.inspector;
    let (setup, owners) = (live.now(), admission.owners());
    let next =
        outlook(&setup.config, &setup.runtime, &owners, Some(preferences), &**clock, look).await;
    next.map(Json).map_err(refused)
}

async fn try_models(
    State(server): Shared,
    Json(names): Json<Vec<String>>,
) -> Result<Json<Vec<api::Trial>>, Refusal> {
    let trials = crate::models::try_models(&server.inspector.live.now(), &names).await;
    trials.map(Json).map_err(refused)
}

fn refused(why: String) -> Refusal {
    Refusal(StatusCode::BAD_REQUEST, why)
}

async fn memory(
    State(server): Shared,
    Json(manage): Json<api::Manage>,
) -> Result<Json<api::MemoryOutcome>, Refusal> {
    server.inspector.manage_memory(manage).await.map(Json).map_err(refused)
}

async fn export_person(
    State(server): Shared,
    Path(person): Path<Person>,
) -> Result<Json<serde_json::Value>, Refusal> {
    server.inspector.export_person(&person).await.map(Json).map_err(refused)
}

async fn erase_person(State(server): Shared, Path(person): Path<Person>) -> Result<(), Refusal> {
    server.inspector.erase_person(&person).await.map_err(refused)
}

async fn cron(
    State(server): Shared,
    Json(request): Json<JobRequest>,
) -> Result<Json<JobOutcome>, Refusal> {
    let (requester, occasion) = (Requester::terminal(), InboxId::generate());
    let actor = Actor { requester, audience: Audience::Owner, agent: None, place: None, occasion };
    let jobs = server.inspector.jobs(&server.inspector.live.now());
    if jobs.config.cron.is_enabled {
        // A gateway that runs for one command has no scheduler to have done this.
        jobs.take_declared().await?;
    }
    jobs.handle(&actor, request).await.map(Json).map_err(|error| match error {
        JobError::Store(error) => error.into(),
        JobError::Missing(id) => Refusal(
            StatusCode::NOT_FOUND,
            format!("there is no job {id}; `yabby cron list` shows them"),
        ),
        JobError::Invalid(why) => Refusal(StatusCode::BAD_REQUEST, why),
    })
}

async fn event(State(server): Shared, Json(event): Json<SystemEvent>) -> Result<(), Refusal> {
    let (Inspector { store, clock, live, .. }, bad) =
        (&*server.inspector, |why| Refusal(StatusCode::BAD_REQUEST, why));
    let text = Some(event.text)
        .filter(|text| !text.trim().is_empty())
        .ok_or_else(|| bad("the text is empty".to_owned()))?;
    let task = Task {
        agent: live.now().config.choose_agent(event.agent.as_deref()).map_err(bad)?,
        creator: Requester::terminal(),
        made_in: None,
        payload: Payload::SystemEvent {
            text,
            can_wait: can_wait_for_heartbeat(&event.mode).map_err(bad)?,
        },
        session: SessionTarget::Current,
        destination: Destination::Chat(ChatName::default()),
        needs: Vec::new(),
    };
    let wake = Wake::Errand(Box::new(Errand { task, cause: Cause::Script }));
    Ok(store.add(InboxId::generate(), wake, clock.now()).await?)
}

async fn missed(State(server): Shared) -> Result<Json<Vec<String>>, Refusal> {
    let Inspector { store, clock, .. } = &*server.inspector;
    let address = terminal::address();
    let mut replies = Vec::new();
    for row in store.waiting_for(address.account, address.chat, MAX_MISSED_AT_ONCE).await? {
        if !server.terminals.is_watched(row.inbox_id) {
            store.hand_over(row.inbox_id, clock.now()).await?;
            replies.extend(row.outgoing.content.text().map(str::to_owned));
        }
    }
    Ok(Json(replies))
}
