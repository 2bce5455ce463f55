//! One round: a fresh home, many short lives of the gateway, and a last one that must finish the work.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::Signal;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use yabby_fakes::{PATIENCE, Platform, Wire};

use super::cast::{Via, via};
use super::check::{self, Rule};
use super::evidence::{self, Ask, Evidence, Prompt};
use super::faults::{self, Saboteur, dally};
use super::script::Script;
use super::stage::Stage;
use super::tally::{Count, Tally};
use super::traffic::Traffic;
use crate::channel::Channel;
use crate::world::Process;

/// The longest wait for the gateway's next move, which a fault may be holding up.
const LULL: Duration = Duration::from_millis(60);
const STEPS_OF_LAST_LIFE: u32 = 60;

/// What the model has been through.
#[derive(Default)]
struct ModelLog {
    prompts: Vec<Prompt>,
    faults: Tally,
    /// The messages whose call it was told had been cut off.
    unknown_outcomes: BTreeSet<Option<usize>>,
}

struct Round<'a> {
    stage: &'a Stage,
    rng: Rng,
    traffic: Traffic<'a>,
    saboteur: Saboteur<'a>,
    model: watch::Receiver<ModelLog>,
    kills: Vec<Range<Instant>>,
    /// How long the latest start took.
    start_up: Duration,
    /// Of all its processes.
    log: String,
    tally: Tally,
}

pub(super) async fn play(seed: u64, kills: u64) -> Tally {
    let mut rng = Rng::with_seed(seed);
    let stage = &Stage::set(Wire::ALL[seed as usize % Wire::ALL.len()]).await;
    let traffic = Traffic::new(&stage.world, rng.fork());
    let mut round = Round {
        model: improvise(stage, traffic.asks.clone(), rng.fork()),
        saboteur: Saboteur::new(stage, rng.fork()),
        kills: Vec::new(),
        start_up: Duration::ZERO,
        log: String::new(),
        tally: Tally::default(),
        stage,
        rng,
        traffic,
    };
    round.first_life().await;
    while (round.tally.get(Count::Kill) as u64) < kills {
        match round.rng.u8(..6) {
            0 => round.die_in_start_up().await,
            _ => round.live_and_die().await,
        }
    }
    round.last_life().await;
    round.judge(seed)
}

fn improvise(stage: &Stage, asks: Arc<Mutex<Vec<Ask>>>, rng: Rng) -> watch::Receiver<ModelLog> {
    let (script, rng, (log, seen)) =
        (Script::new(stage), Mutex::new(rng), watch::channel(ModelLog::default()));
    stage.world.model.improvise(move |request| {
        let (reply, prompt) = script.answer(request, &asks.lock().unwrap());
        let (reply, fault) = faults::spoil(reply, &mut rng.lock().unwrap());
        log.send_modify(|log| {
            if request.last_line().contains("its outcome is unknown") {
                log.unknown_outcomes.insert(prompt.about);
            }
            fault.into_iter().for_each(|count| log.faults.add(count, 1));
            log.prompts.push(prompt);
        });
        reply
    });
    seen
}

