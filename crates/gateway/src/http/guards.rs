//! The layers in front of the routes.

use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use tokio::time::timeout;

use super::{Refusal, Shared};

const READ_DEADLINE: Duration = Duration::from_secs(30);

/// Loopback is no identity: any local program, proxy or web page can reach it.
pub(super) async fn authenticate(
    State(server): Shared,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let headers = request.headers();
    let offered = (headers.get(header::AUTHORIZATION))
        .and_then(|value| value.to_str().ok()?.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("Bearer"));
    let is_known = |(_, offered): (_, &str)| {
        server.inspector.live.now().tokens.iter().any(|token| token.matches(offered))
    };
    if headers.contains_key(header::ORIGIN) {
        Err(Refusal(StatusCode::FORBIDDEN, "web pages may not call this API".to_owned()))
    } else if offered.is_some_and(is_known) {
        Ok(next.run(request).await)
    } else {
        let why = "send the gateway token as \"Authorization: Bearer <token>\"";
        Err(Refusal(StatusCode::UNAUTHORIZED, why.to_owned()))
    }
}

/// Takes in a body of up to `LIMIT` bytes, so that a slow sender holds up nothing behind this layer.
pub(super) async fn read_body<const LIMIT: usize>(
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    match timeout(READ_DEADLINE, to_bytes(body, LIMIT)).await {
        Ok(Ok(bytes)) => Ok(next.run(Request::from_parts(head, Body::from(bytes))).await),
        Ok(Err(_)) => {
            let why = format!("the body is over the limit of {} MiB", LIMIT >> 20);
            Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, why))
        }
        Err(_) => Err(Refusal(StatusCode::REQUEST_TIMEOUT, "the body did not come".to_owned())),
    }
}
