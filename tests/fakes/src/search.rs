//! Brave's web search and a SearXNG server, at one address.
//!
//! The rules are those of `src/tools/web/params.ts` in brave/brave-search-mcp-server, and of
//! `searx/webadapter.py` in searxng/searxng.

use std::collections::VecDeque;
use std::io;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use serde_json::{Value, json};

use crate::fault::json_response;
use crate::request::{Call, string};
use crate::server::Server;
use crate::watched::Watched;

const COUNTRIES: &str = "ALL AR AT AU BE BR CA CH CL CN DE DK ES FI FR GB HK ID IN IT JP KR MX MY NL \
    NO NZ PH PL PT RU SA SE TR TW US ZA";
const LANGUAGES: &str = "ar bg bn ca cs da de en en-gb es et eu fi fr gl gu he hi hr hu is it jp kn ko \
    lt lv ml mr ms nb nl pa pl pt-br pt-pt ro ru sk sl sr sv ta te th tr uk vi zh-hans zh-hant";

#[derive(Debug, Default)]
struct Log {
    queries: Vec<Value>,
    script: VecDeque<(u16, Value)>,
}

pub struct FakeSearch {
    log: Watched<Log>,
    server: Server,
}

impl FakeSearch {
    pub const BRAVE_KEY: &str = "fake-brave-key-0123456789";

    pub fn start() -> io::Result<Self> {
        let log = Watched::default();
        let router =
            Router::new().route("/res/v1/web/search", get(brave)).route("/search", get(searxng));
        Ok(Self { server: Server::start(router.with_state(log.clone()))?, log })
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// The parameters of each request.
    pub fn queries(&self) -> Vec<Value> {
        self.log.read(|log| log.queries.clone())
    }

    /// Each status and body answers one of the next valid requests, in place of results.
    pub fn script(&self, answers: impl IntoIterator<Item = (u16, Value)>) {
        self.log.change(|log| log.script.extend(answers));
    }
}

async fn note(log: &Watched<Log>, request: Request) -> Call {
    let call = Call::read(request).await;
    log.change(|log| log.queries.push(call.arguments.clone()));
    call
}

fn answer(log: &Watched<Log>, usual: Value) -> Response {
    let (status, body) = log.change(|log| log.script.pop_front()).unwrap_or((200, usual));
    json_response(status, body)
}

/// Whether the parameter is absent, or one of the words.
fn is_among(call: &Call, name: &str, words: &str) -> bool {
    call.arguments[name].is_null() || words.split(' ').any(|word| word == call.string(name))
}

fn first_broken<const N: usize>(rules: [(&'static str, bool); N]) -> Option<&'static str> {
    rules.into_iter().find(|(_, holds)| !holds).map(|(name, _)| name)
}

async fn brave(State(log): State<Watched<Log>>, request: Request) -> Response {
    let has_key =
        request.headers().get("x-subscription-token").is_some_and(|k| k == FakeSearch::BRAVE_KEY);
    let call = note(&log, request).await;
    let refuse = |code: &str, detail: &str, meta: Value| {
        let error = json!({ "status": 422, "code": code, "detail": detail, "meta": meta });
        json_response(422, json!({ "type": "ErrorResponse", "error": error }))
    };
    if !has_key {
        let detail = "The provided subscription token is invalid.";
        return refuse(
            "SUBSCRIPTION_TOKEN_INVALID",
            detail,
            json!({ "component": "authentication" }),
        );
    }
    let (query, count) = (call.string("q"), call.number("count").unwrap_or(20));
    let is_date = |text: &str| text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok();
    let is_range =
        call.string("freshness").split_once("to").is_some_and(|(a, b)| is_date(a) && is_date(b));
    if let Some(name) = first_broken([
        ("q", query.chars().count() <= 400 && (1..=50).contains(&query.split_whitespace().count())),
        ("count", (1..=20).contains(&count)),
        ("country", is_among(&call, "country", COUNTRIES)),
        ("search_lang", is_among(&call, "search_lang", LANGUAGES)),
        ("freshness", is_range || is_among(&call, "freshness", "pd pw pm py")),
    ]) {
        let error =
            json!({ "type": "enum", "loc": ["query", name], "msg": "Input should be another" });
        return refuse(
            "VALIDATION",
            "Unable to validate request parameter(s)",
            json!({ "errors": [error] }),
        );
    }
    let results = (1..=count).map(|n| {
        json!({
            "title": format!("Result {n}"),
            "url": format!("https://site.invalid/{n}"),
            "description": "Ferries &amp; <strong>fares</strong>",
            "age": "2 days ago",
        })
    });
    let web = json!({ "type": "search", "results": Value::from_iter(results) });
    answer(&log, json!({ "type": "search", "query": { "original": query }, "web": web }))
}

/// It has no count, and its results are plain text.
async fn searxng(State(log): State<Watched<Log>>, request: Request) -> Response {
    let call = note(&log, request).await;
    if call.string("format") != "json" {
        return Html("<html>Results</html>").into_response();
    }
    let is_code = |tag: &str| {
        let (language, region) = tag.split_once('-').unwrap_or((tag, "US"));
        let is_language =
            (2..=3).contains(&language.len()) && language.bytes().all(|b| b.is_ascii_lowercase());
        is_language && region.len() == 2 && region.bytes().all(|b| b.is_ascii_alphabetic())
    };
    if let Some(name) = first_broken([
        ("q", !call.string("q").is_empty()),
        ("language", call.arguments["language"].as_str().is_none_or(is_code)),
        ("time_range", is_among(&call, "time_range", "day week month year")),
    ]) {
        let why =
            format!("Invalid value \"{}\" for parameter {name}", string(&call.arguments[name]));
        return json_response(400, json!({ "error": why }));
    }
    let results = (1..=20).map(|n| {
        json!({
            "title": format!("Result {n}"),
            "url": format!("https://site.invalid/{n}"),
            "content": "Ferries & fares",
            "publishedDate": (n == 1).then_some("2024-05-01T00:00:00"),
        })
    });
    let results = Value::from_iter(results);
    answer(
        &log,
        json!({ "query": call.string("q"), "results": results, "unresponsive_engines": [] }),
    )
}
