//! Turns a page into Markdown, without its furniture. It works on a stream of tags and builds no tree,
//! so no nesting can exhaust the stack or the clock.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use url::Url;

const FURNITURE: [&str; 14] = [
    "aside", "button", "canvas", "dialog", "footer", "iframe", "nav", "noscript", "script",
    "select", "style", "svg", "template", "textarea",
];
/// Only what has an end tag for certain can be skipped up to that.
const CLOSED_BLOCKS: [&str; 10] =
    ["article", "blockquote", "div", "dl", "figure", "form", "header", "main", "section", "table"];
const MAX_LIST_DEPTH: usize = 8;
/// With less than this in it, `<main>` is only a shell.
const LEAST_MAIN_BYTES: usize = 200;

#[derive(Default)]
struct Writer<'a> {
    /// `None` writes plain text.
    base: Option<&'a Url>,
    text: String,
    title: String,
    is_in_title: bool,
    is_preformatted: bool,
    /// The element that is being left out, and how many of its name are open.
    skipping: Option<(String, usize)>,
    /// For each open list, the next item's number if it has numbers.
    lists: Vec<Option<usize>>,
    /// Where the open link's words begin, and its address.
    link: Option<(usize, String)>,
    /// For the open table: the cells of its first row, until that has ended.
    heading_cells: Option<usize>,
    is_in_cell: bool,
    main: (Option<usize>, Option<usize>),
}

/// Markdown whose links start from `base`, or else plain text.
pub(super) fn readable(html: &str, base: Option<&Url>) -> String {
    let (mut writer, mut emitter) =
        (Writer { base, ..Writer::default() }, DefaultEmitter::default());
    emitter.naively_switch_states(true);
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        match token {
            Token::StartTag(tag) => writer.start(&String::from_utf8_lossy(&tag.name), &tag),
            Token::EndTag(tag) => writer.end(&String::from_utf8_lossy(&tag.name)),
            Token::String(words) if writer.skipping.is_none() => {
                writer.words(&String::from_utf8_lossy(&words))
            }
            _ => {}
        }
    }
    let main = writer
        .main
        .0
        .and_then(|start| writer.text.get(start..writer.main.1.unwrap_or(writer.text.len())));
    let body = main.filter(|main| main.len() >= LEAST_MAIN_BYTES).unwrap_or(&writer.text).trim();
    match Vec::from_iter(writer.title.split_whitespace()).join(" ") {
        title if title.is_empty() => body.to_owned(),
        title => format!("Title: {title}\n\n{body}"),
    }
}

