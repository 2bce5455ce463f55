//! A home with 1,000,000 messages, 100 agents and 300 skills, beside one with next to nothing.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tokio::time::sleep;
use yabby_benches::percentile;

use crate::seed::{DEPTH, FIRST_GUEST, MAIN_DATABASE};
use crate::stage::Stage;

const AGENTS: usize = 100;
const SKILLS: usize = 300;
/// Of 40 messages each. The agent that is timed has half of them.
const CONVERSATIONS: usize = 25_000;
const STARTS: usize = 11;
const CHATS: usize = 50;
const TURNS: usize = 200;
const BETWEEN_TURNS: Duration = Duration::from_millis(20);

pub(crate) async fn run(binary: &str) -> Result<()> {
    let (mut small, mut large) = (Stage::new(binary)?, Stage::new(binary)?);
    small.have_one_conversation().await?;
    small.copy_conversation(MAIN_DATABASE, CHATS)?;
    fill(&mut large).await?;

    let mut gateways = Vec::new();
    for (name, stage) in [("small", &small), ("large", &large)] {
        let mut starts = Vec::new();
        for _ in 0..STARTS {
            let (gateway, took) = stage.start().await?;
            starts.push(took);
            gateway.kill().await?;
        }
        let [median, worst] = [50, 100].map(|percent| percentile(&mut starts, percent));
        println!("the {name} home is ready in {median:.1?}, at worst {worst:.1?}");
        gateways.push(stage.start().await?.0);
    }
    // Turn about, so that both meet the same disk.
    let mut delays = [Vec::new(), Vec::new()];
    for guest in (FIRST_GUEST..FIRST_GUEST + CHATS as i64).cycle().take(TURNS) {
        for (stage, delays) in [&mut small, &mut large].into_iter().zip(&mut delays) {
            sleep(BETWEEN_TURNS).await;
            stage.chats.ask(guest);
            delays.extend(stage.chats.all_answers().await?);
        }
    }
    let firsts = delays.each_ref().map(|delays| delays.first().copied().unwrap_or_default());
    let [small, large] = delays.map(|mut delays| percentile(&mut delays, 50));
    println!(
        "a turn's median: {small:.2?} and {large:.2?}, or {:.2} times; the first turns {firsts:.1?}",
        large.div_duration_f64(small)
    );
    for gateway in gateways {
        println!("heap and stacks: {:.1} MB", gateway.process.megabytes("Pss_Anon")?);
    }
    Ok(())
}

async fn fill(stage: &mut Stage) -> Result<()> {
    for number in 0..SKILLS {
        let about = format!(
            "Handles requests of kind {number}. Use it when a passenger asks about such a ticket."
        );
        let text = format!(
            "---\nname: skill-{number}\ndescription: {about}\n---\n{}",
            "Do as the tariff says.\n".repeat(50)
        );
        stage.write(&format!("skills/skill-{number}/SKILL.md"), &text)?;
    }
    stage.have_one_conversation().await?;
    let mut entries = vec![json!({ "id": "main", "default": true })];
    for id in (1..AGENTS).map(|number| format!("agent{number}")) {
        stage.furnish(&format!("workspace-{id}"))?;
        let database = stage.copy_database(&id)?;
        stage.copy_conversation(&database, (CONVERSATIONS / 2).div_ceil(AGENTS - 1))?;
        entries.push(json!({ "id": id }));
    }
    stage.config["agents"]["list"] = entries.into();
    stage.copy_conversation(MAIN_DATABASE, CONVERSATIONS / 2)?;
    stage.copy_records(CONVERSATIONS * DEPTH)
}
