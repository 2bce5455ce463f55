//! Text helpers that never cut a character in two.

use std::borrow::Cow;
use std::error::Error;
use std::time::Duration;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Decodes a file however an editor saved it, with `\n` for line ends. `None` means not text.
pub fn decode(bytes: &[u8]) -> Option<String> {
    // `decode` obeys a byte-order mark before the encoding that it is given.
    let (text, ..) = guess_encoding(bytes).decode(bytes);
    (!text.contains('\0')).then(|| unix_line_ends(&text))
}

pub fn unix_line_ends(text: &str) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into() }
}

fn guess_encoding(bytes: &[u8]) -> &'static Encoding {
    if bytes.contains(&0) {
        return unmarked_utf16(bytes).unwrap_or(UTF_8);
    }
    if is_mostly_utf8(bytes) {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(None, Utf8Detection::Deny)
}

/// In UTF-16, ASCII characters put their zero bytes all on the same side.
fn unmarked_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    let zeros_at = |side: usize| bytes.iter().skip(side).step_by(2).filter(|b| **b == 0).count();
    match (zeros_at(0), zeros_at(1)) {
        _ if !bytes.len().is_multiple_of(2) => None,
        (even, odd) if odd > even * 4 => Some(UTF_16LE),
        (even, odd) if even > odd * 4 => Some(UTF_16BE),
        _ => None,
    }
}

/// One damaged character must not get a whole file read as a legacy encoding.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    if str::from_utf8(bytes).is_ok() {
        return true;
    }
    let (mut whole, mut broken) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        whole += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        broken += usize::from(!chunk.invalid().is_empty());
    }
    whole > broken * 4
}

/// The first `chars` characters.
pub fn head(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(at, _)| text.split_at(at).0)
}

/// The last `chars` characters.
pub fn tail(text: &str, chars: usize) -> &str {
    text.char_indices().rev().take(chars).last().map_or("", |(at, _)| text.split_at(at).1)
}

/// At most `chars` characters, and an ellipsis if there were more.
pub fn abridge(text: &str, chars: usize) -> Cow<'_, str> {
    match head(text, chars) {
        kept if kept.len() == text.len() => Cow::Borrowed(text),
        kept => Cow::Owned(format!("{kept}…")),
    }
}

/// A duration in its two largest units, such as `1h 30m`.
pub fn span(duration: Duration) -> String {
    let units = [(86_400, "d"), (3_600, "h"), (60, "m"), (1, "s")];
    let mut left = duration.as_secs();
    let counts = units.map(|(seconds, unit)| {
        let count = left / seconds;
        left %= seconds;
        (count, unit)
    });
    let parts: Vec<String> = counts
        .iter()
        .skip_while(|(count, _)| *count == 0)
        .take(2)
        .filter(|(count, _)| *count > 0)
        .map(|(count, unit)| format!("{count}{unit}"))
        .collect();
    if parts.is_empty() { "0s".to_owned() } else { parts.join(" ") }
}

/// The innermost cause of an error: it says what happened, where the outer ones repeat the URL.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&cause| cause.source());
    causes.last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "# 靈魂\n你叫小航。回答乘客問題時保持簡潔。\n";

    #[test]
    fn a_file_decodes_alike_however_it_was_saved() {
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
            text.encode_utf16().flat_map(bytes).collect()
        };
        let marked = format!("\u{feff}{SAMPLE}");
        for saved in [
            marked.clone().into_bytes(),
            SAMPLE.replace('\n', "\r\n").into_bytes(),
            SAMPLE.replace('\n', "\r").into_bytes(),
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            utf16(SAMPLE, u16::to_le_bytes),
            encoding_rs::BIG5.encode(SAMPLE).0.into_owned(),
            encoding_rs::GBK.encode(SAMPLE).0.into_owned(),
        ] {
            assert_eq!(decode(&saved).as_deref(), Some(SAMPLE), "{saved:?}");
        }
    }

    #[test]
    fn one_damaged_character_spoils_only_itself() {
        let damaged = [SAMPLE.as_bytes(), b"\xe4\xbd"].concat();
        assert_eq!(decode(&damaged), Some(format!("{SAMPLE}\u{fffd}")));
    }

    #[test]
    fn an_image_is_not_text() {
        assert_eq!(decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01"), None);
    }

    #[test]
    fn spans_show_their_two_largest_units() {
        let shown = [0, 59, 1_800, 5_400, 90_061].map(|s| span(Duration::from_secs(s)));
        assert_eq!(shown, ["0s", "59s", "30m", "1h 30m", "1d 1h"]);
    }
}
