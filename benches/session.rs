//! Runs one conversation for 5,000 turns in a 16,000-token window. Linux only.
//!
//!     cargo build --release && cargo run --example bench-session -- target/release/yabby

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::process::Command;
use yabby_fakes::{FakeModel, FakeTelegram, ModelRequest, Reply};

const TURNS: usize = 5_000;
const STRETCH: usize = 100;
const WINDOW: u64 = 16_000;
const OWNER: i64 = 1_000;
/// Linux counts a process's time in these.
const TICK: Duration = Duration::from_millis(10);

/// Every fifth turn reads a file.
fn reply(request: &ModelRequest) -> Reply {
    let last = request.messages.last().map_or("", |(_, text)| text);
    match () {
        () if last.contains("replaced by your summary") => {
            Reply::text(&"他們在討論行程。".repeat(40))
        }
        () if last.contains("added to today's notes") => {
            Reply::text(&format!("- Got to {}.", request.tokens()))
        }
        () if last.ends_with("Read it.") => Reply::call("read", json!({ "path": "plan.txt" })),
        () => Reply::text(&format!("ok {}", "好的，我記下了。".repeat(10))),
    }
}

/// Its CPU time so far, and its proportional set size in kilobytes.
fn measure(pid: u32) -> Result<(Duration, u64)> {
    let times = std::fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let ticks: Result<u32, _> = times.split(' ').skip(13).take(2).map(str::parse::<u32>).sum();
    let memory = std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup"))?;
    let size = memory.split_whitespace().skip_while(|word| *word != "Pss:").nth(1);
    Ok((TICK * ticks?, size.context("no Pss")?.parse()?))
}

#[tokio::main]
async fn main() -> Result<()> {
    let binary = std::env::args().nth(1).context("give the path of a yabby binary")?;
    let (home, telegram, model) =
        (tempfile::tempdir()?, FakeTelegram::start()?, FakeModel::start()?);
    let row = json!({ "id": FakeModel::ID, "contextWindow": WINDOW });
    let provider = json!({ "baseUrl": format!("{}/v1", model.url()), "apiKey": FakeModel::KEY, "api": "openai-completions", "models": [row] });
    let pace = json!({ "perSecond": 10_000, "perChatPerMinute": 6_000_000 });
    let config = json!({
        "gateway": { "port": 0 },
        "models": { "providers": { "fake": provider } },
        "agents": { "defaults": { "model": "fake/scripted", "skipBootstrap": true } },
        "channels": { "telegram": { "botToken": FakeTelegram::TOKEN, "apiRoot": telegram.url(), "rateLimit": pace } },
        "commands": { "ownerAllowFrom": [format!("telegram:{OWNER}")] },
    });
    std::fs::write(home.path().join("yabby.json"), config.to_string())?;
    std::fs::create_dir(home.path().join("workspace"))?;
    std::fs::write(home.path().join("workspace/plan.txt"), "09:40 Taipei to Tainan\n".repeat(60))?;
    model.limit_window(WINDOW);
    model.improvise(reply);
    let mut command = Command::new(binary);
    command
        .arg("gateway")
        .env_clear()
        .env("YABBY_HOME", home.path())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let gateway = command.kill_on_drop(true).spawn()?;
    let (pid, mut calls) = (gateway.id().context("the gateway has ended")?, 0);

    for first in (0..TURNS).step_by(STRETCH) {
        let (before, mut times) = (measure(pid)?.0, Vec::new());
        for turn in first..first + STRETCH {
            let began = Instant::now();
            telegram.say(
                OWNER,
                &format!(
                    "{turn}: {} {}",
                    "明天要去台南，".repeat(10),
                    if turn % 5 == 0 { "Read it." } else { "" }
                ),
            );
            telegram.until("an answer", |log| log.sent.len() > turn).await;
            times.push(began.elapsed());
        }
        let (after, memory) = measure(pid)?;
        calls += model.take_requests().len();
        if [STRETCH, TURNS / 2, TURNS - STRETCH].contains(&first) {
            times.sort();
            let (median, cpu) = (times[STRETCH / 2], after.saturating_sub(before) / STRETCH as u32);
            println!(
                "turns {} to {}: median {median:.1?}, CPU {cpu:.1?} a turn, {memory} kB",
                first + 1,
                first + STRETCH
            );
        }
    }
    let failed =
        telegram.shown(OWNER, TURNS).await.iter().filter(|text| !text.starts_with("ok")).count();
    println!("{calls} model calls, {} overflows, {failed} failed turns", model.overflows());
    ensure!(failed == 0 && model.violations().is_empty(), "{:?}", model.violations());
    Ok(())
}
