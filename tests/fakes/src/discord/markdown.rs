//! Discord's Markdown. Unlike CommonMark, it looks ahead from each marker for the nearest match.

use crate::request::require;

pub(super) const MAX_CHARS: usize = 2_000;
const HEADINGS: [&str; 4] = ["# ", "## ", "### ", "-# "];

/// What a construct encloses, and what follows the construct.
type Span<'a> = (&'a str, &'a str);

/// The text that a user would see, or why the message is refused. Discord itself would show a
/// marker that is left open, but no renderer means one.
pub fn discord_text(markdown: &str) -> Result<String, String> {
    require(markdown.chars().count() <= MAX_CHARS, "more than 2000 characters")?;
    let text = render(markdown, true, true)?.replace('\u{200b}', "");
    require(!text.trim().is_empty(), "a blank message").map(|()| text)
}

fn render(source: &str, starts_line: bool, may_quote: bool) -> Result<String, String> {
    let (mut text, mut rest) = (String::new(), source);
    while !rest.is_empty() {
        let previous = source.strip_suffix(rest).and_then(|before| before.chars().next_back());
        let is_line_start = previous.map_or(starts_line, |previous| previous == '\n');
        let (shown, after) = match is_line_start.then(|| block(rest, may_quote)).flatten() {
            Some((shown, after)) => (shown?, after),
            None => inline(rest, previous, may_quote)?,
        };
        text.push_str(&shown);
        rest = after;
    }
    Ok(text)
}

/// A quote or a heading, neither of which holds a quote.
fn block(source: &str, may_quote: bool) -> Option<(Result<String, String>, &str)> {
    let start = source.trim_start_matches(' ');
    if let Some(all) = start.strip_prefix(">>> ").filter(|_| may_quote) {
        return Some((render(all, true, false), ""));
    }
    let (mut quoted, mut rest) = (String::new(), source);
    while let Some(line) = rest.trim_start_matches(' ').strip_prefix("> ").filter(|_| may_quote) {
        let (line, after) = line.split_at(line.find('\n').map_or(line.len(), |end| end + 1));
        quoted.push_str(line);
        rest = after;
    }
    if rest.len() < source.len() {
        return Some((render(&quoted, true, false), rest));
    }
    let title = HEADINGS.iter().find_map(|marker| start.strip_prefix(marker))?;
    let (title, rest) = title.split_at(title.find('\n').unwrap_or(title.len()));
    Some((render(title, false, false), rest))
}

/// What the start of `source` shows, and the rest.
fn inline(source: &str, previous: Option<char>, may_quote: bool) -> Result<(String, &str), String> {
    let literal = escape(source).or_else(|| code(source)).or_else(|| url(source));
    if let Some((text, rest)) = literal {
        return Ok((text.to_owned(), rest));
    }
    if let Some((inner, rest)) = masked_link(source).or_else(|| styled(source)) {
        return Ok((render(inner, false, may_quote)?, rest));
    }
    let (character, rest) = split_first(source).unwrap_or_default();
    let is_before_word = rest.starts_with(|next: char| !next.is_whitespace());
    let is_left_open = match character {
        "`" => true,
        "*" => is_before_word,
        "_" => is_before_word && !previous.is_some_and(char::is_alphanumeric),
        "~" | "|" => rest.starts_with(character),
        _ => false,
    };
    require(!is_left_open, &format!("{character} is left open"))?;
    Ok((character.to_owned(), rest))
}

fn split_first(source: &str) -> Option<Span<'_>> {
    Some(source.split_at(source.chars().next()?.len_utf8()))
}

fn escape(source: &str) -> Option<Span<'_>> {
    let escaped = source.strip_prefix('\\')?;
    let is_escapable =
        escaped.starts_with(|c: char| !c.is_ascii_alphanumeric() && !c.is_whitespace());
    split_first(escaped).filter(|_| is_escapable)
}

/// A fence ends at the first three backticks, wherever on a line they are.
fn code(source: &str) -> Option<Span<'_>> {
    if let Some(fenced) = source.strip_prefix("```") {
        let (body, rest) = fenced.split_once("```")?;
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_+-.#".contains(c);
        let named = body.split_once('\n').filter(|(language, _)| language.chars().all(is_in_name));
        let body = named.map_or(body, |(_, body)| body).trim_matches('\n');
        return (!body.is_empty()).then_some((body, rest));
    }
    let marker = ["``", "`"].into_iter().find(|marker| source.starts_with(marker))?;
    let inner = source.strip_prefix(marker)?;
    let (mut body, rest) = inner.match_indices(marker).find_map(|(at, _)| {
        let (body, rest) = inner.split_at(at);
        let rest = rest.strip_prefix(marker)?;
        (!body.is_empty() && !body.ends_with('`') && !rest.starts_with('`')).then_some((body, rest))
    })?;
    // A space that only parts a backtick from the marker is not shown.
    if body.trim_start_matches(' ').starts_with('`') {
        body = body.strip_prefix(' ').unwrap_or(body);
    }
    if body.trim_end_matches(' ').ends_with('`') {
        body = body.strip_suffix(' ').unwrap_or(body);
    }
    Some((body, rest))
}

