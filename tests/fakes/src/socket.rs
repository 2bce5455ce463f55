//! WebSockets that carry JSON, for Slack's Socket Mode and Discord's gateway.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::extract::ws::{CloseFrame, Message, WebSocket};
use serde_json::Value;
use tokio::sync::mpsc::{self, UnboundedSender};

use crate::platform::Platform;
use crate::watched::Watched;

/// How long the client has to answer a close frame.
const FAREWELL: Duration = Duration::from_secs(1);

/// How the server ends a socket.
#[derive(Clone, Copy, Debug)]
pub enum Close {
    Code(u16),
    /// A close frame with no status code.
    NoCode,
    /// No frame at all.
    Cut,
    /// The connection stays open, and nothing comes over it again, not even a pong.
    Silence,
}

#[derive(Debug)]
enum Order {
    Send(Value),
    End(Close),
}

#[derive(Debug, Default)]
pub struct Sockets {
    /// How many there have been. They are numbered from 1.
    pub opened: usize,
    /// The most that were live at once.
    pub peak: usize,
    live: BTreeMap<usize, UnboundedSender<Order>>,
}

impl Sockets {
    /// Leaves out any that went silent: to read from one would answer its pings.
    pub fn live(&self) -> usize {
        self.live.len()
    }

    pub(crate) fn is_live(&self, socket: usize) -> bool {
        self.live.contains_key(&socket)
    }

    pub(crate) fn send(&self, socket: usize, frame: Value) {
        if let Some(orders) = self.live.get(&socket) {
            orders.send(Order::Send(frame)).ok();
        }
    }

    pub(crate) fn end(&mut self, socket: usize, close: Close) {
        if let Some(orders) = self.live.remove(&socket) {
            orders.send(Order::End(close)).ok();
        }
    }

    pub(crate) fn end_all(&mut self, close: Close) {
        (1..=self.opened).for_each(|socket| self.end(socket, close));
    }
}

/// The platform's side of the protocol.
pub(crate) trait Protocol: Platform {
    fn sockets(&mut self) -> &mut Sockets;
    /// A frame that is not JSON arrives as null.
    fn heard(&mut self, socket: usize, frame: Value);
    /// The client sent a close frame with this code.
    fn closed(&mut self, _socket: usize, _code: u16) {}
}

/// Runs a socket until either side ends it. `greet` is given its number.
pub(crate) async fn run<P: Protocol>(
    mut wire: WebSocket,
    state: Watched<P>,
    greet: impl FnOnce(&mut P, usize),
) {
    let (sender, mut orders) = mpsc::unbounded_channel();
    let socket = state.change(|state| {
        let sockets = state.sockets();
        sockets.opened += 1;
        let socket = sockets.opened;
        sockets.live.insert(socket, sender);
        sockets.peak = sockets.peak.max(sockets.live());
        greet(state, socket);
        socket
    });
    let close = loop {
        tokio::select! {
            biased;
            order = orders.recv() => match order {
                // If this fails, the next read does too.
                Some(Order::Send(frame)) => drop(wire.send(Message::text(frame.to_string())).await),
                Some(Order::End(close)) => break close,
                None => break Close::Cut,
            },
            frame = wire.recv() => match frame {
                Some(Ok(Message::Text(text))) => {
                    state.change(|state| state.heard(socket, text.parse().unwrap_or_default()));
                }
                Some(Ok(Message::Close(frame))) => {
                    frame.inspect(|frame| state.change(|state| state.closed(socket, frame.code)));
                    break Close::NoCode;
                }
                Some(Ok(_)) => {}
                Some(Err(_)) | None => break Close::Cut,
            },
        }
    };
    state.change(|state| state.sockets().live.remove(&socket));
    finish(wire, close).await;
}

async fn finish(mut wire: WebSocket, close: Close) {
    let frame = match close {
        Close::Code(code) => Some(CloseFrame { code, reason: "".into() }),
        Close::NoCode => None,
        Close::Cut => return,
        Close::Silence => std::future::pending().await,
    };
    wire.send(Message::Close(frame)).await.ok();
    // Closing with input unread would reset the connection, and could lose the frame.
    let drained = async { while let Some(Ok(_)) = wire.recv().await {} };
    tokio::time::timeout(FAREWELL, drained).await.ok();
}
