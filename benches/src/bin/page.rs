//! Times every view of the control page over 100,000 stored messages, and weighs the page.
//!
//!     page BINARY [BASELINE]
//!
//! BASELINE is a build without the page, whose idle memory is then measured too.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use reqwest::{Client, RequestBuilder};
use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;
use yabby_benches::{Gateway, percentile, yabby};
use yabby_fakes::{FakeModel, FakeTelegram};

const ROUNDS: usize = 21;
const JOBS: usize = 200;
const TARGET: Duration = Duration::from_millis(100);
/// Longer than the runtime keeps a thread that has nothing to do.
const SETTLE: Duration = Duration::from_secs(12);

/// What each view asks for, besides `activity`.
const VIEWS: &[(&str, &[&str])] = &[
    ("Overview", &["overview", "outbox"]),
    ("Chat", &["transcript?key=agent:main:main", "POST missed"]),
    ("Conversations", &["conversations"]),
    ("Search, a common word", &["search?q=train"]),
    ("Search, two rare words", &["search?q=w17+w4242"]),
    ("Search, in Chinese", &["search?q=台南"]),
    ("Transcript", &["transcript?key=agent:main:main&from=00000000-0000-7000-8000-000000009000"]),
    ("Why", &["why?about=00000000-0000-7000-8000-000000009000"]),
    ("Context", &["context?key=agent:main:main", "conversations?agent=main&kind=chat"]),
    ("Workspace", &["files", "file?path=SOUL.md", "POST memory"]),
    ("Schedule", &["schedule?hours=168"]),
    ("Usage, 90 days", &["usage?by=person&days=90"]),
    ("Access", &["pairings", "status"]),
];

/// 50,000 turns over 90 days. Two in five are the owner's, whose history has been summarised up to its
/// last 100. As many are shared by 500 guests, and the rest are those of 2,000 sub-agents.
const TRANSCRIPTS: &str = "
    CREATE TEMP TABLE n AS WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i <= 50000)
        SELECT i, unixepoch() * 1000 - (50001 - i) * 155000 AS at FROM n;
    INSERT INTO sessions (seq, id, key, audience, created_at, parent_session_key)
        SELECT i, 's' || i, iif(i <= 501, 'agent:main:telegram:direct:', 'agent:main:subagent:') || i,
            iif(i <= 501, json_object('kind', 'guest', 'name', 'telegram-' || i), json_object('kind', 'owner')),
            at, iif(i > 501, 'agent:main:main', NULL) FROM n WHERE i <= 2501;
    UPDATE sessions SET created_at = 0 WHERE seq = 1;
    INSERT INTO turns (seq, id, session, generation, starts)
        SELECT i, printf('00000000-0000-7000-8000-%012d', i),
            CASE WHEN i % 5 < 2 THEN 1 WHEN i % 5 < 4 THEN 2 + i / 5 % 500 ELSE 502 + i / 25 % 2000 END, 1, 0 FROM n;
    UPDATE turns SET cut = 49750 WHERE seq = 49751;
    INSERT INTO entries (turn, created_at, message) SELECT i, at, iif(is_answer,
        json_set((SELECT message FROM entries WHERE message ->> 'role' = 'assistant' LIMIT 1), '$.text', printf(
            'The **%d:40** train reaches 台南 by noon, and costs NT$ %d. I have noted w%d and w%d. Seats on the left ' ||
            'have the view, and the last shuttle to the old town leaves ten minutes after it arrives.', i % 24, i, i % 97, i % 9973)),
        json_object('role', 'user', 'inbound', '[Mon 2027-03-01 09:00 +00:00 | terminal | owner]',
            'text', printf('Which train should I take for w%d? 明天要去台南。', i % 4999)))
        FROM n, (SELECT 0 AS is_answer UNION SELECT 1) ORDER BY i, is_answer;";

/// A call, an inbox row and a reply for each of those turns, and 100 runs of each job.
const RECORDS: &str = "
    CREATE TEMP TABLE n AS WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i <= 50000)
        SELECT i, unixepoch() * 1000 - (50001 - i) * 155000 AS at, printf('00000000-0000-7000-8000-%012d', i) AS id FROM n;
    INSERT INTO calls (at, turn, agent_id, person, is_background, purpose, model, input, output, cache_read, cache_write, usd, is_estimated)
        SELECT at, id, 'main', iif(i % 5 IN (2, 3), 'telegram:' || (2 + i / 5 % 500), 'owner'), 0, 'turn', 'fake/scripted', 300, 80, 4000, 0, 0.003, 0 FROM n;
    INSERT INTO inbox (id, source, event_id, received_at, closed_at, outcome, session_key)
        SELECT id, 'telegram', i, at, at, 'answered', 'agent:main:main' FROM n;
    INSERT INTO outbox (key, inbox_id, channel, account, chat, state, created_at, finished_at)
        SELECT id, id, 'telegram', 'default', '1000', 'sent', at, at FROM n;
    INSERT INTO runs (job_id, due_at, count, timing, recorded_at, outcome)
        SELECT jobs.id, at, 1, json_quote('on_time'), at, 'answered' FROM n, jobs WHERE i > 49901;";

/// Its proportional set size once it has come to rest, and the part of that which is not its code.
async fn idle_memory(gateway: &Gateway) -> Result<String> {
    tokio::time::sleep(SETTLE).await;
    let (all, own) = (gateway.process.megabytes("Pss")?, gateway.process.megabytes("Pss_Anon")?);
    Ok(format!("{all:.1} MB, of which {own:.1} MB are heap and stacks"))
}

