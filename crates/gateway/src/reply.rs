//! The one filter on what agents say. It takes out the control words, however a model dresses them,
//! and never anything else.

const CONTROL_WORDS: [&str; 2] = ["NO_REPLY", "HEARTBEAT_OK"];

/// The text to deliver. `None` is a deliberate silence.
pub(crate) fn filter(text: &str) -> Option<&str> {
    let mut rest = text;
    while let Some(shorter) = without_control(rest) {
        rest = shorter;
    }
    let is_only_controls = rest.len() < text.len() && rest.trim().is_empty();
    (!is_only_controls).then_some(rest.trim_start_matches('\n').trim_end())
}

/// Whether streamed text could still turn out to be nothing but a control word.
pub(crate) fn may_be_control(text: &str) -> bool {
    let bare = letters(text);
    CONTROL_WORDS.iter().any(|word| letters(word).starts_with(&bare))
}

/// In upper case, without the marks that models put around and within a control word.
fn letters(text: &str) -> String {
    let is_dressing = |c: &char| c.is_whitespace() || "*_`\\\"'.!。！".contains(*c);
    text.chars().filter(|c| !is_dressing(c)).map(|c| c.to_ascii_uppercase()).collect()
}

fn is_control(text: &str) -> bool {
    let bare = letters(text);
    let rest = CONTROL_WORDS.iter().fold(bare.clone(), |rest, w| rest.replace(&letters(w), ""));
    // "No reply." may be a real answer.
    let is_marked = text.contains('_') || bare.starts_with('H');
    is_marked && !bare.is_empty() && rest.is_empty()
}

/// Removes a control word that is the first line, the last line or the last sentence. Within a
/// sentence it is only being talked about.
fn without_control(text: &str) -> Option<&str> {
    let text = text.trim_start_matches('\n').trim_end();
    let (first_line, after) = text.split_once('\n').unwrap_or((text, ""));
    if is_control(first_line) {
        return Some(after);
    }
    let body = text.trim_end_matches(|c: char| !c.is_alphanumeric());
    let last_sentence = body.rsplit(['\n', '.', '!', '?', '。', '！', '？']).next()?;
    let (before, last) = text.split_at(body.len() - last_sentence.len());
    is_control(last).then_some(before)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_control_word_by_itself_is_silence() {
        for silent in [
            "NO_REPLY",
            " no_reply. ",
            "**NO_REPLY**。",
            "\"NO_REPLY\"",
            "NO_REPLY NO_REPLY",
            "HEARTBEAT\\_OK",
            "HEARTBEAT OK",
        ] {
            assert_eq!(filter(silent), None, "{silent}");
        }
    }

    #[test]
    fn anything_else_is_delivered() {
        assert_eq!(filter("Done.\n\n**NO_REPLY**"), Some("Done."));
        assert_eq!(filter("HEARTBEAT_OK\n**Rent** is due"), Some("**Rent** is due"));
        assert_eq!(filter("房租今天到期。HEARTBEAT_OK"), Some("房租今天到期。"));
        for whole in [
            "NOTE: rent is due",
            "No reply.",
            "To stay quiet I answer with `NO_REPLY`.",
            "Rent is unpaid. Everything else: HEARTBEAT_OK",
            "👍",
            "...",
        ] {
            assert_eq!(filter(whole), Some(whole));
        }
    }
}
