//! `.env` files, as OpenClaw reads them and as Yabby does.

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
                while !quoted.contains(quote) && lines.clone().any(|(_, l)| l.contains(quote)) {
                    quoted.push('\n');
                    quoted.extend(lines.next().map(|(_, line)| line));
                }
                quoted.split(quote).next().unwrap_or_default().to_owned()
            }
        };
        variables.push((name.to_owned(), value));
    }
    (variables, unreadable)
}

pub(crate) fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn split(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().split_once('=')?;
    let name = name.strip_prefix("export ").unwrap_or(name).trim();
    is_name(name).then_some((name, value.trim()))
}

/// `None` if Yabby's format cannot hold the value.
pub(crate) fn line(name: &str, value: &str) -> Option<String> {
    let is_bare = !value.starts_with(['"', '\'', '`']) && !value.contains(" #");
    let quote = if is_bare { "" } else { ["'", "\""].into_iter().find(|q| !value.contains(q))? };
    (!value.contains(['\n', '\r'])).then(|| format!("{name}={quote}{value}{quote}"))
}

/// With `new` in place of each line that sets `name`, or else at the end.
pub(crate) fn with_line(text: &str, name: &str, new: &str) -> String {
    let sets_it = |line: &str| split(line).is_some_and(|(own, _)| own == name);
    let lines = text.lines().map(|line| if sets_it(line) { new } else { line });
    let last = (!text.lines().any(sets_it)).then_some(new);
    lines.chain(last).flat_map(|line| [line, "\n"]).collect()
}
