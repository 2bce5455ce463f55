//! An airline's backend as an MCP server, on streamable HTTP. It keeps one booking, in memory.
//!
//! It trusts the requester that Yabby puts in each call's `_meta`, and never an id that the model gives.
//! A real one would also check a token in the request's headers, to know that Yabby is the caller.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

const PNR: &str = "ABC123";
const CHANGE_FEE: u32 = 1_500;
/// Each with when it leaves, and its fare in TWD.
const FLIGHTS: [(&str, &str, u32); 3] = [
    ("BR123", "today 19:40", 9_800),
    ("BR121", "tomorrow 08:10", 9_800),
    ("BR127", "tomorrow 14:30", 10_600),
];

pub struct Desk {
    /// As `<channel>:<id>`.
    passenger: String,
    /// The flights that the booking has been on, the present one last.
    flights: Mutex<Vec<&'static str>>,
}

impl Desk {
    pub fn new(passenger: &str) -> Arc<Self> {
        Arc::new(Self { passenger: passenger.to_owned(), flights: Mutex::new(vec![FLIGHTS[0].0]) })
    }

    pub fn flights_booked(&self) -> Vec<&'static str> {
        self.flights.lock().clone()
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) -> std::io::Result<()> {
        axum::serve(listener, Router::new().route("/mcp", post(answer)).with_state(self)).await
    }

    fn call(
        &self,
        tool: &str,
        arguments: &Value,
        requester: &Value,
    ) -> Result<Value, &'static str> {
        let describe = |(flight, departs, fare)| json!({ "flight": flight, "route": "TPE-KIX", "departs": departs, "fareTwd": fare });
        if tool == "search_flights" {
            return Ok(FLIGHTS.map(describe).into());
        }
        let [channel, id] =
            ["channel", "id"].map(|field| requester[field].as_str().unwrap_or_default());
        if format!("{channel}:{id}") != self.passenger
            || arguments["pnr"].as_str().is_some_and(|pnr| pnr != PNR)
        {
            return Err("This passenger has no such booking.");
        } else if requester["audience"]["kind"] == "group" {
            return Err("Bookings are not shown in a group. Ask in a direct chat.");
        }
        let find = |number: Option<&str>| {
            FLIGHTS
                .into_iter()
                .find(|flight| Some(flight.0) == number)
                .ok_or("There is no such flight.")
        };
        let mut flights = self.flights.lock();
        let booked = find(flights.last().copied())?;
        if tool == "get_booking" {
            return Ok(
                json!({ "pnr": PNR, "name": "林雅婷", "fareBasis": "Y26", "status": "OPEN", "booked": describe(booked) }),
            );
        }
        let wanted = find(arguments["flight"].as_str())?;
        let difference = wanted.2.saturating_sub(booked.2);
        let total = CHANGE_FEE + difference;
        match tool {
            "quote_change" => Ok(
                json!({ "to": describe(wanted), "feeTwd": CHANGE_FEE, "differenceTwd": difference, "totalTwd": total }),
            ),
            // The passenger has confirmed this very sum.
            "update_booking" if arguments["totalTwd"] != total => {
                Err("That is not the price. Get a new quote.")
            }
            "update_booking" => {
                flights.push(wanted.0);
                Ok(json!({ "pnr": PNR, "booked": describe(wanted), "chargedTwd": total }))
            }
            _ => Err("There is no such tool."),
        }
    }
}

fn tools() -> Value {
    let tool = |name: &str, description: &str, properties: Value, required: &[&str]| {
        json!({
            "name": name,
            "description": description,
            "inputSchema": { "type": "object", "properties": properties, "required": required },
            "annotations": { "readOnlyHint": name != "update_booking" },
        })
    };
    let (text, sum) = (json!({ "type": "string" }), json!({ "type": "integer" }));
    json!([
        tool(
            "get_booking",
            "The booking of the passenger who is asking.",
            json!({ "pnr": text }),
            &[]
        ),
        tool("search_flights", "Today's and tomorrow's flights.", json!({}), &[]),
        tool(
            "quote_change",
            "What moving a booking to a flight costs.",
            json!({ "pnr": text, "flight": text }),
            &["pnr", "flight"]
        ),
        tool(
            "update_booking",
            "Move a booking to a flight, for the quoted total.",
            json!({ "pnr": text, "flight": text, "totalTwd": sum }),
            &["pnr", "flight", "totalTwd"],
        ),
    ])
}

async fn answer(State(desk): State<Arc<Desk>>, Json(request): Json<Value>) -> Response {
    let (id, params) = (&request["id"], &request["params"]);
    let result = match request["method"].as_str().unwrap_or_default() {
        _ if id.is_null() => return StatusCode::ACCEPTED.into_response(),
        "initialize" => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "booking", "version": "1" },
        }),
        "ping" => json!({}),
        "tools/list" => json!({ "tools": tools() }),
        "tools/call" => {
            let outcome = desk.call(params["name"].as_str().unwrap_or_default(), &params["arguments"], &params["_meta"]["yabby/requester"]);
            let text = outcome.as_ref().map_or_else(ToString::to_string, ToString::to_string);
            json!({ "content": [{ "type": "text", "text": text }], "isError": outcome.is_err() })
        }
        _ => return Json(json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32_601, "message": "no such method" } })).into_response(),
    };
    Json(json!({ "jsonrpc": "2.0", "id": id, "result": result })).into_response()
}
