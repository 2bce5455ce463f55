use std::fs;

use tempfile::TempDir;
use yabby_config::{Environment, Home};

use super::*;

fn home(config: &str, files: &[(&str, &[u8])]) -> (TempDir, Assembler) {
    let folder = tempfile::tempdir().unwrap();
    let workspace = folder.path().join("workspace");
    for (name, content) in files {
        fs::create_dir_all(workspace.join(name).parent().unwrap()).unwrap();
        fs::write(workspace.join(name), content).unwrap();
    }
    fs::write(folder.path().join("yabby.json"), config).unwrap();
    let config = yabby_config::load(&Home::at(folder.path()), &Environment::default()).unwrap();
    (folder, Assembler::new(&config, &config.agents[0], Vec::new()))
}

#[test]
fn a_group_gets_the_shared_files_and_only_its_own_memory() {
    let (_folder, assembler) = home(
        r#"{ agents: { defaults: { model: "quick", userTimezone: "Asia/Taipei",
             models: { "ollama/qwen3": { alias: "quick" } } } } }"#,
        &[
            ("AGENTS.md", b"Check bookings."),
            ("IDENTITY.md", b"Name: Pip"),
            ("RULES.md", b"Never guess a fare."),
            ("../RULES.md", b"Be lawful."),
            ("TOOLS.md", b"  \n"),
            ("USER.md", b"The owner lives in Taipei."),
            ("MEMORY.md", b"The owner's secret."),
            ("groups/telegram--5/MEMORY.md", b"The trip is in May."),
            ("groups/telegram--6/MEMORY.md", b"Another group's secret."),
        ],
    );
    let prefix = assembler.assemble(&Audience::Group("telegram--5".to_owned()), true).unwrap();
    let private = private_text(&prefix.private);
    insta::assert_snapshot!(format!("{}\n\n---- cache boundary ----\n\n{private}", prefix.shared));
}

#[test]
fn a_long_file_keeps_its_head_and_tail() {
    let long = format!("{}{}{}", "头".repeat(70), "中".repeat(500), "尾".repeat(20));
    let config = "{ agents: { defaults: { bootstrapMaxChars: 100 } } }";
    let (_folder, assembler) = home(config, &[("MEMORY.md", long.as_bytes())]);
    let memory = assembler.assemble(&Audience::Owner, true).unwrap().private.remove(0).text;
    let marker = "[500 characters are cut here. Read MEMORY.md for all of it.]";
    assert_eq!(memory, format!("{}\n{marker}\n{}", "头".repeat(70), "尾".repeat(20)));
}

#[test]
fn a_file_gives_the_same_prompt_however_it_was_saved() {
    let shared = |files: &[(&str, &[u8])]| {
        home("", files).1.assemble(&Audience::Owner, true).unwrap().shared
    };
    let clean = shared(&[("SOUL.md", "# 小航\nBe brief.\n".as_bytes())]);
    assert_eq!(shared(&[("soul.md", "\u{feff}\r\n# 小航  \r\nBe brief.".as_bytes())]), clean);
}
