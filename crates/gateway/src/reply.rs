//! The one filter on what agents say, for previews and answers alike. It takes out the control words
//! and tags, however a model dresses them, and never anything else. Within code they are only being
//! talked about.

use yabby_core::text;

/// As [`letters`] gives them. The first is `{"action": "NO_REPLY"}`.
const CONTROL_WORDS: [&str; 3] = ["ACTIONNOREPLY", "NOREPLY", "HEARTBEATOK"];
/// As they must be spelt to count within a longer answer.
const TOKENS: [&str; 4] = ["NO_REPLY", "HEARTBEAT_OK", "NO\\_REPLY", "HEARTBEAT\\_OK"];
const MEDIA: &str = "MEDIA:";
/// More than any control word takes with its dressing, or any tag.
const MAX_TOKEN_CHARS: usize = 64;
const CLAUSE_ENDS: &str = ".!?,;。！？，；";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reply {
    pub(crate) text: String,
    /// It had a control word, so having no text is deliberate.
    pub(crate) may_be_silent: bool,
    pub(crate) quotes: Option<Target>,
    /// Paths, or web addresses.
    pub(crate) media: Vec<String>,
    pub(crate) reaction: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Current,
    Message(String),
}

impl Target {
    pub(crate) fn id<'a>(&'a self, current: Option<&'a str>) -> Option<&'a str> {
        if let Self::Message(id) = self { Some(id) } else { current }
    }
}

impl Reply {
    pub(crate) fn of(answer: &str) -> Self {
        let mut sieve = Sieve::default();
        sieve.push(answer);
        sieve.take_line();
        let mut reply = sieve.reply;
        reply.text.truncate(reply.text.trim_end().len());
        if is_control(&reply.text) {
            (reply.text, reply.may_be_silent) = (String::new(), true);
        }
        reply
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.text.is_empty() && self.media.is_empty() && self.reaction.is_none()
    }

    fn without_tags(&mut self, line: &str) -> String {
        let (mut kept, mut rest) = (String::new(), line);
        while let Some((before, tail)) = rest.split_once("[[") {
            kept += before;
            let is_in_code = kept.matches('`').count() % 2 == 1 && tail.contains('`');
            let tag = text::head(tail, MAX_TOKEN_CHARS).split_once("]]").map(|(tag, _)| tag);
            match tag.filter(|tag| !is_in_code && self.take_tag(tag)) {
                Some(tag) => {
                    rest = tail.split_at(tag.len() + "]]".len()).1;
                    if kept.is_empty() || kept.ends_with(' ') {
                        rest = rest.trim_start_matches(' ');
                    }
                }
                None => (kept, rest) = (kept + "[[", tail),
            }
        }
        kept + rest
    }

    /// Returns whether it is one of Yabby's.
    fn take_tag(&mut self, tag: &str) -> bool {
        let (name, value) = tag.split_once([':', '：']).unwrap_or((tag, ""));
        match (name.trim().replace('\\', "").to_lowercase().as_str(), value.trim()) {
            ("reply_to_current", _) => self.quotes = Some(Target::Current),
            ("reply_to", id) => self.quotes = Some(Target::Message(id.to_owned())),
            ("react", emoji) => self.reaction = Some(emoji.to_owned()).filter(|e| !e.is_empty()),
            // OpenClaw's workspaces ask for it. The audio goes as a file.
            ("audio_as_voice", _) => {}
            _ => return false,
        }
        true
    }
}

/// Takes an answer as it streams in, a line at a time.
#[derive(Default)]
pub(crate) struct Sieve {
    /// Of the lines that are complete.
    reply: Reply,
    line: String,
    /// The marks that opened the code block which the next line is in.
    fence: Option<String>,
}

impl Sieve {
    pub(crate) fn push(&mut self, more: &str) {
        for part in more.split_inclusive('\n') {
            self.line += part;
            if part.ends_with('\n') {
                self.take_line();
            }
        }
    }

    pub(crate) fn quotes(&self) -> Option<Target> {
        let mut so_far = Reply { quotes: self.reply.quotes.clone(), ..Reply::default() };
        so_far.without_tags(&self.line);
        so_far.quotes
    }

    /// What can be shown so far, without its first `skipped` bytes. It holds back whatever may yet
    /// turn out to be a token.
    pub(crate) fn visible(&self, skipped: usize) -> String {
        let (done, line) = (&self.reply.text, self.safe_part_of_line());
        if done.len() < MAX_TOKEN_CHARS && may_be_control(&format!("{done}{line}")) {
            return String::new();
        }
        let rest_of_line = line.get(skipped.saturating_sub(done.len())..);
        format!("{}{}", done.get(skipped..).unwrap_or_default(), rest_of_line.unwrap_or_default())
    }

