//! Measures memory search.
//!
//!     recall BINARY recall [EMBEDDINGS_URL MODEL]
//!     recall BINARY speed TEXT_FILE...

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rusqlite::Connection;
use serde_json::{Value, json};
use yabby_benches::{Gateway, TOKEN, percentile};

const NOTES: &str = include_str!("notes.md");
const QUESTIONS: &str = include_str!("questions.tsv");
const TOP: usize = 5;
const CHUNKS: usize = 100_000;
const CHUNK_CHARS: usize = 390;
const CHUNKS_PER_FILE: usize = 50;
/// By then the gateway has closed its index, and its spare threads have ended.
const UNTIL_IDLE: Duration = Duration::from_secs(80);

/// Each one's language, its text, and words of the one paragraph that answers it.
fn questions() -> Vec<[&'static str; 3]> {
    QUESTIONS.lines().filter_map(|line| Vec::from_iter(line.split('\t')).try_into().ok()).collect()
}

struct Searcher {
    gateway: Gateway,
    http: reqwest::Client,
}

impl Searcher {
    /// With the notes in its owner's memory, a file for each day.
    async fn start(binary: &str, home: &Path, mut config: Value) -> Result<Self> {
        std::fs::create_dir_all(home.join("workspace/memory"))?;
        for (day, text) in NOTES.split("# 2026").filter_map(|day| day.split_once('\n')) {
            std::fs::write(home.join(format!("workspace/memory/2026{day}.md")), text)?;
        }
        config["gateway"] = json!({ "port": 0, "auth": { "token": TOKEN } });
        std::fs::write(home.join("yabby.json"), config.to_string())?;
        let searcher = Self::open(binary, home).await?;
        searcher.ask(json!({ "action": "reindex" })).await.map(|_| searcher)
    }

    async fn open(binary: &str, home: &Path) -> Result<Self> {
        Ok(Self { gateway: Gateway::start(binary, home).await?, http: yabby_benches::http()? })
    }

    async fn ask(&self, request: Value) -> Result<Value> {
        let answer: Value = self
            .http
            .post(format!("{}/api/v1/memory", self.gateway.origin))
            .bearer_auth(TOKEN)
            .json(&request)
            .send()
            .await?
            .json()
            .await?;
        ensure!(answer["error"].is_null(), "{answer}");
        Ok(answer)
    }

    async fn search(&self, query: &str) -> Result<Vec<String>> {
        let answer = self.ask(json!({ "action": "search", "query": query, "limit": TOP })).await?;
        Ok(answer["hits"]
            .as_array()
            .into_iter()
            .flatten()
            .take(TOP)
            .filter_map(|hit| Some(hit["text"].as_str()?.to_owned()))
            .collect())
    }

    /// Its heap and stacks. The rest is code, which the gateways here share.
    async fn idle_heap(&self) -> Result<String> {
        self.search("one more search").await?;
        tokio::time::sleep(UNTIL_IDLE).await;
        Ok(format!("{:.1} MB", self.gateway.process.megabytes("Pss_Anon")?))
    }
}

/// Words, and pairs of characters where there are no spaces, as is usual for BM25 in Chinese.
fn plain_terms(text: &str) -> Vec<String> {
    let characters = Vec::from_iter(text.to_lowercase().chars());
    let runs = characters.chunk_by(|a, b| {
        (a.is_alphanumeric(), a.is_ascii()) == (b.is_alphanumeric(), b.is_ascii())
    });
    let terms = runs
        .filter(|run| run[0].is_alphanumeric())
        .flat_map(|run| run.windows(if run[0].is_ascii() { run.len() } else { run.len().min(2) }));
    terms.map(String::from_iter).collect()
}

/// SQLite's own BM25, over the paragraphs.
fn plain_bm25() -> Result<Vec<Vec<String>>> {
    let index = Connection::open_in_memory()?;
    index.execute("CREATE VIRTUAL TABLE notes USING fts5 (terms, text UNINDEXED)", [])?;
    for paragraph in NOTES.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        index.execute(
            "INSERT INTO notes VALUES (?1, ?2)",
            (plain_terms(paragraph).join(" "), paragraph),
        )?;
    }
    let mut search = index.prepare(&format!(
        "SELECT text FROM notes WHERE notes MATCH ?1 ORDER BY rank LIMIT {TOP}"
    ))?;
    let found = |[_, question, _]: [&str; 3]| {
        Ok(search
            .query_map([plain_terms(question).join(" OR ")], |row| row.get(0))?
            .collect::<Result<_, _>>()?)
    };
    questions().into_iter().map(found).collect()
}

