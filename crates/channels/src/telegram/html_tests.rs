use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use yabby_fakes::telegram_text;

use super::*;

fn one(markdown: &str) -> String {
    let mut pieces = render(markdown, 4_000);
    assert_eq!(pieces.len(), 1, "{markdown}");
    pieces.remove(0).markup.unwrap()
}

#[test]
fn markdown_becomes_telegram_html() {
    for (markdown, html) in [
        ("# Plan\nPack *light* and ~~fast~~", "<b>Plan</b>\n\nPack <i>light</i> and <s>fast</s>"),
        ("a < b && <b>c</b>", "a &lt; b &amp;&amp; &lt;b&gt;c&lt;/b&gt;"),
        ("- a\n  1. b\n  2. c\n- [x] d\n\ne", "• a\n    1. b\n    2. c\n• ☑ d\n\ne"),
        ("> a\n>\n> > b\n\nc", "<blockquote>a\n\nb</blockquote>\n\nc"),
        ("```rust\nlet a = 1;\n```", "<pre><code class=\"language-rust\">let a = 1;</code></pre>"),
        ("**use `ls`**", "<b>use </b><code>ls</code>"),
        ("[map](https://a.example/?x=1&y=2)", "<a href=\"https://a.example/?x=1&amp;y=2\">map</a>"),
        ("![](https://a.example/p)", "<a href=\"https://a.example/p\">https://a.example/p</a>"),
        ("[Ann](tg://user?id=1)", "Ann (tg://user?id=1)"),
        ("[注意]: 带伞\n\n出发", "[注意]: 带伞\n\n出发"),
        ("2*3*4 and 2**3 + 4**2", "2*3*4 and 2**3 + 4**2"),
        ("__init__.py, **/*.rs and **/*.py", "__init__.py, **/*.rs and **/*.py"),
        ("a[^1]\n\n[^1]: foot", "a[^1]\n\n[^1]: foot"),
        ("**/new** and **API**s", "<b>/new</b> and <b>API</b>s"),
        ("#", "#"),
        ("|班機|價|\n|-|-|\n|BR1|9|x|", "<pre>班機  價\n----  ---\nBR1   9|x</pre>"),
        (
            "|Flight|Remark|\n|-|-|\n|BR123|one change for a fee of *TWD 1,500* each|",
            "<b>Flight:</b> BR123\n<b>Remark:</b> one change for a fee of <i>TWD 1,500</i> each",
        ),
    ] {
        assert_eq!(one(markdown), html);
    }
}

#[test]
fn emphasis_works_beside_chinese_punctuation() {
    for (markdown, html) in [
        (
            "**出发时间：**周六早上，带上**「身份证」**即可",
            "<b>出发时间：</b>周六早上，带上<b>「身份证」</b>即可",
        ),
        ("他说：**\"走\"**。", "他说：<b>\"走\"</b>。"),
        (
            "见**[地图](https://a.example/)**吧",
            "见<a href=\"https://a.example/\"><b>地图</b></a>吧",
        ),
        ("写`带上**「证」**即可`就好", "写<code>带上**「证」**即可</code>就好"),
        ("三\\*四\\*五", "三*四*五"),
        ("等3~5天或7~9天", "等3~5天或7~9天"),
        ("好的~明天见~", "好的~明天见~"),
    ] {
        assert_eq!(one(markdown), html);
    }
}

#[test]
fn a_cut_falls_between_paragraphs_and_never_inside_an_emoji() {
    let (first, second) = ("word ".repeat(14) + "end", "next ".repeat(14) + "end");
    let pieces = render(&format!("{first}\n\n{second}"), 100);
    assert_eq!(pieces.iter().map(|piece| &piece.plain).collect::<Vec<_>>(), [&first, &second]);

    let family = "👨‍👩‍👧‍👦";
    for piece in render(&family.repeat(50), 100) {
        assert_eq!(piece.plain.replace(family, ""), "");
    }
}

/// Markup, and words that must each come through whole.
fn fragment() -> impl Strategy<Value = String> {
    let markup = [
        "**",
        "*",
        "_",
        "~~",
        "`",
        "\n```\n",
        "\n",
        "\n\n",
        "\n> ",
        "\n- ",
        "\n1. ",
        "\n# ",
        " ",
        "    ",
        "<",
        ">",
        "&",
        "<b>",
        "[",
        "]",
        "](https://a.example/?q=\"&)",
        "|",
        "\n|-|-|\n",
        "：",
        "「",
        "\\",
        "😀",
        "\u{301}",
        "\n---\n",
        "!",
    ];
    prop_oneof![
        3 => prop::sample::select(markup.to_vec()).prop_map(str::to_owned),
        1 => (1..150_usize).prop_map(|count| "字".repeat(count)),
    ]
}

proptest! {
    #![proptest_config(Config {
        cases: 2_000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn every_piece_fits_and_parses_and_no_text_is_lost(
        fragments in prop::collection::vec(fragment(), 1..50),
        limit in 100..400_usize,
    ) {
        let markdown = fragments.concat();
        let (mut shown, mut plain) = (String::new(), String::new());
        for piece in render(&markdown, limit) {
            let text = telegram_text(piece.markup.as_ref().unwrap()).unwrap();
            prop_assert!(!text.trim().is_empty());
            prop_assert!(text.encode_utf16().count() <= limit);
            prop_assert!(piece.plain.encode_utf16().count() <= limit);
            shown += &text;
            plain += &piece.plain;
        }
        // A wide table repeats its headings, so there may be more.
        let words = |text: &str| text.matches('字').count();
        prop_assert!(words(&shown) >= words(&markdown), "{markdown:?} became {shown:?}");
        prop_assert!(words(&plain) >= words(&markdown));
    }
}
