//! Measures a gateway that holds 100,000 jobs.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use rusqlite::Connection;
use tokio::time::sleep;
use yabby_benches::{Gateway, percentile, yabby};

const JOBS: u32 = 100_000;
const STARTS: usize = 11;
const IDLE: Duration = Duration::from_mins(1);
const DUE_JOBS: i64 = 1_000;
const DUE_EVERY_MS: i64 = 37;
const POLL: Duration = Duration::from_micros(500);

/// Makes one job as a user would, and copies it to times that are spread over the next year.
async fn fill(binary: &str, home: &Path) -> Result<Connection> {
    std::fs::write(home.join("yabby.json"), "{ gateway: { port: 0 } }")?;
    let add = ["cron", "add", "--cron", "30 7 * * 1-5", "--text", "Now.", "--no-deliver"];
    ensure!(yabby(binary, home, &add).output().await?.status.success(), "the job was refused");
    let database = Connection::open(home.join("gateway.sqlite"))?;
    database.execute(
        "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ?1)
         INSERT INTO jobs (id, creator, audience, is_declared, job, revision, next_at, failures)
         SELECT n, creator, audience, 0, json_set(job, '$.id', '' || n), 1, next_at + n * 300000, 0
         FROM copies, (SELECT * FROM jobs LIMIT 1)",
        [JOBS - 1],
    )?;
    Ok(database)
}

/// Of the threads that it has now, and finer than the kernel's count for a process.
fn cpu_time(gateway: &Gateway) -> Result<Duration> {
    let mut total = Duration::ZERO;
    for thread in std::fs::read_dir(format!("/proc/{}/task", gateway.process.0))? {
        let figures = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        total += Duration::from_nanos(figures.split(' ').next().unwrap_or_default().parse()?);
    }
    Ok(total)
}

/// From each job's due time until another process can read its inbox row.
async fn delays(binary: &str, home: &Path, database: &Connection) -> Result<Vec<Duration>> {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH);
    let sql = "UPDATE jobs SET next_at = ?1 + rowid * ?2 WHERE rowid <= ?3";
    database.execute(sql, (now()?.as_millis() as i64 + 2_000, DUE_EVERY_MS, DUE_JOBS))?;
    let (_gateway, began) = (Gateway::start(binary, home).await?, Instant::now());
    let sql = "SELECT due_at FROM runs JOIN inbox ON inbox.id = inbox_id WHERE runs.seq = ?1";
    let (mut next_row, mut delays) = (database.prepare(sql)?, Vec::new());
    while (delays.len() as i64) < DUE_JOBS {
        ensure!(began.elapsed() < Duration::from_mins(2), "only {} jobs came", delays.len());
        match next_row.query_row([delays.len() as i64 + 1], |row| row.get::<_, i64>(0)) {
            Ok(due) => delays.push(now()?.saturating_sub(Duration::from_millis(due as u64))),
            // The runtime's own sleep is too coarse.
            Err(_) => std::thread::sleep(POLL),
        }
    }
    Ok(delays)
}

#[tokio::main]
async fn main() -> Result<()> {
    let (binary, folder) = (&yabby_benches::binary()?, tempfile::tempdir()?);
    let (home, mut starts) = (folder.path(), Vec::new());
    let database = fill(binary, home).await?;
    for _ in 0..STARTS {
        let (began, gateway) = (Instant::now(), Gateway::start(binary, home).await?);
        starts.push(began.elapsed());
        gateway.kill().await?;
    }
    let [median, worst] = [50, 100].map(|percent| percentile(&mut starts, percent));
    println!("start: median {median:.1?}, worst {worst:.1?}");

    let gateway = Gateway::start(binary, home).await?;
    // Threads that only served the start have ended by then.
    sleep(Duration::from_secs(15)).await;
    let before = cpu_time(&gateway)?;
    sleep(IDLE).await;
    let share = cpu_time(&gateway)?.saturating_sub(before).div_duration_f64(IDLE);
    println!("idle CPU: {:.4}% of one core", share * 100.0);
    gateway.kill().await?;

    let mut delays = delays(binary, home, &database).await?;
    let [median, p99, worst] = [50, 99, 100].map(|percent| percentile(&mut delays, percent));
    println!("due to inbox: median {median:.1?}, 99th percentile {p99:.1?}, worst {worst:.1?}");
    Ok(())
}
