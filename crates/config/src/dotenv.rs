//! The format of the home's `.env`: lines of `NAME=value`.

/// Each line that is neither blank nor a comment: its number, and its name and value or what is wrong.
pub fn assignments(
    text: &str,
) -> impl Iterator<Item = (usize, Result<(String, String), &'static str>)> {
    (1..)
        .zip(text.lines().map(str::trim))
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
        .map(|(number, line)| (number, assignment(line)))
}

/// `text` with this variable set, and no other line changed. `None` if no line can hold the value.
pub fn with_variable(text: &str, name: &str, value: &str) -> Option<String> {
    let reads_back = |line: &String| {
        !line.contains(['\n', '\r']) && assignment(line).is_ok_and(|(n, v)| n == name && v == value)
    };
    let quoted = ["", "'", "\""].map(|quote| format!("{name}={quote}{value}{quote}"));
    let new = quoted.into_iter().find(reads_back)?;
    let mut lines = Vec::from_iter(text.lines());
    let sets_it = |line: &&str| assignment(line.trim()).is_ok_and(|(own, _)| own == name);
    let placeholder = || lines.iter().position(|line| *line == format!("# {name}="));
    match lines.iter().rposition(sets_it).or_else(placeholder) {
        Some(at) => lines[at] = &new,
        None => lines.push(&new),
    }
    Some(lines.join("\n") + "\n")
}

pub fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// A value means what it says. Keys hold `$` and `\`, and a shell's rules would change them unseen.
fn assignment(line: &str) -> Result<(String, String), &'static str> {
    let (name, value) = line.split_once('=').ok_or("expected NAME=value")?;
    let (name, value) = (name.strip_prefix("export ").unwrap_or(name).trim(), value.trim());
    if !is_name(name) {
        return Err("expected NAME=value, with a name made of letters, digits and _");
    }
    let value = match value.strip_prefix(['"', '\'']).zip(value.chars().next()) {
        Some((quoted, quote)) => quoted.split_once(quote).ok_or("the quote is never closed")?.0,
        None => value.split(" #").next().unwrap_or_default(),
    };
    Ok((name.to_owned(), value.to_owned()))
}
