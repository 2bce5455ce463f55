//! The one filter on what agents say. It takes out the control words, however a model dresses them.

const NO_REPLY: &str = "NO_REPLY";
const HEARTBEAT_OK: &str = "HEARTBEAT_OK";
const CONTROL_WORDS: [&str; 2] = [NO_REPLY, HEARTBEAT_OK];

/// Models like to add "All is quiet." to `HEARTBEAT_OK`. Anything longer than this is news.
const MAX_PLEASANTRY_CHARS: usize = 300;

/// The text to deliver. `None` is a deliberate silence.
pub(crate) fn filter(text: &str, is_heartbeat: bool) -> Option<&str> {
    let mut rest = text;
    let mut acknowledged = false;
    while let Some((word, without)) =
        CONTROL_WORDS.into_iter().find_map(|word| Some((word, strip_edge(rest, word)?)))
    {
        acknowledged |= word == HEARTBEAT_OK;
        rest = without;
    }
    let only_controls = rest.len() < text.len() && !rest.contains(char::is_alphanumeric);
    let pleasantry = is_heartbeat && acknowledged && rest.chars().count() <= MAX_PLEASANTRY_CHARS;
    (!only_controls && !pleasantry).then_some(rest.trim_start_matches('\n').trim_end())
}

/// Whether streamed text could still turn out to be nothing but a control word.
pub(crate) fn may_be_control(text: &str) -> bool {
    let bare = text.trim_matches(is_dressing).to_ascii_uppercase();
    CONTROL_WORDS.iter().any(|word| word.starts_with(&bare))
}

fn is_dressing(c: char) -> bool {
    c.is_whitespace() || "*_`\"'.!。！".contains(c)
}

/// Removes `word` from the end of the text, or from a start that is clearly not a sentence about it.
fn strip_edge<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let bare = text.trim_matches(is_dressing);
    if bare.eq_ignore_ascii_case(word) {
        return Some("");
    }
    let continues_a_name = |c: char| c.is_ascii_alphanumeric();
    if let Some(before) = text.trim_end_matches(is_dressing).strip_suffix(word)
        && !before.trim_end_matches('_').ends_with(continues_a_name)
    {
        return Some(before.trim_end_matches(|c| "*_`\"'".contains(c)).trim_end());
    }
    let after = text.trim_start_matches(is_dressing).strip_prefix(word)?;
    let stands_apart = match word {
        HEARTBEAT_OK => !after.trim_start_matches('_').starts_with(continues_a_name),
        _ => after.lines().next().unwrap_or_default().chars().all(is_dressing),
    };
    stands_apart.then(|| after.trim_start_matches(|c| "*_`\"'.!。！:,，".contains(c)).trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_words_never_reach_a_chat() {
        for silent in
            ["NO_REPLY", " no_reply. ", "**NO_REPLY**。", "\"NO_REPLY\"", "NO_REPLY NO_REPLY"]
        {
            assert_eq!(filter(silent, false), None, "{silent}");
        }
        assert_eq!(filter("Done.\n\n**NO_REPLY**", false), Some("Done."));
        assert_eq!(filter("HEARTBEAT_OK\n**Rent** is due", false), Some("**Rent** is due"));
        for whole in
            ["NOTE: rent is due", "NO_REPLY means silence", "Set ALLOW_NO_REPLY", "👍", "..."]
        {
            assert_eq!(filter(whole, false), Some(whole));
        }
    }

    #[test]
    fn a_heartbeat_is_silent_only_if_it_says_that_all_is_well() {
        assert_eq!(filter("All quiet. HEARTBEAT_OK", true), None);
        assert_eq!(filter("The disk is full.", true), Some("The disk is full."));
        let news = "The disk is full. ".repeat(20);
        assert_eq!(filter(&format!("HEARTBEAT_OK {news}"), true), Some(news.trim()));
    }
}
