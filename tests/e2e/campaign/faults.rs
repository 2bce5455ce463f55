//! What goes wrong, besides the kills.

use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use yabby_fakes::{Close, Fault, Platform, Reply};

use super::cast::{Via, via};
use super::stage::Stage;
use super::tally::{Count, Tally};
use super::traffic::Traffic;
use crate::channel::Channel;
use crate::world::Process;

/// One model call in so many meets a fault.
const MODEL_ODDS: u8 = 8;

/// Spoils some of the model's replies.
pub(super) fn spoil(reply: Reply, rng: &mut Rng) -> (Reply, Option<Count>) {
    let refusal =
        |status, message| Reply::refuse(status, json!({ "error": { "message": message } }));
    if rng.u8(..MODEL_ODDS) > 0 {
        return (reply, None);
    }
    let (reply, count) = match rng.u8(..9) {
        0 | 1 => (refusal(429, "Rate limit reached"), Count::Model429),
        2 | 3 => (refusal(rng.choice([500, 502, 503]).unwrap(), "Server error"), Count::Model5xx),
        4 | 5 => (reply.cut(), Count::ModelStreamCut),
        6 => (reply.then_error(), Count::ModelStreamCut),
        7 => (reply.then_stall(), Count::ModelHung),
        _ => (Reply::hang(), Count::ModelHung),
    };
    (reply, Some(count))
}

#[derive(Clone, Copy, PartialEq)]
enum Mischief {
    Send429,
    Send5xx,
    SendDropped,
    SendHung,
    SocketCut,
    SocketHung,
    PlatformDown,
    Redelivery,
    ShopForgets,
    FullDisk,
}

/// Dealt in a shuffled order, so that even a short round has them all.
const DECK: [Mischief; 13] = [
    Mischief::Send429,
    Mischief::Send5xx,
    Mischief::SendDropped,
    Mischief::SendHung,
    Mischief::SocketCut,
    Mischief::SocketHung,
    Mischief::PlatformDown,
    Mischief::Redelivery,
    Mischief::Redelivery,
    Mischief::Redelivery,
    Mischief::ShopForgets,
    Mischief::FullDisk,
    Mischief::FullDisk,
];

pub(super) struct Saboteur<'a> {
    stage: &'a Stage,
    rng: Rng,
    deck: Vec<(Mischief, Via)>,
    /// Only a timeout of half a minute or more ends a hang, unless a kill is to come.
    pub(super) may_hang: bool,
    down: Vec<Via>,
}

impl<'a> Saboteur<'a> {
    pub(super) fn new(stage: &'a Stage, rng: Rng) -> Self {
        Self { stage, rng, deck: Vec::new(), may_hang: true, down: Vec::new() }
    }

    /// Now and then begins a fault, or ends those that last.
    pub(super) async fn step(
        &mut self,
        daemon: &Process,
        traffic: &mut Traffic<'_>,
        tally: &mut Tally,
    ) {
        if self.rng.u8(..4) == 0 {
            self.relent(daemon);
        }
        if self.rng.u8(..5) > 0 {
            return;
        }
        if self.deck.is_empty() {
            self.deck.extend(DECK.into_iter().flat_map(|card| Via::ALL.map(|via| (card, via))));
            self.rng.shuffle(&mut self.deck);
        }
        let ((mischief, via), world) = (self.deck.pop().unwrap(), &self.stage.world);
        let fail_send = |fault| via!(via, P => P::fake(world).fail_sends([fault]));
        match mischief {
            Mischief::SendHung | Mischief::SocketHung if !self.may_hang => {}
            Mischief::Send429 => fail_send(Fault::RetryAfter(1)),
            Mischief::Send5xx => fail_send(Fault::Refuse(502, "Bad Gateway")),
            Mischief::SendDropped => fail_send(Fault::ShowThenDrop),
            Mischief::SendHung if self.rng.bool() => fail_send(Fault::Hang),
            Mischief::SendHung => fail_send(Fault::ShowThenHang),
            Mischief::SocketCut => {
                via!(via, P => P::fake(world).change(P::drop_connections));
                tally.add(Count::SocketCut, 1);
            }
            Mischief::SocketHung => {
                match via {
                    Via::Telegram => world.telegram.fail_polls(Some(Fault::Hang)),
                    Via::Slack => world.slack.change(|slack| slack.close(Close::Silence)),
                    Via::Discord => world.discord.change(|discord| discord.close(Close::Silence)),
                }
                tally.add(Count::SocketHung, 1);
            }
            Mischief::PlatformDown if self.down.contains(&via) => {}
            Mischief::PlatformDown => {
                via!(via, P => P::fake(world).go_down().await);
                self.down.push(via);
                tally.add(Count::PlatformDown, 1);
            }
            Mischief::Redelivery => {
                traffic.redeliver();
                tally.add(Count::Redelivery, 1);
            }
            Mischief::ShopForgets => {
                self.stage.shop.expire_sessions();
                tally.add(Count::McpSessionLost, 1);
            }
            Mischief::FullDisk => self.fill_disk(daemon),
        }
    }

    /// No file can be written past some length. One that lies within the logs tears a commit, and
    /// may stop one database and spare another.
    pub(super) fn fill_disk(&mut self, daemon: &Process) {
        let log = self.rng.choice(["gateway.sqlite-wal", "agents/main/agent.sqlite-wal"]).unwrap();
        let length = self.stage.world.home().join(log).metadata().map_or(0, |file| file.len());
        let limit = if self.rng.bool() { 0 } else { length + self.rng.u64(..32 * 1024) };
        daemon.limit_files(Some(limit));
    }

    /// Ends the faults that last.
    pub(super) fn relent(&mut self, daemon: &Process) {
        let world = &self.stage.world;
        daemon.limit_files(None);
        self.down.drain(..).for_each(|via| via!(via, P => P::fake(world).come_up().unwrap()));
        world.telegram.fail_polls(None);
    }

    pub(super) fn mend_sends(&self) {
        Via::ALL
            .into_iter()
            .for_each(|via| via!(via, P => P::fake(&self.stage.world).mend_sends()));
    }

    pub(super) fn count_faults_met(&self, tally: &mut Tally) {
        let met = |via| via!(via, P => P::fake(&self.stage.world).record().faults_met);
        for fault in Via::ALL.into_iter().flat_map(met) {
            let count = match fault {
                Fault::RetryAfter(_) => Count::Send429,
                Fault::Refuse(..) => Count::Send5xx,
                Fault::ShowThenDrop => Count::SendDropped,
                Fault::Hang | Fault::ShowThenHang => Count::SendHung,
            };
            tally.add(count, 1);
        }
    }
}

/// Up to `limit`.
pub(super) async fn dally(rng: &mut Rng, limit: Duration) {
    tokio::time::sleep(limit.mul_f64(rng.f64())).await;
}
