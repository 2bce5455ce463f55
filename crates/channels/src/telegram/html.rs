//! Replies in Telegram's HTML, the one of its dialects with a single rule for escaping.

use yabby_core::Piece;

use crate::markdown::{self, Limits, Run, Style};

/// Telegram drops a message's formatting past this many entities.
const MAX_ENTITIES: usize = 100;

pub(super) fn render(text: &str, length: usize) -> Vec<Piece> {
    let mut runs = markdown::parse(text);
    // Text such as `#` or a bare fence parses to nothing, yet someone is waiting for it.
    if runs.iter().all(|run| run.text.trim().is_empty()) {
        runs = vec![Run { text: text.to_owned(), style: Style::default() }];
    }
    let messages = markdown::split(&runs, Limits { length, marks: MAX_ENTITIES });
    let piece = |runs: &Vec<Run>| Piece { plain: markdown::plain(runs), markup: Some(html(runs)) };
    messages.iter().map(piece).collect()
}

fn html(runs: &[Run]) -> String {
    let mut html = String::new();
    let mut open: Vec<Tag> = Vec::new();
    for run in runs.iter().chain([&Run::default()]) {
        let wanted = tags(&run.style);
        let kept = open.iter().zip(&wanted).take_while(|(a, b)| a == b).count();
        html.extend(open.iter().skip(kept).rev().map(|tag| tag.end));
        html.extend(wanted.iter().skip(kept).map(|tag| tag.start.as_str()));
        html.push_str(&escape(&run.text));
        open = wanted;
    }
    html
}

#[derive(PartialEq)]
struct Tag {
    start: String,
    end: &'static str,
}

/// Outermost first. Telegram lets code neither hold other marks nor sit inside them.
fn tags(style: &Style) -> Vec<Tag> {
    let tag = |start: &str, end: &'static str| Tag { start: start.to_owned(), end };
    let mut tags = Vec::from_iter(style.quote.then(|| tag("<blockquote>", "</blockquote>")));
    match (style.block.as_deref(), style.link.as_deref()) {
        (Some(""), _) => tags.push(tag("<pre>", "</pre>")),
        (Some(language), _) => {
            tags.push(tag(&format!("<pre><code class=\"language-{language}\">"), "</code></pre>"));
        }
        (None, None) if style.code => tags.push(tag("<code>", "</code>")),
        (None, link) => {
            let href = link.map(|address| escape(address).replace('"', "&quot;"));
            tags.extend(href.map(|href| tag(&format!("<a href=\"{href}\">"), "</a>")));
            tags.extend(style.bold.then(|| tag("<b>", "</b>")));
            tags.extend(style.italic.then(|| tag("<i>", "</i>")));
            tags.extend(style.struck.then(|| tag("<s>", "</s>")));
        }
    }
    tags
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
#[path = "html_tests.rs"]
mod tests;