fn is_url(text: &str) -> bool {
    ["http://", "https://"].iter().any(|scheme| text.starts_with(scheme))
}

/// Inside a URL, markers and backslashes are what they are.
fn url(source: &str) -> Option<Span<'_>> {
    if let Some(bracketed) = source.strip_prefix('<').filter(|inner| is_url(inner)) {
        return bracketed.split_once('>').filter(|(url, _)| !url.contains(char::is_whitespace));
    }
    let run =
        is_url(source).then(|| source.split(|c: char| c.is_whitespace() || c == '<').next())?;
    Some(source.split_at(run?.trim_end_matches(['.', ',', ':', ';', '"', '\'', ')', ']']).len()))
}

fn masked_link(source: &str) -> Option<Span<'_>> {
    let (label, target) = enclosed(source.strip_prefix('[')?, "]", |_, _| true)?;
    let (url, rest) = match target.strip_prefix("(<") {
        Some(target) => target.split_once(">)")?,
        None => target.strip_prefix('(')?.split_once(')')?,
    };
    (is_url(url) && !url.contains(char::is_whitespace)).then_some((label, rest))
}

/// Of the styles that could begin here, the one that reaches furthest.
fn styled(source: &str) -> Option<Span<'_>> {
    let span = |marker: &str| {
        let inner = source.strip_prefix(marker)?;
        enclosed(inner, marker, |body, rest| match marker {
            "*" => body.trim() == body && !rest.starts_with('*'),
            "_" => !rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_'),
            "**" => !rest.starts_with('*'),
            "__" => !rest.starts_with('_'),
            _ => true,
        })
    };
    ["*", "_", "**", "__", "~~", "||"]
        .into_iter()
        .filter_map(span)
        .min_by_key(|(_, rest)| rest.len())
}

/// Up to the first `closer` that `closes` accepts, passing over escapes and code. Italics also pass
/// over their marker doubled, and give up at a single one that cannot close them.
fn enclosed<'a>(
    source: &'a str,
    closer: &str,
    closes: impl Fn(&str, &str) -> bool,
) -> Option<Span<'a>> {
    let mut rest = source;
    loop {
        let body = source.strip_suffix(rest)?;
        rest = match rest.strip_prefix(closer) {
            Some(after) if !body.is_empty() && closes(body, after) => return Some((body, after)),
            Some(after) if matches!(closer, "*" | "_") => after.strip_prefix(closer)?,
            _ => escape(rest).or_else(|| code(rest)).or_else(|| split_first(rest))?.1,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_taken_out_and_text_is_kept() {
        for (markdown, text) in [
            ("**a** *b* _c_ __d__ ~~e~~ ||f||", "a b c d e f"),
            ("***a*** **b *c*** *d **e*** ***f** g* ***h* i**", "a b c d e f g h i"),
            ("**出发时间：**周六", "出发时间：周六"),
            ("\\*a\\_ \\\\ \\a snake_case_name 2 * 3", "*a_ \\ \\a snake_case_name 2 * 3"),
            ("`*a*` `` `b` `` **`c`**", "*a* `b` c"),
            ("a\n```js\n*b*\n`\u{200b}``\n```\nc", "a\n*b*\n```\nc"),
            ("> a\n> ```\n> b\n> ```\nc > d", "a\nb\nc > d"),
            ("# a\n-# b\n\\# c # d\n>>> e\nf", "a\nb\n# c # d\ne\nf"),
            ("[**a**\\]](<https://b.example/(c)>) [d](e)", "a] [d](e)"),
            (
                "<https://a.example/_b_> https://a.example/_b_*",
                "https://a.example/_b_ https://a.example/_b_*",
            ),
            ("**https://a.example**", "https://a.example"),
        ] {
            assert_eq!(discord_text(markdown).as_deref(), Ok(text), "{markdown}");
        }
    }

    #[test]
    fn what_is_too_long_blank_or_left_open_is_refused() {
        assert!(discord_text(&"😀".repeat(MAX_CHARS)).is_ok());
        let long = "a".repeat(MAX_CHARS + 1);
        for broken in [&long, " \u{200b}", "**a", "*a *", "_a", "~~a", "||a", "`a", "```\na"] {
            assert!(discord_text(broken).is_err(), "{broken}");
        }
    }
}
