//! Measures a gateway that holds 100,000 jobs. Linux only.
//!
//!     cargo build --release && cargo run --example bench-jobs -- target/release/yabby

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rusqlite::Connection;
use yabby_core::{Clock, SystemClock};

const JOBS: u32 = 100_000;
const STARTS: usize = 11;
const IDLE: Duration = Duration::from_mins(1);
const DUE_JOBS: i64 = 1_000;
const DUE_EVERY_MS: i64 = 37;
const POLL: Duration = Duration::from_micros(500);

struct Yabby<'a> {
    binary: &'a str,
    home: &'a Path,
}

struct Gateway(Child);

impl Drop for Gateway {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

impl Yabby<'_> {
    fn command(&self) -> Command {
        let mut command = Command::new(self.binary);
        command.env_clear().env("YABBY_HOME", self.home).stdout(Stdio::null());
        command
    }

    /// Returns once it is listening.
    fn start(&self) -> Result<Gateway> {
        let mut child = self.command().arg("gateway").stderr(Stdio::piped()).spawn()?;
        let log = BufReader::new(child.stderr.as_mut().context("no log")?);
        let is_up = log.lines().map_while(Result::ok).any(|line| line.contains("is listening"));
        ensure!(is_up, "the gateway did not start");
        Ok(Gateway(child))
    }

    /// Makes one job as a user would, and copies it to times that are spread over the next year.
    fn fill(&self) -> Result<Connection> {
        std::fs::write(self.home.join("yabby.json"), "{ gateway: { port: 0 } }")?;
        let add = ["cron", "add", "--cron", "30 7 * * 1-5", "--text", "Now.", "--no-deliver"];
        ensure!(self.command().args(add).status()?.success(), "the job was refused");
        let database = Connection::open(self.home.join("gateway.sqlite"))?;
        database.execute(
            "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ?1)
             INSERT INTO jobs (id, creator, audience, is_declared, job, revision, next_at, failures)
             SELECT n, creator, audience, 0, json_set(job, '$.id', '' || n), 1, next_at + n * 300000, 0
             FROM copies, (SELECT * FROM jobs LIMIT 1)",
            [JOBS - 1],
        )?;
        Ok(database)
    }
}

fn now_ms() -> f64 {
    SystemClock.now().as_microsecond() as f64 / 1_000.0
}

fn cpu_time(gateway: &Gateway) -> Result<Duration> {
    let mut total = Duration::ZERO;
    for thread in std::fs::read_dir(format!("/proc/{}/task", gateway.0.id()))? {
        let figures = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        total += Duration::from_nanos(figures.split(' ').next().unwrap_or_default().parse()?);
    }
    Ok(total)
}

/// From each job's due time until another process can read its inbox row, in milliseconds.
fn delays(yabby: &Yabby<'_>, database: &Connection) -> Result<Vec<f64>> {
    let sql = "UPDATE jobs SET next_at = ?1 + rowid * ?2 WHERE rowid <= ?3";
    database.execute(sql, (now_ms() as i64 + 2_000, DUE_EVERY_MS, DUE_JOBS))?;
    let (_gateway, began, mut delays) = (yabby.start()?, Instant::now(), Vec::new());
    let sql = "SELECT due_at FROM runs JOIN inbox ON inbox.id = inbox_id WHERE runs.seq = ?1";
    let mut next_row = database.prepare(sql)?;
    while (delays.len() as i64) < DUE_JOBS {
        ensure!(began.elapsed() < Duration::from_mins(2), "only {} jobs came", delays.len());
        match next_row.query_row([delays.len() as i64 + 1], |row| row.get::<_, i64>(0)) {
            Ok(due) => delays.push(now_ms() - due as f64),
            Err(_) => sleep(POLL),
        }
    }
    Ok(delays)
}

fn percentile(samples: &mut [f64], percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * percent).div_ceil(100) - 1]
}

fn main() -> Result<()> {
    let binary = std::env::args().nth(1).context("give the path of a yabby binary")?;
    let home = tempfile::tempdir()?;
    let yabby = Yabby { binary: &binary, home: home.path() };
    let database = yabby.fill()?;

    let mut starts = Vec::new();
    for _ in 0..STARTS {
        let (began, _gateway) = (now_ms(), yabby.start()?);
        starts.push(now_ms() - began);
    }
    let (median, worst) = (percentile(&mut starts, 50), percentile(&mut starts, 100));
    println!("start: median {median:.1} ms, worst {worst:.1} ms");

    let gateway = yabby.start()?;
    // Threads that only served the start have ended by then.
    sleep(Duration::from_secs(15));
    let before = cpu_time(&gateway)?;
    sleep(IDLE);
    let share = cpu_time(&gateway)?.saturating_sub(before).div_duration_f64(IDLE);
    println!("idle CPU: {:.4}% of one core", share * 100.0);
    drop(gateway);

    let mut delays = delays(&yabby, &database)?;
    let [median, p99, worst] = [50, 99, 100].map(|percent| percentile(&mut delays, percent));
    println!(
        "due to inbox: median {median:.1} ms, 99th percentile {p99:.1} ms, worst {worst:.1} ms"
    );
    Ok(())
}
