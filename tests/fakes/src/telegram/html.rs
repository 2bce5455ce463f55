//! Telegram's rules for `parse_mode: HTML`.

const TAGS: [&str; 14] = [
    "a",
    "b",
    "blockquote",
    "code",
    "del",
    "em",
    "i",
    "ins",
    "pre",
    "s",
    "strike",
    "strong",
    "tg-spoiler",
    "u",
];
const ENTITIES: [(&str, char); 4] = [("lt;", '<'), ("gt;", '>'), ("amp;", '&'), ("quot;", '"')];

/// The text that a user would see, or why the HTML is refused. It holds to the documented rules,
/// and so also refuses a bare `&` and nestings that Telegram would quietly drop.
pub fn telegram_text(html: &str) -> Result<String, String> {
    let (mut text, mut rest) = (String::new(), html);
    let mut open: Vec<&str> = Vec::new();
    while let Some(at) = rest.find(['<', '>', '&']) {
        let (before, special) = rest.split_at(at);
        text.push_str(before);
        if let Some(after) = special.strip_prefix('&') {
            let known = ENTITIES.iter().find_map(|(name, c)| Some((after.strip_prefix(name)?, *c)));
            let (after, character) = known.ok_or("unescaped &")?;
            text.push(character);
            rest = after;
        } else {
            let inner = special.strip_prefix('<').ok_or("unescaped >")?;
            let (tag, after) = inner.split_once('>').ok_or("unclosed start tag")?;
            take_tag(tag, &mut open)?;
            rest = after;
        }
    }
    match open.pop() {
        Some(tag) => Err(format!("can't find end tag corresponding to start tag \"{tag}\"")),
        None => Ok(text + rest),
    }
}

fn take_tag<'a>(tag: &'a str, open: &mut Vec<&'a str>) -> Result<(), String> {
    if let Some(name) = tag.strip_prefix('/') {
        return open.pop_if(|last| *last == name).map(drop).ok_or(format!("unmatched </{name}>"));
    }
    let (name, attribute) = tag.split_once(' ').unwrap_or((tag, ""));
    let is_quoted = |start: &str| {
        let value = attribute.strip_prefix(start).and_then(|value| value.strip_suffix('"'));
        value.is_some_and(|value| !value.contains(['"', '<']))
    };
    let is_well_formed = match name {
        "a" => is_quoted("href=\""),
        "code" if !attribute.is_empty() => is_quoted("class=\"language-"),
        _ => TAGS.contains(&name) && attribute.is_empty(),
    };
    let may_nest = match (open.last().copied(), name) {
        (Some("pre"), "code") | (None | Some("blockquote"), "pre" | "code") => true,
        (Some("pre" | "code"), _) | (_, "pre" | "code") => false,
        (_, "a" | "blockquote") => !open.contains(&name),
        _ => true,
    };
    open.push(name);
    (is_well_formed && may_nest).then_some(()).ok_or(format!("unsupported start tag <{tag}>"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn broken_html_is_refused() {
        assert_eq!(telegram_text("<b>a &lt; <i>b</i></b>").as_deref(), Ok("a < b"));
        for broken in ["<b>a", "a</b>", "<b><i>a</b></i>", "a < b", "a & b", "<p>a</p>", "<a>a</a>"]
        {
            assert!(telegram_text(broken).is_err(), "{broken}");
        }
    }
}
