//! Decides, once, what a provider's failure means for the caller.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;
use yabby_core::{Clock, ModelError, ModelErrorKind, SystemClock};

/// Providers agree on no code for these, so their messages are matched too.
const OVERFLOW: [&str; 17] = [
    "input is too long",
    "context_length_exceeded",
    "exceed_context_size",
    "request_too_large",
    "prompt is too long",
    "maximum context length",
    "exceeds the context window",
    "exceeds the context length",
    "exceeds the available context size",
    "longer than the context length",
    "exceed context limit",
    "exceeds the maximum number of tokens",
    "exceeded model token limit",
    "maximum model length",
    "range of input length",
    "prompt exceeds max length",
    "prompt 超长",
];
/// The window's size is the next number after one of these.
const BEFORE_WINDOW: [&str; 8] = [
    "\"n_ctx\"",
    "available context size",
    "maximum context length is",
    "maximum model length of",
    "number of tokens allowed",
    "model token limit",
    "input length should be [1,",
    " > ",
];
const OUT_OF_CREDIT: [&str; 8] = [
    "insufficient_quota",
    "enforced_spend_limit_reached",
    "billing_error",
    "credit balance",
    "insufficient balance",
    "exceeded_current_quota",
    "arrearage",
    "余额不足",
];
const BAD_KEY: [&str; 4] =
    ["authentication_error", "invalid_api_key", "valid api key", "api key not valid"];
const NO_MODEL: [&str; 7] = [
    "not_found_error",
    "permission_error",
    "model_not_found",
    "model not exist",
    "not a valid model",
    "does not support tools",
    "模型不存在",
];
const REJECTED: [&str; 5] = [
    "invalid_request_error",
    "invalid_prompt",
    "flagged",
    "data_inspection_failed",
    "content_filter",
];
const LEAST_WINDOW: u32 = 1_024;

/// A response whose status is not 2xx.
pub(crate) fn response(status: u16, headers: &HeaderMap, body: &str) -> ModelError {
    let should_retry = headers.get("x-should-retry").map(|value| value == "true");
    let transient = should_retry.unwrap_or(matches!(status, 408 | 409 | 429 | 500..));
    let kind = kind_named_in(body).unwrap_or(match status {
        401 => ModelErrorKind::BadKey,
        402 => ModelErrorKind::OutOfCredit,
        413 => ModelErrorKind::Overflow(None),
        429 if transient => ModelErrorKind::RateLimited(retry_after(headers)),
        _ if transient => ModelErrorKind::Transient(retry_after(headers)),
        403 if body.contains("flagged") => ModelErrorKind::Rejected,
        300..=399 | 403..=405 | 410 => ModelErrorKind::Unusable,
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
    let otherwise = match code {
        _ if code == Some(429) || whole.contains("rate_limit") => ModelErrorKind::RateLimited(None),
        _ if code == Some(400) || mentions(&whole, &REJECTED) => ModelErrorKind::Rejected,
        Some(402) => ModelErrorKind::OutOfCredit,
        Some(403 | 404) => ModelErrorKind::Unusable,
        _ => ModelErrorKind::Transient(None),
    };
    ModelError::new(kind_named_in(&whole).unwrap_or(otherwise), &message_in(event).unwrap_or(whole))
}

fn kind_named_in(body: &str) -> Option<ModelErrorKind> {
    let kinds: [(&[&str], _); 4] = [
        (&OVERFLOW, ModelErrorKind::Overflow(window_in(body))),
        (&OUT_OF_CREDIT, ModelErrorKind::OutOfCredit),
        (&BAD_KEY, ModelErrorKind::BadKey),
        (&NO_MODEL, ModelErrorKind::Unusable),
    ];
    kinds.into_iter().find(|(signs, _)| mentions(body, signs)).map(|(_, kind)| kind)
}

fn window_in(body: &str) -> Option<u32> {
    let body = body.to_lowercase().replace("\\u003e", ">");
    let number = |after: &str| {
        let digits = after
            .trim_start_matches([' ', ':', '('])
            .split(|c: char| !c.is_ascii_digit())
            .next()?;
        digits.parse().ok().filter(|window| *window >= LEAST_WINDOW)
    };
    BEFORE_WINDOW.iter().find_map(|words| number(body.split_once(words)?.1))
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
        let wait = |ms| RateLimited(Some(Duration::from_millis(ms)));
        for (status, header, body, kind) in [
            (529, None, r#"{"error":{"type":"overloaded_error"}}"#, Transient(None)),
            (429, Some(("retry-after", "2")), "", wait(2_000)),
            (429, Some(("retry-after-ms", "15")), "", wait(15)),
            (429, None, r#"{"error":{"code":"insufficient_quota"}}"#, OutOfCredit),
            (500, Some(("x-should-retry", "false")), "", Rejected),
            (
                400,
                None,
                r#"{"error":{"type":"exceed_context_size_error","n_ctx":8192}}"#,
                Overflow(Some(8_192)),
            ),
            (
                400,
                None,
                r#"{"error":{"message":"prompt is too long: 201000 tokens > 200000 maximum"}}"#,
                Overflow(Some(200_000)),
            ),
            (
                400,
                None,
                "This model's maximum context length is 65536 tokens. However",
                Overflow(Some(65_536)),
            ),
            (413, None, "", Overflow(None)),
            (
                429,
                None,
                r#"{"error":{"code":"1113","message":"余额不足或无可用资源包"}}"#,
                OutOfCredit,
            ),
            (400, None, r#"{"error":{"message":"Content Exists Risk"}}"#, Rejected),
            (401, None, "", BadKey),
            (404, None, "<html>Not found</html>", Unusable),
        ] {
            let headers = header.iter().map(|(k, v)| (k.parse().unwrap(), v.parse().unwrap()));
            assert_eq!(response(status, &headers.collect(), body).kind, kind, "{status} {body}");
        }
    }
}