struct Browser {
    client: Client,
    origin: String,
    cookie: String,
    key: String,
}

impl Browser {
    async fn sign_in(binary: &str, home: &Path, gateway: &Gateway) -> Result<Self> {
        let printed =
            String::from_utf8(yabby(binary, home, &["dashboard"]).output().await?.stdout)?;
        let code = printed
            .split("#code=")
            .nth(1)
            .and_then(|rest| rest.lines().next())
            .context("no link")?;
        let (client, origin) = (yabby_benches::http()?, gateway.origin.clone());
        let request = client.post(format!("{origin}/page/sign-in")).header("origin", &origin);
        let response = request.json(&json!({ "code": code })).send().await?.error_for_status()?;
        let cookie = response.headers()["set-cookie"].to_str()?.to_owned();
        let key = response.json::<Value>().await?["key"].as_str().context("no key")?.to_owned();
        Ok(Self { client, origin, cookie, key })
    }

    async fn ask(&self, request: RequestBuilder) -> Result<String> {
        let request = request.header("cookie", &self.cookie).header("x-yabby-key", &self.key);
        let response = request.header("origin", &self.origin).send().await?;
        let (status, body) = (response.status(), response.text().await?);
        ensure!(status.is_success(), "{status}: {body}");
        Ok(body)
    }

    fn route(&self, route: &str) -> String {
        format!("{}/page/api/v1/{route}", self.origin)
    }

    /// One request after another, where a browser would overlap them.
    async fn view(&self, routes: &[&str]) -> Result<Duration> {
        let began = Instant::now();
        for route in ["activity"].iter().chain(routes) {
            let request = match route.strip_prefix("POST ") {
                Some(route) => {
                    self.client.post(self.route(route)).json(&json!({ "action": "proposals" }))
                }
                None => self.client.get(self.route(route)),
            };
            self.ask(request).await?;
        }
        Ok(began.elapsed())
    }

    async fn load_assets(&self, folder: &Path, within: &str) -> Result<()> {
        for entry in std::fs::read_dir(folder.join(within))? {
            let path = format!("{within}{}", entry?.file_name().display());
            if folder.join(&path).is_dir() {
                Box::pin(self.load_assets(folder, &format!("{path}/"))).await?;
            } else if !path.ends_with(".ts") {
                self.ask(self.client.get(format!("{}/page/assets/{path}", self.origin))).await?;
            }
        }
        Ok(())
    }
}

fn new_home(model: &FakeModel, telegram: &FakeTelegram) -> Result<TempDir> {
    let mut config = yabby_benches::config(model, telegram, 200_000);
    config["retention"] = json!({ "recordDays": 365 });
    let home = tempfile::tempdir()?;
    std::fs::write(home.path().join("yabby.json"), config.to_string())?;
    Ok(home)
}

/// A gateway that has answered one message.
async fn used_once(binary: &str, home: &Path) -> Result<Gateway> {
    let gateway = Gateway::start(binary, home).await?;
    ensure!(yabby(binary, home, &["agent", "-m", "hello"]).output().await?.status.success());
    Ok(gateway)
}

async fn time_views(browser: &Browser) -> Result<()> {
    let began = Instant::now();
    while browser
        .ask(browser.client.get(browser.route("search?q=train")))
        .await?
        .contains("\"isPartial\":true")
    {}
    println!("indexing all messages, which happens once: {:.1?}", began.elapsed());
    let mut missed = 0;
    for (name, routes) in VIEWS {
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            times.push(browser.view(routes).await?);
        }
        let [median, worst] = [50, 100].map(|percent| percentile(&mut times, percent));
        println!("{name:24} median {median:>8.1?}, worst of {ROUNDS} {worst:>8.1?}");
        missed += usize::from(worst > TARGET);
    }
    println!("views whose worst is over {TARGET:?}: {missed}");
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let binary = &yabby_benches::binary()?;
    let (model, telegram) = (FakeModel::start()?, FakeTelegram::start()?);
    if let Some(baseline) = std::env::args().nth(2) {
        let home = new_home(&model, &telegram)?;
        println!(
            "idle, without the page: {}",
            idle_memory(&used_once(&baseline, home.path()).await?).await?
        );
    }
    let folder = new_home(&model, &telegram)?;
    let (home, gateway) = (folder.path(), used_once(binary, folder.path()).await?);
    println!("idle, the page never opened: {}", idle_memory(&gateway).await?);
    let browser = Browser::sign_in(binary, home, &gateway).await?;
    browser
        .load_assets(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/web/assets"), "")
        .await?;
    for (_, routes) in
        VIEWS.iter().filter(|(name, _)| *name != "Why" && !name.starts_with("Search"))
    {
        browser.view(routes).await?;
    }
    drop(browser);
    println!("idle, after a visit to each section: {}", idle_memory(&gateway).await?);

    let browser = Browser::sign_in(binary, home, &gateway).await?;
    for number in 0..JOBS {
        let job = json!({ "schedule": { "expr": "0 0 * * *" }, "payload": { "kind": "message", "text": format!("Job {number}") } });
        browser
            .ask(
                browser
                    .client
                    .post(browser.route("cron"))
                    .json(&json!({ "action": "add", "job": job })),
            )
            .await?;
    }
    gateway.kill().await?;
    Connection::open(home.join("agents/main/agent.sqlite"))?.execute_batch(TRANSCRIPTS)?;
    Connection::open(home.join("gateway.sqlite"))?.execute_batch(RECORDS)?;
    let gateway = Gateway::start(binary, home).await?;
    time_views(&Browser::sign_in(binary, home, &gateway).await?).await
}
