//! Records which functions a gateway runs in everyday use, for `crates/yabby/build.rs`. It needs
//! Valgrind, and a binary that has its symbols.
//!
//!     hot-functions BINARY crates/yabby/hot-functions.gz

use std::collections::BTreeSet;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use regex::Regex;
use serde_json::{Value, json};
use tokio::time::sleep;
use yabby_benches::{Gateway, OWNER};
use yabby_fakes::{Fake, FakeDiscord, FakeModel, FakeSlack, FakeTelegram, Platform, Reply, Wire};

const GUEST: i64 = OWNER + 1;
const QUESTION: &str = "明天下午有沒有去台南的車？ Could I still change my ticket?";
const ANSWER: &str = "有的，14:40 還有位子。 A change is **free** until an hour before.";
/// For the work that follows a start or a turn by itself.
const REST: Duration = Duration::from_secs(12);
/// Real services need this, and the fakes do not speak it.
const TLS: &str = "*6rustls*\n*6webpki*\n*4ring*\nring_core_*";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (binary, output) =
        (yabby_benches::binary()?, std::env::args().nth(2).context("no output")?);
    let (telegram, slack, discord) =
        (FakeTelegram::start()?, FakeSlack::start()?, FakeDiscord::start()?);
    let on_telegram = json!({ "botToken": FakeTelegram::TOKEN });
    let on_slack = json!({ "botToken": FakeSlack::BOT_TOKEN, "appToken": FakeSlack::APP_TOKEN });
    let calls = Reply::call("read", json!({ "path": "AGENTS.md" }))
        .and_call("write", json!({ "path": "memory/trip.md", "content": QUESTION }))
        .and_call("memory_search", json!({ "query": QUESTION }));

    // Each run's group has what no run before it needed, so what a home does not use stays unmapped.
    let mut runs = Vec::new();
    for wire in [Wire::OpenAi, Wire::Anthropic, Wire::Responses, Wire::Ollama] {
        runs.push(record(&binary, (&telegram, &on_telegram), wire, None).await?);
    }
    runs.push(record(&binary, (&telegram, &on_telegram), Wire::OpenAi, Some(calls)).await?);
    runs.push(record(&binary, (&slack, &on_slack), Wire::OpenAi, None).await?);
    let on_discord = json!({ "token": FakeDiscord::TOKEN });
    runs.push(record(&binary, (&discord, &on_discord), Wire::OpenAi, None).await?);

    let (mut seen, mut file) =
        (BTreeSet::new(), GzEncoder::new(std::fs::File::create(output)?, Compression::best()));
    for run in runs {
        let group = Vec::from_iter(run.into_iter().filter(|name| seen.insert(name.clone())));
        println!("{} functions", group.len());
        writeln!(file, "{}\n", group.join("\n"))?;
    }
    writeln!(file, "{TLS}")?;
    Ok(file.finish().map(drop)?)
}

/// A home's second start, in which its owner and a guest each have two turns.
async fn record<P: Platform>(
    binary: &str,
    (platform, tokens): (&Fake<P>, &Value),
    wire: Wire,
    calls: Option<Reply>,
) -> Result<BTreeSet<String>> {
    let (home, model) = (tempfile::tempdir()?, FakeModel::start()?);
    model.keep_connections();
    platform.keep_connections();
    model.improvise(|_| Reply::text(ANSWER));
    std::fs::write(home.path().join("yabby.json"), config(platform, tokens, &model, wire))?;
    let gateway = Gateway::start(binary, home.path()).await?;
    platform.until("the bot", P::is_receiving).await;
    platform.ask(OWNER, QUESTION).await;
    gateway.terminate().await?;
    std::fs::write(home.path().join("workspace/MEMORY.md"), format!("# Memory\n- {ANSWER}\n"))?;

    let profile = home.path().join("profile");
    let output = format!("--callgrind-out-file={}", profile.display());
    let flags = ["--tool=callgrind", "--demangle=no", "--compress-strings=no", &output];
    let mut valgrind = yabby_benches::yabby("valgrind", home.path(), &flags);
    valgrind.args([binary, "gateway"]).envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let gateway = Gateway::spawn(valgrind).await.context("Valgrind must be installed")?;
    sleep(REST).await;
    model.script(calls);
    for person in [OWNER, GUEST, OWNER, GUEST] {
        let answer = platform.ask(person, QUESTION).await;
        ensure!(answer.contains("14:40"), "a turn failed: {answer}");
    }
    sleep(REST).await;
    gateway.terminate().await?;
    patterns(&std::fs::read_to_string(profile)?)
}

fn config<P: Platform>(
    platform: &Fake<P>,
    tokens: &Value,
    model: &FakeModel,
    wire: Wire,
) -> String {
    let mut channel = tokens.clone();
    channel["apiRoot"] = platform.url().into();
    channel["dmPolicy"] = "allowlist".into();
    channel["allowFrom"] = json!([P::person(GUEST)]);
    let provider = json!({
        "baseUrl": format!("{}/v1", model.url()),
        "apiKey": FakeModel::KEY,
        "api": wire.api(),
        "models": [{ "id": FakeModel::ID, "contextWindow": 200_000 }],
    });
    let config = json!({
        "gateway": { "port": 0, "auth": { "token": yabby_benches::TOKEN } },
        "models": { "providers": { "fake": provider } },
        "agents": { "defaults": { "model": { "primary": "fake/scripted" } } },
        "channels": { P::NAME: channel },
        "commands": { "ownerAllowFrom": [format!("{}:{}", P::NAME, P::person(OWNER))] },
    });
    config.to_string()
}

/// A crate's hash, the offsets that depend on its length, and a copy's number all change from build
/// to build, so they become wildcards.
fn patterns(profile: &str) -> Result<BTreeSet<String>> {
    let function = Regex::new(r"(?m)^fn=([A-Za-z_][\w.]*)(?:'\d+)?$")?;
    let changing = Regex::new(r"(Cs)[0-9A-Za-z]+(_)|(B)[0-9A-Za-z]{0,2}(_)|(\.)\d+$")?;
    let names = function.captures_iter(profile).map(|found| found.extract::<1>().1[0]);
    let patterns =
        BTreeSet::from_iter(names.map(|name| changing.replace_all(name, "$1$3$5*$2$4").into()));
    ensure!(
        patterns.iter().any(|name: &String| name.contains("yabby")),
        "the binary has no symbols"
    );
    Ok(patterns)
}
