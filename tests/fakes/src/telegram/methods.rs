//! The Bot API methods that Yabby calls.

use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{FakeTelegram, Fault, Sent, TelegramLog, telegram_text};
use crate::server::dropped_connection;
use crate::watched::Watched;

const MAX_UTF16_UNITS: usize = 4_096;
const MAX_SENDS_PER_SECOND: usize = 30;
const MAX_UPDATES: usize = 100;

type Log = Watched<TelegramLog>;

pub(super) async fn call(
    State(log): State<Log>,
    Path((bot, method)): Path<(String, String)>,
    Json(arguments): Json<Value>,
) -> Response {
    if bot.strip_prefix("bot") != Some(FakeTelegram::TOKEN) {
        log.change(|log| log.unauthorized += 1);
        return refusal(401, "Unauthorized");
    }
    match method.to_lowercase().as_str() {
        "getme" => ok(json!({ "id": 4242, "is_bot": true, "username": "fake_bot" })),
        "getupdates" => get_updates(&log, &arguments).await,
        "sendmessage" => send_message(&log, &arguments).await,
        "sendchataction" => {
            log.change(|log| log.typing.extend(arguments["chat_id"].as_i64()));
            ok(true.into())
        }
        _ => violation(&log, 404, &format!("Not Found: {method}")),
    }
}

/// An update stays until a poll asks for a later one.
async fn get_updates(log: &Log, arguments: &Value) -> Response {
    let offset = arguments["offset"].as_i64().unwrap_or_default();
    if offset < 0 {
        return violation(log, 400, "Bad Request: a negative offset discards the backlog");
    }
    let fault = log.change(|log| {
        log.polls += 1;
        if log.poll_fault.is_none() {
            log.unconfirmed.retain(|update| update["update_id"].as_i64() >= Some(offset));
        }
        log.poll_fault.clone()
    });
    if let Some(fault) = fault {
        return suffer(fault).await;
    }
    let held = Duration::from_secs(arguments["timeout"].as_u64().unwrap_or_default());
    log.reaches(held, |log| !log.unconfirmed.is_empty()).await;
    ok(log.read(|log| log.unconfirmed.iter().take(MAX_UPDATES).cloned().collect()))
}

async fn send_message(log: &Log, arguments: &Value) -> Response {
    let sent = match log.read(|log| check(log, arguments)) {
        Ok(sent) => sent,
        Err((status, why)) => return violation(log, status, &why),
    };
    let (fault, id) = log.change(|log| {
        let fault = log.send_faults.pop_front();
        log.send_attempts.push(sent.at);
        if matches!(fault, None | Some(Fault::ShowThenHang | Fault::ShowThenDrop)) {
            log.sent.push(sent);
        }
        (fault, log.sent.len())
    });
    match fault {
        Some(fault) => suffer(fault).await,
        None => ok(json!({ "message_id": id })),
    }
}

fn check(log: &TelegramLog, arguments: &Value) -> Result<Sent, (u16, String)> {
    let bad = |why: &str| (400, format!("Bad Request: {why}"));
    let chat = arguments["chat_id"].as_i64().ok_or_else(|| bad("chat not found"))?;
    let written = arguments["text"].as_str().unwrap_or_default();
    let (text, html) = match arguments["parse_mode"].as_str() {
        None => (written.to_owned(), None),
        Some("HTML") => {
            let text =
                telegram_text(written).map_err(|e| bad(&format!("can't parse entities: {e}")));
            (text?, Some(written.to_owned()))
        }
        Some(_) => return Err(bad("unsupported parse_mode")),
    };
    let recent = || log.sent.iter().filter(|sent| sent.at.elapsed() < Duration::from_secs(1));
    let too_fast = recent().any(|s| s.chat == chat) || recent().count() >= MAX_SENDS_PER_SECOND;
    if text.trim().is_empty() {
        Err(bad("message text is empty"))
    } else if text.encode_utf16().count() > MAX_UTF16_UNITS {
        Err(bad("message is too long"))
    } else if log.enforces_rates && too_fast {
        Err((429, "Too Many Requests: retry after 1".to_owned()))
    } else {
        let thread = arguments["message_thread_id"].as_i64();
        Ok(Sent { chat, thread, text, html, at: Instant::now() })
    }
}

async fn suffer(fault: Fault) -> Response {
    match fault {
        Fault::Refuse(status, description) => refusal(status, description),
        Fault::RetryAfter(seconds) => {
            let body = json!({
                "ok": false,
                "error_code": 429,
                "description": format!("Too Many Requests: retry after {seconds}"),
                "parameters": { "retry_after": seconds },
            });
            (StatusCode::TOO_MANY_REQUESTS, Json(body)).into_response()
        }
        Fault::Hang | Fault::ShowThenHang => std::future::pending().await,
        Fault::ShowThenDrop => dropped_connection(),
    }
}

fn ok(result: Value) -> Response {
    Json(json!({ "ok": true, "result": result })).into_response()
}

fn violation(log: &Log, status: u16, description: &str) -> Response {
    log.change(|log| log.violations.push(description.to_owned()));
    refusal(status, description)
}

fn refusal(status: u16, description: &str) -> Response {
    let body = json!({ "ok": false, "error_code": status, "description": description });
    (StatusCode::from_u16(status).unwrap_or_default(), Json(body)).into_response()
}
