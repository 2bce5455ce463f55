//! `.env` as OpenClaw reads it: unlike Yabby's, it may have backticks and values of several lines.

use yabby_config::dotenv::is_name;

/// Each name and value, in order, and the numbers of the lines that are neither.
pub(crate) fn parse(text: &str) -> (Vec<(String, String)>, Vec<usize>) {
    let (mut variables, mut unreadable) = (Vec::new(), Vec::new());
    let mut lines = (1..).zip(text.lines().map(str::trim));
    while let Some((number, line)) = lines.next() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let Some((name, value)) = split(line) else {
            unreadable.push(number);
            continue;
        };
        let value = match value.strip_prefix(['"', '\'', '`']).zip(value.chars().next()) {
            None => value.split(" #").next().unwrap_or_default().trim().to_owned(),
            Some((rest, quote)) => {
                let mut quoted = rest.to_owned();
                // A search in vain is the last for its quote, since no later line has one to open.
                let closes = |(_, line): (usize, &str)| line.contains(quote);
                let more =
                    (!rest.contains(quote)).then(|| lines.clone().position(closes)).flatten();
                for (_, line) in lines.by_ref().take(more.map_or(0, |last| last + 1)) {
                    quoted.extend(["\n", line]);
                }
                quoted.split(quote).next().unwrap_or_default().to_owned()
            }
        };
        variables.push((name.to_owned(), value));
    }
    (variables, unreadable)
}

fn split(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().split_once('=')?;
    let name = name.strip_prefix("export ").unwrap_or(name).trim();
    is_name(name).then_some((name, value.trim()))
}