fn report(name: &str, results: &[Vec<String>]) {
    let recall = |language: &str| {
        let asked =
            questions().into_iter().zip(results).filter(|([own, ..], _)| own.starts_with(language));
        let found = Vec::from_iter(
            asked.map(|([.., answer], hits)| hits.iter().any(|hit| hit.contains(answer))),
        );
        100.0 * found.iter().filter(|is_found| **is_found).count() as f64 / found.len() as f64
    };
    println!(
        "{name}: recall at {TOP} {:.0}% (English {:.0}%, Chinese {:.0}%)",
        recall(""),
        recall("en"),
        recall("zh")
    );
}

async fn recall(binary: &str, name: &str, config: Value) -> Result<()> {
    let (home, mut results) = (tempfile::tempdir()?, Vec::new());
    let searcher = Searcher::start(binary, home.path(), config).await?;
    for [_, question, _] in questions() {
        results.push(searcher.search(question).await?);
    }
    report(name, &results);
    Ok(())
}

/// Takes chunks evenly from all of the text, so that it keeps its mixture of languages.
fn fill(home: &Path, files: &[String]) -> Result<()> {
    let mut chunks = Vec::new();
    for file in files {
        let characters =
            Vec::from_iter(std::fs::read_to_string(file)?.replace(['\n', '#'], " ").chars());
        chunks.extend(characters.chunks_exact(CHUNK_CHARS).map(String::from_iter));
    }
    ensure!(chunks.len() >= CHUNKS, "those files make only {} chunks", chunks.len());
    fastrand::Rng::with_seed(1).shuffle(&mut chunks);
    std::fs::create_dir_all(home.join("workspace/memory/archive"))?;
    for (number, some) in chunks[..CHUNKS].chunks(CHUNKS_PER_FILE).enumerate() {
        std::fs::write(
            home.join(format!("workspace/memory/archive/{number}.md")),
            some.join("\n\n"),
        )?;
    }
    Ok(())
}

async fn speed(binary: &str, files: &[String]) -> Result<()> {
    let (small, large) = (tempfile::tempdir()?, tempfile::tempdir()?);
    fill(large.path(), files)?;
    let began = Instant::now();
    let searcher = Searcher::start(binary, large.path(), json!({})).await?;
    let index = Connection::open(large.path().join("agents/main/index.sqlite"))?;
    let count: i64 = index.query_row("SELECT count(*) FROM chunks", [], |row| row.get(0))?;
    println!("{count} chunks, indexed in {:.0?}", began.elapsed());
    drop(index);
    let (mut times, mut results) = (Vec::new(), Vec::new());
    for [_, question, _] in questions() {
        let began = Instant::now();
        results.push(searcher.search(question).await?);
        times.push(began.elapsed());
    }
    let [median, p95, worst] = [50, 95, 100].map(|percent| percentile(&mut times, percent));
    println!("search: median {median:.1?}, 95th percentile {p95:.1?}, worst {worst:.1?}");
    report("keywords, among all those", &results);
    let beside = Searcher::start(binary, small.path(), json!({})).await?;
    let (built, without) = tokio::try_join!(searcher.idle_heap(), beside.idle_heap())?;
    searcher.gateway.kill().await?;
    let reopened = Searcher::open(binary, large.path()).await?.idle_heap().await?;
    println!(
        "idle heap: {without} with the notes alone; with that index, {built} after building it and {reopened} after a restart"
    );
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    match &Vec::from_iter(std::env::args().skip(1))[..] {
        [binary, mode, files @ ..] if mode == "speed" => speed(binary, files).await,
        [binary, mode, embeddings @ ..] if mode == "recall" => {
            report("plain BM25", &plain_bm25()?);
            recall(binary, "keywords", json!({})).await?;
            let [url, model] = embeddings else { return Ok(()) };
            let providers = json!({ "local": { "baseUrl": url } });
            let config = json!({ "models": { "providers": providers }, "agents": { "defaults": { "model": "local/none" } }, "memory": { "search": { "model": format!("local/{model}") } } });
            recall(binary, "hybrid", config).await
        }
        _ => bail!("give the path of a yabby binary, and then recall or speed"),
    }
}
