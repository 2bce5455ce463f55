//! What must hold of any page.

use super::html::readable;

/// Plain text has no word that the Markdown lacks, and a page with no markup keeps all of its own.
pub fn html(page: &str) {
    let base = "https://a.example/b/".parse().ok();
    let (plain, markdown) = (readable(page, None), readable(page, base.as_ref()));
    // Marks count towards the size at which `<main>` is taken by itself.
    if !page.to_ascii_lowercase().contains("<main") {
        let mut letters = markdown.chars();
        let is_kept = |letter: char| letters.any(|other| other == letter);
        assert!(plain.chars().filter(|c| c.is_alphabetic()).all(is_kept), "{plain:?} {markdown:?}");
    }
    if !page.contains(['<', '&', '\0']) {
        assert!(plain.split_whitespace().eq(page.split_whitespace()), "{plain:?}");
    }
}
