//! The `web_fetch` tool.

use async_trait::async_trait;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use serde_json::{Value, json};
use url::Url;
use yabby_config::Fetch;
use yabby_core::{Blob, Replay, Risk, Tool, ToolContext, ToolSpec, mask_secrets, outside_data};

use super::guard::{self, Resolver};
use super::{cause, html};
use crate::{fit_result, with_view};

const MAX_BYTES: usize = 5 * 1024 * 1024;
const LEAST_CHARS: usize = 500;
/// A page declares its charset within this many bytes.
const PRESCAN_BYTES: usize = 4_096;

pub(super) struct FetchTool {
    pub(super) settings: Fetch,
    pub(super) resolver: Box<dyn Resolver>,
}

struct Page {
    url: Url,
    content_type: String,
    bytes: Vec<u8>,
    is_whole: bool,
}

#[async_trait]
impl Tool for FetchTool {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "url": { "type": "string", "maxLength": 8_000 },
            "extractMode": { "type": "string", "enum": ["markdown", "text"] },
            "maxChars": { "type": "integer" },
        });
        ToolSpec::new(
            "web_fetch",
            "Read a public web page. It runs no scripts.",
            properties,
            &["url"],
        )
    }

    fn replay(&self) -> Replay {
        Replay::Repeatable
    }

    fn risk(&self) -> Risk {
        Risk::Low
    }

    async fn call(&self, context: &ToolContext, arguments: Value) -> Result<String, String> {
        let (written, limit) =
            (arguments["url"].as_str().unwrap_or_default().trim(), self.settings.timeout);
        let fetched = tokio::time::timeout(limit, self.get(written)).await;
        let page = fetched.unwrap_or_else(|_| {
            Err(format!("it took more than {}", yabby_core::text::span(limit)))
        });
        let page = page.map_err(|why| format!("Cannot fetch {written}: {why}."))?;
        let (source, is_whole) = (page.url.to_string(), page.is_whole);
        let is_markdown = arguments["extractMode"] != "text";
        let text = with_view(context, move |view| match readable(&page, is_markdown) {
            Some(text) => Ok(text),
            None if !is_whole => Ok("(A file of over 5 MiB, which was not saved)".to_owned()),
            None => {
                let name = page.url.path().rsplit('/').next().unwrap_or_default().to_owned();
                let path = view.keep_attachment(&Blob { name, bytes: page.bytes.into() })?;
                Ok(format!("(It is not text, and was saved as {path})"))
            }
        });
        let source = if is_whole { source } else { format!("the first 5 MiB of {source}") };
        let text = outside_data(&source, &mask_secrets(&text.await?));
        let wanted =
            arguments["maxChars"].as_f64().map_or(self.settings.max_chars, |chars| chars as usize);
        Ok(fit_result(context, text, wanted.max(LEAST_CHARS).min(context.max_result_chars)).await)
    }
}

impl FetchTool {
    async fn get(&self, written: &str) -> Result<Page, String> {
        let full =
            if written.contains("://") { written.to_owned() } else { format!("https://{written}") };
        let mut url = Url::parse(&full).map_err(|error| error.to_string())?;
        for _ in 0..=self.settings.max_redirects {
            let addresses = guard::addresses(&url, &*self.resolver, &self.settings.allowed).await?;
            let client =
                super::client().resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses);
            let request = client.build().map_err(cause)?.get(url.clone());
            let response = request
                .header(ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.5")
                .send()
                .await
                .map_err(cause)?;
            let header = |name| {
                Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into_owned())
            };
            match (response.status(), header(LOCATION)) {
                (status, Some(next)) if status.is_redirection() => {
                    url = url.join(&next).map_err(|error| error.to_string())?
                }
                (status, _) if !status.is_success() => {
                    return Err(format!("the server answered {status}"));
                }
                _ => {
                    let content_type = header(CONTENT_TYPE).unwrap_or_default().to_lowercase();
                    let (bytes, is_whole) = super::body(response, MAX_BYTES).await?;
                    return Ok(Page { url, content_type, bytes, is_whole });
                }
            }
        }
        Err(format!("it redirects more than {} times", self.settings.max_redirects))
    }
}

/// `None` if it is not text.
fn readable(Page { url, content_type, bytes, .. }: &Page, is_markdown: bool) -> Option<String> {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(PRESCAN_BYTES)]).to_lowercase();
    let is_unlabelled = content_type.is_empty() || content_type.contains("octet-stream");
    let is_text = ["text/", "json", "xml", "javascript", "yaml"]
        .iter()
        .any(|kind| content_type.contains(kind));
    let seems_text = is_unlabelled && !start.contains('\0') && !start.starts_with("%pdf");
    if content_type.contains("openxml") || !(is_text || seems_text) {
        return None;
    }
    let is_html = content_type.contains("html") || is_unlabelled && start.contains("<html");
    let declares = is_html || start.starts_with("<?xml");
    let own = || charset(&start).filter(|_| declares).map(Encoding::output_encoding);
    let text = charset(content_type).or_else(own).unwrap_or_else(|| guess(bytes)).decode(bytes).0;
    Some(if is_html {
        html::readable(&text, is_markdown.then_some(url))
    } else {
        text.into_owned()
    })
}

fn charset(declaration: &str) -> Option<&'static Encoding> {
    let (_, after) = declaration.split_once("charset=").or(declaration.split_once("encoding="))?;
    let label =
        after.trim_start_matches(['"', '\'', ' ']).split(['"', '\'', ' ', ';', '>', '/']).next()?;
    Encoding::for_label_no_replacement(label.as_bytes())
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    if str::from_utf8(bytes).map_or_else(|error| error.error_len().is_none(), |_| true) {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(None, Utf8Detection::Deny)
}

#[cfg(test)]
#[path = "fetch_tests.rs"]
mod tests;