impl Writer<'_> {
    fn start(&mut self, name: &str, tag: &StartTag<()>) {
        let attribute = |key: &str| {
            tag.attributes.get(key.as_bytes()).map(|value| String::from_utf8_lossy(value))
        };
        let is_hidden = attribute("hidden").is_some()
            || attribute("role").is_some_and(|role| role == "navigation");
        if let Some((skipped, open)) = &mut self.skipping {
            *open += usize::from(skipped == name && !tag.self_closing);
            return;
        } else if FURNITURE.contains(&name) || is_hidden && CLOSED_BLOCKS.contains(&name) {
            self.skipping = (!tag.self_closing).then(|| (name.to_owned(), 1));
            return;
        }
        self.edge(name);
        match name {
            "title" => self.is_in_title = true,
            "main" => self.main.0 = self.main.0.or(Some(self.text.len())),
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                self.mark(&format!(
                    "{} ",
                    "#".repeat(name.trim_start_matches('h').parse().unwrap_or(1))
                ));
            }
            "blockquote" => self.mark("> "),
            "pre" => {
                self.mark("```\n");
                self.is_preformatted = true;
            }
            "ul" | "ol" => self.lists.push((name == "ol").then_some(1)),
            "li" => {
                let indent = "  ".repeat(self.lists.len().clamp(1, MAX_LIST_DEPTH) - 1);
                let number = self.lists.last_mut().and_then(|next| next.replace((*next)? + 1));
                self.text.extend([
                    indent,
                    number.map_or("- ".to_owned(), |number| format!("{number}. ")),
                ]);
            }
            "table" => self.heading_cells = Some(0),
            "td" | "th" => {
                self.heading_cells = self.heading_cells.map(|cells| cells + 1);
                self.text.push_str(if self.text.ends_with([' ', '\n']) { "| " } else { " | " });
                self.is_in_cell = true;
            }
            "a" => {
                let address = attribute("href")
                    .filter(|to| !to.starts_with('#'))
                    .and_then(|to| self.base?.join(&to).ok());
                self.link = address
                    .filter(|url| matches!(url.scheme(), "http" | "https" | "mailto"))
                    .map(|url| (self.text.len(), url.into()));
            }
            "img" => attribute("alt")
                .filter(|alt| !alt.trim().is_empty())
                .iter()
                .for_each(|alt| self.words(&format!(" (image: {alt}) "))),
            _ => {}
        }
    }

    fn end(&mut self, name: &str) {
        if let Some((skipped, open)) = &mut self.skipping {
            *open -= usize::from(skipped == name);
            self.skipping.take_if(|(_, open)| *open == 0);
            return;
        }
        match name {
            "title" => self.is_in_title = false,
            "main" => self.main.1 = Some(self.text.len()),
            "pre" => {
                self.is_preformatted = false;
                self.mark(if self.text.ends_with('\n') { "```" } else { "\n```" });
            }
            "ul" | "ol" => drop(self.lists.pop()),
            "a" => {
                if let Some((start, url)) = self.link.take()
                    && let Some(words) = self
                        .text
                        .get(start..)
                        .map(str::trim)
                        .filter(|words| !words.is_empty() && !words.contains('\n'))
                {
                    let link = format!("[{words}]({url})");
                    self.text.replace_range(start.., &link);
                }
            }
            _ => {}
        }
        self.edge(name);
    }

    /// What an element's start and its end have in common.
    fn edge(&mut self, name: &str) {
        match name {
            "b" | "strong" if !self.is_preformatted => self.mark("**"),
            "code" if !self.is_preformatted => self.mark("`"),
            "tr" | "table" => {
                if std::mem::take(&mut self.is_in_cell) {
                    self.words(" |");
                    let cells = self.heading_cells.take().unwrap_or(0);
                    self.mark(&if cells > 0 {
                        format!("\n|{}", "---|".repeat(cells))
                    } else {
                        String::new()
                    });
                }
                self.break_lines(if name == "table" { 2 } else { 1 });
            }
            "br" | "li" | "dt" | "dd" | "div" => self.break_lines(1),
            "ul" | "ol" | "p" if !self.lists.is_empty() => self.break_lines(1),
            "p" | "pre" | "hr" | "ul" | "ol" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                self.break_lines(2)
            }
            _ if CLOSED_BLOCKS.contains(&name) => self.break_lines(2),
            _ => {}
        }
    }

    fn mark(&mut self, markdown: &str) {
        self.text.extend(self.base.map(|_| markdown));
    }

    fn break_lines(&mut self, count: usize) {
        if self.is_in_cell {
            return self.words(" ");
        } else if ["- ", "> ", "# "].iter().any(|mark| self.text.ends_with(mark)) {
            return;
        }
        self.text.truncate(self.text.trim_end_matches(' ').len());
        let there = self.text.bytes().rev().take(count).take_while(|byte| *byte == b'\n').count();
        self.text.push_str(&"\n".repeat(count - there));
    }

    fn words(&mut self, words: &str) {
        if self.is_in_title {
            return self.title.push_str(words);
        }
        for c in words.chars() {
            match c.is_whitespace() && !self.is_preformatted {
                true if self.text.is_empty() || self.text.ends_with([' ', '\n']) => {}
                true => self.text.push(' '),
                false => self.text.push(c),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_keeps_its_content_and_loses_its_furniture() {
        let page = "<title> 票價 </title><script>if (a < b) '<p>'</script><nav><nav>Home</nav>Menu</nav>\
            <h2>Fares &amp; rules</h2><p>See\n the <a href='../t?a=1'><b>table</b></a>.<div hidden><div>x</div>y</div>\
            <ol><li>One<ul><li>Inner</ul><li>Two</ol><table><tr><th>Class<th>Fee<tr><td><p>Y</p><td>0</table>\
            <pre><code>a\n  b</code></pre>";
        let expected = "Title: 票價\n\n## Fares & rules\n\nSee the [**table**](http://a.test/t?a=1).\n\n\
            1. One\n  - Inner\n2. Two\n\n| Class | Fee |\n|---|---|\n| Y | 0 |\n\n```\na\n  b\n```";
        assert_eq!(readable(page, Some(&"http://a.test/x/y".parse().unwrap())), expected);
        assert_eq!(readable("<h1>A <a href=/b>b</a></h1>", None), "A b");
    }

    #[test]
    fn nesting_has_no_limit() {
        assert_eq!(readable(&format!("{}deep", "<div><span>".repeat(100_000)), None), "deep");
    }
}
