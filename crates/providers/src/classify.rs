//! Decides, once, what a provider's failure means for the caller.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;
use yabby_core::{Clock, ModelError, ModelErrorKind, SystemClock};

/// Providers agree on no code for these, so their messages are matched too.
const OVERFLOW: [&str; 7] = [
    "context_length_exceeded",
    "exceed_context_size",
    "request_too_large",
    "prompt is too long",
    "maximum context length",
    "exceeds the context window",
    "exceed context limit",
];
const OUT_OF_CREDIT: [&str; 4] =
    ["insufficient_quota", "enforced_spend_limit_reached", "billing_error", "credit balance"];
const BAD_KEY: [&str; 3] = ["authentication_error", "invalid_api_key", "valid api key"];
const REJECTED: [&str; 3] = ["invalid_request_error", "not_found_error", "permission_error"];

/// A response whose status is not 2xx.
pub(crate) fn response(status: u16, headers: &HeaderMap, body: &str) -> ModelError {
    let should_retry = headers.get("x-should-retry").map(|value| value == "true");
    let transient = should_retry.unwrap_or(matches!(status, 408 | 409 | 429 | 500..));
    let kind = kind_named_in(body).unwrap_or(match status {
        401 => ModelErrorKind::BadKey,
        402 => ModelErrorKind::OutOfCredit,
        413 => ModelErrorKind::Overflow,
        _ if transient => ModelErrorKind::Transient(retry_after(headers)),
        _ => ModelErrorKind::Rejected,
    });
    let said = serde_json::from_str(body).ok().and_then(|json| message_in(&json));
    // An HTML page from a proxy says nothing that its status does not.
    let said =
        said.or_else(|| (!body.trim_start().starts_with('<')).then(|| body.trim().to_owned()));
    let detail = match said.filter(|said| !said.is_empty()) {
        Some(said) => format!("HTTP {status}: {said}"),
        None => format!("HTTP {status}"),
    };
    ModelError::new(kind, &detail)
}

/// An error event, which may follow HTTP 200.
pub(crate) fn event(event: &Value) -> ModelError {
    let whole = event.to_string();
    let code = event["error"]["code"].as_u64();
    let rejected = mentions(&whole, &REJECTED) || matches!(code, Some(400 | 403 | 404));
    let otherwise =
        if rejected { ModelErrorKind::Rejected } else { ModelErrorKind::Transient(None) };
    ModelError::new(kind_named_in(&whole).unwrap_or(otherwise), &message_in(event).unwrap_or(whole))
}

fn kind_named_in(body: &str) -> Option<ModelErrorKind> {
    let kinds: [(&[&str], _); 3] = [
        (&OVERFLOW, ModelErrorKind::Overflow),
        (&OUT_OF_CREDIT, ModelErrorKind::OutOfCredit),
        (&BAD_KEY, ModelErrorKind::BadKey),
    ];
    kinds.into_iter().find(|(signs, _)| mentions(body, signs)).map(|(_, kind)| kind)
}

fn mentions(body: &str, signs: &[&str]) -> bool {
    let body = body.to_lowercase();
    signs.iter().any(|sign| body.contains(sign))
}

fn message_in(json: &Value) -> Option<String> {
    let places = ["/error/message", "/0/error/message", "/error", "/message", "/detail"];
    places.iter().find_map(|place| json.pointer(place)?.as_str()).map(str::to_owned)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let seconds = |name: &str, per_second: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? / per_second).ok()
    };
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(header("retry-after")?).ok()?;
        Duration::try_from(date.timestamp().duration_since(SystemClock.now())).ok()
    };
    seconds("retry-after-ms", 1000.0).or_else(|| seconds("retry-after", 1.0)).or_else(until_date)
}

#[cfg(test)]
mod tests {
    use ModelErrorKind::*;

    use super::*;

    #[test]
    fn failures_are_classed_by_what_can_be_done() {
        let wait = |ms| Transient(Some(Duration::from_millis(ms)));
        for (status, header, body, kind) in [
            (529, None, r#"{"error":{"type":"overloaded_error"}}"#, Transient(None)),
            (429, Some(("retry-after", "2")), "", wait(2_000)),
            (429, Some(("retry-after-ms", "15")), "", wait(15)),
            (429, None, r#"{"error":{"code":"insufficient_quota"}}"#, OutOfCredit),
            (500, Some(("x-should-retry", "false")), "", Rejected),
            (400, None, r#"{"error":{"type":"exceed_context_size_error"}}"#, Overflow),
            (400, None, r#"{"error":{"message":"prompt is too long: 201000"}}"#, Overflow),
            (401, None, "", BadKey),
            (404, None, "<html>Not found</html>", Rejected),
        ] {
            let headers = header.iter().map(|(k, v)| (k.parse().unwrap(), v.parse().unwrap()));
            assert_eq!(response(status, &headers.collect(), body).kind, kind, "{status} {body}");
        }
    }
}
