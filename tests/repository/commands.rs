//! The manual has every command and flag, and names none that does not exist.

use clap::{Arg, Command};

use crate::pages::{assert_current, assert_none, files, manual, read};

const PREFACE: &str = "# The command line

Every command and flag, as `--help` tells them. [Running](running.md#commands) says which page explains each. This page is [generated](testing.md#the-manual).

| Command | What it does |
|---|---|
";

/// Flags of other programs that the manual names by themselves.
const FOREIGN_FLAGS: [&str; 1] = ["--no-sandbox"];

fn command_line() -> Command {
    let mut root = yabby::command_line().disable_help_subcommand(true);
    // This copies each global flag to the commands below it.
    root.build();
    root
}

/// `command`, and all below it.
fn tree(command: &Command) -> Vec<&Command> {
    [command].into_iter().chain(command.get_subcommands().flat_map(tree)).collect()
}

fn usage(argument: &Arg) -> String {
    let value = match argument.get_value_names() {
        Some([name, ..]) => name.to_string(),
        _ => argument.get_id().as_str().to_uppercase(),
    };
    let short = argument.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    let count = argument.get_num_args().unwrap_or_default();
    let more = if count.max_values() > 1 { "…" } else { "" };
    match argument.get_long() {
        Some(long) if !count.takes_values() => format!("{short}--{long}"),
        Some(long) if count.min_values() == 0 => format!("{short}--{long} [{value}]"),
        Some(long) => format!("{short}--{long} {value}"),
        None if argument.is_last_set() => format!("-- {value}{more}"),
        None => format!("{value}{more}"),
    }
}

fn meaning(argument: &Arg) -> Option<String> {
    let mut parts = Vec::from_iter(argument.get_help().map(ToString::to_string));
    let choices = Vec::from_iter(
        argument.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())),
    );
    if !choices.is_empty() && !argument.is_hide_possible_values_set() {
        parts.push(format!("One of {}", choices.join(", ")));
    }
    if let [default] = argument.get_default_values()
        && argument.get_action().takes_values()
    {
        parts.push(format!("Default `{}`", default.display()));
    }
    (!parts.is_empty()).then(|| parts.join(". "))
}

/// How it is called, what it does, and a line for each argument that `is_shown`.
fn describe(command: &Command, is_shown: impl Fn(&&Arg) -> bool) -> (String, String, Vec<String>) {
    let mut about = command.get_about().unwrap().to_string();
    command.get_all_aliases().for_each(|alias| about += &format!(". Also `{alias}`"));
    let (mut call, mut lines) = (command.get_bin_name().unwrap().to_owned(), Vec::new());
    for argument in command.get_arguments().filter(|a| a.get_id() != "help").filter(is_shown) {
        let (usage, meaning) = (usage(argument), meaning(argument));
        assert!(argument.is_positional() || meaning.is_some(), "{call} {usage} needs a help text");
        if meaning.as_deref() == Some("Print JSON") {
            call += " [--json]";
            continue;
        } else if argument.is_required_set() {
            call += &format!(" {}", usage.rsplit(", ").next().unwrap());
        } else if argument.is_positional() {
            call += &format!(" [{usage}]");
        }
        lines.extend(meaning.map(|meaning| format!("`{usage}`: {meaning}")));
    }
    (call, about, lines)
}

#[test]
fn the_list_of_commands_is_current() {
    let (root, mut page) = (command_line(), PREFACE.to_owned());
    let mut earlier: Vec<(&str, Vec<String>)> = Vec::new();
    for command in tree(&root).into_iter().skip(1) {
        // A global flag is told once, on the row of its group.
        let is_group = command.has_subcommands();
        let (mut call, about, mut lines) = describe(command, |own| own.is_global_set() == is_group);
        let name = command.get_bin_name().unwrap();
        if is_group && call == name && lines.is_empty() {
            continue;
        } else if is_group {
            call = call.replacen(name, &format!("{name} …"), 1);
        }
        match earlier.iter().find(|(_, same)| lines.len() > 2 && *same == lines) {
            Some((twin, _)) => lines = vec![format!("It takes the flags of `{twin}`")],
            None => earlier.push((name, lines.clone())),
        }
        let cells = [format!("`{call}`"), [vec![about], lines].concat().join("<br>")];
        page += &format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
    }
    assert_current("docs/cli.md", &page);
}

