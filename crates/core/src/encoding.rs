//! Reads a file as text, however an editor saved it.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{BIG5, Encoding, GBK, UTF_8, UTF_16BE, UTF_16LE};

use crate::text::unix_line_ends;

/// With this many bytes outside ASCII, the detector's statistics can be trusted.
const ENOUGH_TO_JUDGE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotText {
    #[error("it is not text")]
    Binary,
    #[error(
        "it is in an older encoding, perhaps Big5 or GBK, that cannot be told for sure; save it as UTF-8"
    )]
    UnknownEncoding,
}

/// The text, with `\n` for line ends. A doubtful guess is an error, never garbage.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    let encoding = match Encoding::for_bom(bytes) {
        Some((marked, _)) => marked,
        None if bytes.contains(&0) => unmarked_utf16(bytes).ok_or(NotText::Binary)?,
        None if is_mostly_utf8(bytes) => UTF_8,
        None => legacy_encoding(bytes).ok_or(NotText::UnknownEncoding)?,
    };
    let (text, _) = encoding.decode_with_bom_removal(bytes);
    if text.contains('\0') { Err(NotText::Binary) } else { Ok(unix_line_ends(&text)) }
}

/// Read in the right byte order, UTF-16 has some ASCII in it and no stray control codes.
fn unmarked_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    let ascii_in = |encoding: &'static Encoding| {
        let text = encoding.decode_without_bom_handling_and_without_replacement(bytes)?;
        let is_clean = !text.contains(|c: char| c.is_control() && !c.is_whitespace());
        is_clean.then(|| (text.matches('\n').count(), text.bytes().filter(u8::is_ascii).count()))
    };
    let readings = [UTF_16BE, UTF_16LE].into_iter().filter_map(|e| Some((ascii_in(e)?, e)));
    readings.max_by_key(|(ascii, _)| *ascii).map(|(_, encoding)| encoding)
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

/// A few Chinese characters are valid in several encodings, and the detector's pick among those is
/// little better than chance. So a short text counts only if no Chinese reading rivals that pick.
fn legacy_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    let guess = detector.guess(None, Utf8Detection::Deny);
    let is_valid = |encoding: &'static Encoding| !encoding.decode_without_bom_handling(bytes).1;
    let high = bytes.iter().filter(|byte| !byte.is_ascii()).count();
    // An accented letter stands alone among ASCII ones, where Chinese bytes come in runs.
    let in_runs = bytes.array_windows().filter(|[a, b]| !a.is_ascii() && !b.is_ascii()).count();
    let is_sure = match guess.is_single_byte() {
        true => !(is_valid(GBK) || is_valid(BIG5)) || (high >= 8 && in_runs * 8 < high),
        false => high >= ENOUGH_TO_JUDGE || [GBK, BIG5].iter().all(|e| *e == guess || !is_valid(e)),
    };
    (is_sure && is_valid(guess)).then_some(guess)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str =
        "# 靈魂\n你叫小航。回答乘客問題時保持簡潔，不要猜測票價，先查訂位紀錄再回覆。\n";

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
            BIG5.encode(SAMPLE).0.into_owned(),
            GBK.encode(SAMPLE).0.into_owned(),
        ] {
            assert_eq!(decode(&saved).as_deref(), Ok(SAMPLE), "{saved:?}");
        }
        assert_eq!(decode(b"Caf\xe9 au lait").as_deref(), Ok("Café au lait"));
    }

    #[test]
    fn every_stretch_of_legacy_chinese_is_decoded_or_named() {
        let traditional = "你叫小航，是航空公司的客服助理。回答乘客問題時保持簡潔，不要猜測票價。主人住在台北，\
                           養了一隻貓，每週三晚上要繳房租，喜歡喝烏龍茶，不吃香菜，下個月去日本出差。";
        let simplified = "你叫小航，是航空公司的客服助理。回答乘客问题时保持简洁，不要猜测票价。主人住在上海，\
                          养了一只猫，每周三晚上要交房租，喜欢喝乌龙茶，不吃香菜，下个月去日本出差。";
        for (text, encoding) in [(traditional, BIG5), (traditional, GBK), (simplified, GBK)] {
            let chars: Vec<char> = text.chars().collect();
            for stretch in (2..40).flat_map(|length| chars.windows(length)) {
                let file = format!("- Name: {}\n", String::from_iter(stretch));
                let bytes = encoding.encode(&file).0;
                match decode(&bytes) {
                    Ok(decoded) if str::from_utf8(&bytes).is_err() => assert_eq!(decoded, file),
                    Ok(_) => {}
                    Err(why) => {
                        assert!(why == NotText::UnknownEncoding && stretch.len() < 32, "{file}")
                    }
                }
            }
        }
    }

    #[test]
    fn one_damaged_character_spoils_only_itself() {
        let damaged = [SAMPLE.as_bytes(), b"\xe4\xbd"].concat();
        assert_eq!(decode(&damaged), Ok(format!("{SAMPLE}\u{fffd}")));
    }

    #[test]
    fn an_image_is_not_text() {
        assert_eq!(decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01"), Err(NotText::Binary));
    }
}
