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
use regex::{Captures, Regex};
use serde_json::{Value, json};
use tokio::time::sleep;
use yabby_benches::{Gateway, OWNER};
use yabby_fakes::{Fake, FakeDiscord, FakeModel, FakeSlack, FakeTelegram, Platform, Reply, Wire};

const GUEST: i64 = OWNER + 1;
const TURNS_EACH: usize = 8;
/// Its last character travels as a `\u` escape, as all Chinese does from the real Telegram.
const QUESTION: &str = "明天下午有沒有去台南的車？ Could I still change my ticket?\u{b}";
const ANSWER: &str = "有的，14:40 還有位子。 A change is **free** until an hour before.";
/// For the work that follows a start or a turn by itself.
const REST: Duration = Duration::from_secs(11);
/// What reads the config's other keys, and TLS, which the fakes do not speak.
const LIKELY: &str = "*12yabby_config*\n\n*6rustls*\n*6webpki*\n*4ring*\nring_core_*";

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
        runs.extend(record(&binary, (&telegram, &on_telegram), wire, None).await?);
    }
    runs.extend(record(&binary, (&telegram, &on_telegram), Wire::OpenAi, Some(calls)).await?);
    runs.extend(record(&binary, (&slack, &on_slack), Wire::OpenAi, None).await?);
    let on_discord = json!({ "token": FakeDiscord::TOKEN });
    runs.extend(record(&binary, (&discord, &on_discord), Wire::OpenAi, None).await?);

    let (mut seen, mut file) =
        (BTreeSet::new(), GzEncoder::new(std::fs::File::create(output)?, Compression::best()));
    for run in runs {
        let group = Vec::from_iter(run.into_iter().filter(|name| seen.insert(name.clone())));
        println!("{} functions", group.len());
        if !group.is_empty() {
            writeln!(file, "{}\n", group.join("\n"))?;
        }
    }
    writeln!(file, "{LIKELY}")?;
    Ok(file.finish().map(drop)?)
}

/// A home's second start, and its first. In each, its owner and a guest talk until the databases
/// have grown.
async fn record<P: Platform>(
    binary: &str,
    (platform, tokens): (&Fake<P>, &Value),
    wire: Wire,
    calls: Option<Reply>,
) -> Result<Vec<BTreeSet<String>>> {
    let (home, model) = (tempfile::tempdir()?, FakeModel::start()?);
    model.improvise(|_| Reply::text(ANSWER));
    std::fs::write(home.path().join("yabby.json"), config(platform, tokens, &model, wire))?;
    let workspace = home.path().join("workspace");
    std::fs::create_dir(&workspace)?;
    for (name, text) in [("AGENTS.md", "Sell tickets.\n"), ("IDENTITY.md", "- Name: 小站\n")] {
        std::fs::write(workspace.join(name), text)?;
    }
    let (profile, mut runs) = (home.path().join("profile"), Vec::new());
    for calls in [None, calls] {
        let output = format!("--callgrind-out-file={}", profile.display());
        let flags = ["--tool=callgrind", "--demangle=no", "--compress-strings=no", &output];
        let mut valgrind = yabby_benches::yabby("valgrind", home.path(), &flags);
        let path = std::env::var_os("PATH").map(|path| ("PATH", path));
        valgrind.args([binary, "gateway"]).envs(path);
        let gateway = Gateway::spawn(valgrind).await.context("Valgrind must be installed")?;
        platform.until("the bot", P::is_receiving).await;
        model.script(calls);
        for person in [OWNER, GUEST].repeat(TURNS_EACH) {
            let answer = platform.ask(person, QUESTION).await;
            ensure!(answer.contains("14:40"), "a turn failed: {answer}");
        }
        sleep(REST).await;
        gateway.terminate().await?;
        runs.insert(0, patterns(&std::fs::read_to_string(&profile)?)?);
        std::fs::write(workspace.join("MEMORY.md"), format!("# Memory\n- {ANSWER}\n"))?;
        // Servers close some connections and keep others.
        model.keep_connections();
        platform.keep_connections();
    }
    Ok(runs)
}

/// With what most configs have, a key that has no effect included.
fn config<P: Platform>(
    platform: &Fake<P>,
    tokens: &Value,
    model: &FakeModel,
    wire: Wire,
) -> String {
    let mut channel = tokens.clone();
    channel["apiRoot"] = platform.url().into();
    channel["enabled"] = true.into();
    channel["streaming"] = json!({ "mode": "partial" });
    channel["rateLimit"] = json!({ "perChatPerMinute": 6_000 });
    channel["dmPolicy"] = "allowlist".into();
    channel["allowFrom"] = json!([P::person(GUEST)]);
    let provider = json!({
        "baseUrl": format!("{}/v1", model.url()),
        "apiKey": FakeModel::KEY,
        "api": wire.api(),
        "models": [{ "id": FakeModel::ID, "name": "Fake", "contextWindow": 200_000, "maxTokens": 8_192 }],
    });
    let defaults = json!({
        "model": { "primary": "fake/scripted" },
        "heartbeat": { "every": "30m" },
        "skipBootstrap": true,
    });
    let config = json!({
        "meta": { "lastTouchedVersion": "2026.9.6" },
        "update": { "channel": "stable" },
        "gateway": { "mode": "local", "port": 0, "auth": { "mode": "token", "token": yabby_benches::TOKEN } },
        "session": { "dmScope": "per-channel-peer" },
        "models": { "providers": { "fake": provider } },
        "agents": { "defaults": defaults },
        "channels": { P::NAME: channel },
        "commands": { "ownerAllowFrom": [format!("{}:{}", P::NAME, P::person(OWNER))] },
    });
    config.to_string()
}

/// A crate's hash, the offsets that depend on its length, and a copy's number all change from build
/// to build, and so does the crate whose copy of a generic function is kept. They become wildcards.
fn patterns(profile: &str) -> Result<BTreeSet<String>> {
    let function = Regex::new(r"(?m)^fn=([A-Za-z_][\w.]*)(?:'\d+)?$")?;
    let changing = Regex::new(r"(Cs)[0-9A-Za-z]+(_)|(B)[0-9A-Za-z]{0,2}(_)|(\.)\d+$")?;
    let keeper = Regex::new(r"(?:Cs\*_(\d+)(\w+)|B\*_)(?:\.\*)?$")?;
    // Only its length tells a crate's name from a path that goes on.
    let any_keeper = |found: &Captures<'_>| match found.get(1).zip(found.get(2)) {
        Some((length, name)) if length.as_str().parse() != Ok(name.len()) => found[0].to_owned(),
        _ => "*".to_owned(),
    };
    let names = function.captures_iter(profile).map(|found| found.extract::<1>().1[0]);
    let names = names.map(|name| changing.replace_all(name, "$1$3$5*$2$4"));
    let patterns = BTreeSet::from_iter(names.map(|name| keeper.replace(&name, any_keeper).into()));
    ensure!(
        patterns.iter().any(|name: &String| name.contains("yabby")),
        "the binary has no symbols"
    );
    Ok(patterns)
}