/// Splits as a shell does, up to a comment or the next command.
fn words(line: &str) -> Vec<String> {
    let (mut words, mut quote) = (vec![String::new()], None);
    for c in line.chars() {
        match (c, quote) {
            ('"' | '\'', None) => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            (' ', None) => words.push(String::new()),
            _ => words.last_mut().unwrap().push(c),
        }
    }
    let goes_on = |word: &String| !["#", "|", "&&", ">"].contains(&word.as_str());
    words.into_iter().filter(|word| !word.is_empty()).take_while(goes_on).collect()
}

fn has_flag(command: &Command, word: &str) -> bool {
    let flag = word.split('=').next().unwrap();
    command.get_arguments().any(|argument| {
        argument.get_long().is_some_and(|long| flag == format!("--{long}"))
            || argument.get_short().is_some_and(|short| flag == format!("-{short}"))
    })
}

/// Judges a mention, which may be incomplete and may have `[optional parts]` and `either|or`.
fn stray_word<'a>(command: &Command, words: &'a [String]) -> Option<&'a str> {
    let (first, rest) = words.split_first().filter(|(first, _)| *first != "--")?;
    let word = first.trim_matches(['[', ']']);
    let is_flag = word.starts_with('-') && word.contains(char::is_alphabetic);
    let is_known = |flag| tree(command).into_iter().any(|command| has_flag(command, flag));
    if is_flag && !word.split('|').all(is_known) {
        Some(word)
    } else if command.has_subcommands() && word.starts_with(char::is_lowercase) {
        word.split('|').find_map(|name| {
            command.find_subcommand(name).map_or(Some(name), |below| stray_word(below, rest))
        })
    } else {
        stray_word(command, rest)
    }
}

#[test]
fn every_command_and_flag_that_a_page_or_a_message_names_exists() {
    let (root, mut mentions) = (command_line(), Vec::new());
    for page in manual() {
        mentions.extend(page.spans.into_iter().map(|span| (page.path.clone(), span)));
    }
    for (folder, ending) in
        [("crates", ".rs"), ("crates", ".js"), ("config", ""), ("workspaces", "")]
    {
        for path in files(folder, ending) {
            let text = read(&path);
            let quoted = text.split("`yabby ").skip(1).filter_map(|rest| rest.split('`').next());
            mentions.extend(quoted.map(|call| (path.clone(), format!("yabby {call}"))));
        }
    }
    let judge = |(path, mention): &(String, String)| {
        let words = words(mention.strip_prefix("sudo -E ").unwrap_or(mention));
        let stray = match words.first()?.as_str() {
            "yabby" => stray_word(&root, &words[1..])?,
            "sudo" if words.get(1)? == "yabby" => stray_word(&root, &words[2..])?,
            flag if flag.starts_with("--") && !FOREIGN_FLAGS.contains(&flag) => {
                stray_word(&root, &words[..1])?
            }
            _ => return None,
        };
        Some(format!("{path}: `{mention}` has no {stray}"))
    };
    assert_none(mentions.iter().filter_map(judge).collect());
}

#[test]
fn every_command_in_a_shell_example_is_accepted_as_it_stands() {
    let (mut tried, mut faults) = (0, Vec::new());
    for page in manual() {
        for (_, script) in page.blocks.iter().filter(|(language, _)| language == "sh") {
            for line in script.replace("\\\n", " ").lines() {
                let is_prefix = |word: &String| word.contains('=') || word == "sudo";
                let call = Vec::from_iter(words(line).into_iter().skip_while(is_prefix));
                if call.first().is_some_and(|program| program == "yabby") {
                    tried += 1;
                    let refusal = command_line().try_get_matches_from(call).err();
                    faults.extend(refusal.map(|why| format!("{}: {line}\n{why}", page.path)));
                }
            }
        }
    }
    assert!(tried > 0);
    assert_none(faults);
}