impl Round<'_> {
    /// What is written before a bot has first connected is not its to answer.
    async fn first_life(&mut self) {
        let daemon = self.start().await;
        daemon.logs("the MCP server shop lists").await;
        for via in Via::ALL {
            via!(via, P => P::fake(&self.stage.world).until("the bot", P::is_receiving).await);
        }
        self.traffic.greet();
        self.finish_work().await;
        self.work(&daemon, 12).await;
        self.kill(daemon, false).await;
    }

    async fn die_in_start_up(&mut self) {
        self.traffic.step();
        let daemon = self.stage.world.spawn(&["gateway"]);
        let is_cramped = self.rng.u8(..4) == 0;
        if is_cramped {
            dally(&mut self.rng, self.start_up / 2).await;
            self.saboteur.fill_disk(&daemon);
        }
        dally(&mut self.rng, self.start_up).await;
        self.kill(daemon, is_cramped).await;
    }

    /// Most lives are short, and end while the last one's work is being taken up. Some are long enough
    /// for retries. Half end just as a call or a send has taken effect.
    async fn live_and_die(&mut self) {
        self.traffic.step();
        let daemon = self.start().await;
        let steps = if self.rng.u8(..10) == 0 { self.rng.u32(30..60) } else { self.rng.u32(..16) };
        self.work(&daemon, steps).await;
        let Stage { world, shop, .. } = self.stage;
        match self.rng.u8(..4) {
            0 => {
                let before = shop.read(|log| log.calls.len());
                timeout(4 * LULL, shop.until("a call", |log| log.calls.len() > before)).await.ok();
            }
            1 => via!(self.rng.choice(Via::ALL).unwrap(), P => {
                let sends = |platform: &P| platform.record().send_attempts.len();
                let before = P::fake(world).read(sends);
                P::fake(world).reaches(4 * LULL, |platform| sends(platform) > before).await;
            }),
            _ => dally(&mut self.rng, LULL / 2).await,
        }
        self.kill(daemon, false).await;
    }

    /// No restart comes to its aid, so it has to get over its faults by itself.
    async fn last_life(&mut self) {
        self.saboteur.may_hang = false;
        self.saboteur.mend_sends();
        let daemon = self.start().await;
        self.work(&daemon, STEPS_OF_LAST_LIFE).await;
        self.saboteur.fill_disk(&daemon);
        for _ in 0..6 {
            self.traffic.step();
            self.await_move().await;
        }
        self.saboteur.relent(&daemon);
        self.saboteur.mend_sends();
        if self.finish_work().await {
            self.traffic.take_leave();
            if self.finish_work().await {
                self.stage.world.idle().await;
            }
        }
        let ended = daemon.terminate().await;
        self.keep_log(&ended.stderr);
        assert_eq!(ended.code, 0, "{}", ended.stderr);
    }

    async fn start(&mut self) -> Process {
        let began = Instant::now();
        let daemon = self.stage.world.start().await;
        self.start_up = began.elapsed();
        let unended = self.kills.iter_mut().filter(|kill| kill.is_empty());
        unended.for_each(|kill| kill.end = Instant::now());
        daemon
    }

    /// Its pace is the gateway's, so that a life holds as much work on any machine.
    async fn work(&mut self, daemon: &Process, steps: u32) {
        for _ in 0..steps {
            self.traffic.step();
            self.saboteur.step(daemon, &mut self.traffic, &mut self.tally).await;
            self.await_move().await;
        }
    }

    async fn await_move(&mut self) {
        self.model.mark_unchanged();
        timeout(LULL, self.model.changed()).await.ok();
        self.stage.world.model.take_requests();
    }

    async fn kill(&mut self, daemon: Process, may_have_exited: bool) {
        daemon.signal(Signal::KILL);
        let at = Instant::now();
        self.saboteur.relent(&daemon);
        let was_waiting = self.traffic.is_waiting();
        let ended = daemon.finish().await;
        self.keep_log(&ended.stderr);
        let was_up = ended.stderr.contains("is listening");
        self.kills.push(at..at);
        if ended.code == -1 {
            self.tally.add(Count::Kill, 1);
            self.tally.add(Count::KillInStartUp, usize::from(!was_up));
            self.tally.add(Count::KillWithWork, usize::from(was_waiting));
        } else {
            assert!(may_have_exited, "it exited by itself:\n{}", ended.stderr);
            self.tally.add(Count::ExitForFullDisk, 1);
        }
    }

    fn keep_log(&mut self, log: &str) {
        assert!(!log.contains("panicked"), "{log}");
        let was_full =
            log.contains("cannot write; retrying") || log.contains("nothing can be stored");
        self.tally.add(Count::FullDisk, usize::from(was_full));
        self.log += &format!("--- life {}\n{log}", self.kills.len());
    }

    /// Waits until nothing is owed. False if the chats fall silent first.
    async fn finish_work(&mut self) -> bool {
        let (mut posts, mut last_post) = (0, Instant::now());
        while last_post.elapsed() < PATIENCE {
            self.traffic.answer_questions(&evidence::posts(&self.stage.world));
            let evidence = self.evidence();
            if check::all(&evidence).breaches.iter().all(|(rule, _)| *rule != Rule::Answered) {
                return true;
            } else if evidence.posts.len() != posts {
                (posts, last_post) = (evidence.posts.len(), Instant::now());
            }
            // Five fakes share no event, and the checker is too slow to run at each of theirs.
            sleep(4 * LULL).await;
        }
        false
    }

    fn evidence(&self) -> Evidence {
        Evidence {
            asks: self.traffic.asks.lock().unwrap().clone(),
            verdicts: self.traffic.verdicts.clone(),
            posts: evidence::posts(&self.stage.world),
            prompts: self.model.borrow().prompts.clone(),
            deeds: evidence::deeds(self.stage),
            kills: self.kills.clone(),
            databases: Vec::new(),
        }
    }

    fn judge(mut self, seed: u64) -> Tally {
        let databases = evidence::databases(&self.stage.world.home());
        let evidence = Evidence { databases, ..self.evidence() };
        let findings = check::all(&evidence);
        if !findings.breaches.is_empty() {
            let name = format!("{}/campaign-{seed}.txt", env!("CARGO_TARGET_TMPDIR"));
            std::fs::write(&name, format!("{}\n{}", evidence.story(), self.log)).unwrap();
            panic!("{findings}The chats and the gateway's log are in {name}");
        }
        let model = self.model.borrow();
        self.saboteur.count_faults_met(&mut self.tally);
        self.tally.add(Count::Round, 1);
        self.tally.add(Count::UnknownOutcome, model.unknown_outcomes.len());
        self.tally.absorb(&model.faults);
        self.tally.absorb(&findings.tally);
        self.tally
    }
}