    fn safe_part_of_line(&self) -> String {
        if self.fence.is_some() {
            return self.line.clone();
        }
        let mut line = Reply::default().without_tags(&self.line);
        let start = line.trim_start_matches(is_dressing);
        if MEDIA.starts_with(start) || start.starts_with(MEDIA) {
            return String::new();
        }
        let tail_at = line.len() - text::tail(&line, MAX_TOKEN_CHARS).len();
        let may_begin_token = |(at, c): &(usize, char)| {
            let (before, rest) = line.split_at(*at);
            let is_tag = rest == "[" || (rest.starts_with("[[") && !rest.contains("]]"));
            let begins_word = !(before.ends_with(|c: char| c.is_ascii_alphanumeric())
                || c.is_whitespace()
                || CLAUSE_ENDS.contains(*c));
            is_tag || (begins_word && !letters(rest).is_empty() && may_be_control(rest))
        };
        let held = line.char_indices().skip_while(|(at, _)| *at < tail_at).find(may_begin_token);
        line.truncate(held.map_or(line.len(), |(at, _)| at));
        without_controls(&line).to_owned()
    }

    fn take_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        let marks = String::from_iter(line.trim_start().chars().take_while(|c| "`~".contains(*c)));
        let after_marks = line.trim().split_at(marks.len()).1;
        let was_in_code = self.fence.is_some();
        if was_in_code {
            self.fence.take_if(|fence| marks.starts_with(&**fence) && after_marks.is_empty());
        } else if marks.len() >= 3 && !after_marks.contains('`') {
            self.fence = Some(marks);
        }
        if was_in_code || self.fence.is_some() {
            return self.reply.text += &line;
        }
        let untagged = self.reply.without_tags(line.trim_end_matches('\n'));
        let named = untagged
            .trim_start_matches([' ', '*'])
            .strip_prefix(MEDIA)
            .filter(|_| !untagged.starts_with("    "));
        let named = named
            .map(|named| named.trim_matches(|c: char| c.is_whitespace() || "*`\"'<>".contains(c)));
        // "MEDIA: BBC and Reuters" names no file.
        let has_ending = |named: &str| {
            named.rsplit_once('.').is_some_and(|(_, end)| !end.is_empty() && !end.contains(' '))
        };
        if let Some(named) =
            named.filter(|named| has_ending(named) || !named.contains([' ', '、', '，']))
        {
            return self.reply.media.extend((!named.is_empty()).then(|| named.to_owned()));
        }
        let kept = without_controls(&untagged);
        self.reply.may_be_silent |= kept.len() < untagged.len();
        let is_gap = line.trim().is_empty() && !self.reply.text.is_empty();
        if is_gap || !kept.trim().is_empty() {
            self.reply.text.extend([kept, "\n"]);
        }
    }
}

/// What models put in front of a token.
fn is_dressing(c: char) -> bool {
    c.is_whitespace() || "*_\"'([（「『【“".contains(c)
}

/// In upper case, without the marks that models put around and within a control word.
fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_uppercase()).collect()
}

fn may_be_control(text: &str) -> bool {
    let bare = letters(text);
    let rest = CONTROL_WORDS.iter().fold(bare.as_str(), |rest, word| rest.trim_start_matches(word));
    CONTROL_WORDS.iter().any(|word| word.starts_with(rest))
}

/// Whether a whole answer is only control words, in any case. "No reply." and "Heartbeat: OK" are not.
fn is_control(text: &str) -> bool {
    let bare = letters(text);
    let rest = CONTROL_WORDS.iter().fold(bare.clone(), |rest, word| rest.replace(word, ""));
    (text.contains('_') || text.contains("HEARTBEAT OK")) && !bare.is_empty() && rest.is_empty()
}

/// A line without the control words at its edges. Within a sentence they are only being talked about.
fn without_controls(mut line: &str) -> &str {
    while let Some(shorter) =
        after_control(line).or_else(|| before_control(line)).filter(|_| !line.starts_with("    "))
    {
        line = shorter;
    }
    line
}

fn after_control(line: &str) -> Option<&str> {
    let rest =
        TOKENS.iter().find_map(|token| line.trim_start_matches(is_dressing).strip_prefix(token))?;
    let Some(next_word) = rest.find(char::is_alphanumeric) else { return Some("") };
    let (gap, words) = rest.split_at(next_word);
    match gap.rmatch_indices(|c| CLAUSE_ENDS.contains(c) || ":：-–—".contains(c)).next() {
        Some((at, mark)) => Some(rest.split_at(at + mark.len()).1.trim_start()),
        None => (gap.starts_with(' ') && !words.starts_with(char::is_lowercase))
            .then(|| rest.trim_start()),
    }
}

fn before_control(line: &str) -> Option<&str> {
    let (body, after) = line.split_at(line.trim_end_matches(|c: char| !c.is_alphanumeric()).len());
    let before = TOKENS.iter().find_map(|token| body.strip_suffix(token))?;
    let said = before.trim_end_matches(is_dressing);
    let is_alone = said.trim_matches('`').is_empty();
    let is_quoted = after.contains(['`', '"', '.', '。']) || said.ends_with([':', '：', '=', '`']);
    let is_bare = !is_quoted && !before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    if is_alone {
        Some("")
    } else {
        (is_bare || said.ends_with(|c| CLAUSE_ENDS.contains(c))).then_some(said)
    }
}

#[cfg(test)]
#[path = "reply_tests.rs"]
mod tests;
