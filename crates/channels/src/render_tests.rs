//! The three renderers, checked against the fakes' readings of each platform's markup.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use yabby_core::{Dialect, Piece};
use yabby_fakes::{discord_text, slack_text, telegram_text};

use crate::discord::markup;
use crate::slack::rich_text;
use crate::telegram::html;

fn render(markdown: &str, limit: usize) -> Vec<Piece> {
    html::render(markdown, Dialect::Markdown, limit)
}

fn only(mut pieces: Vec<Piece>) -> String {
    assert_eq!(pieces.len(), 1, "{pieces:?}");
    pieces.remove(0).markup.unwrap()
}

fn one(markdown: &str) -> String {
    only(render(markdown, 4_000))
}

#[test]
fn markdown_becomes_discords() {
    for (markdown, expected) in [
        ("**出发时间：**周六，带上**「证」**即可", "**出发时间：**周六，带上**「证」**即可"),
        ("# Plan\n- *a* ~~b~~\n\n> c\n> d", "**Plan**\n\n• *a* ~~b~~\n\n> c\n> d"),
        ("2*3*4 __init__ ||x|| <@1>", r"2\*3\*4 \_\_init\_\_ \|\|x\|\| \<@1>"),
        ("[map](https://a.example/)", "[map](<https://a.example/>)"),
        (
            "https://a.example/a_b 和https://a.example/c。",
            "https://a.example/a_b 和<https://a.example/c>。",
        ),
        ("````md\n```\n````", "```md\n`\u{200b}`\u{200b}`\n```"),
    ] {
        assert_eq!(only(markup::render(markdown, Dialect::Markdown, 2_000, false)), expected);
    }
    assert_eq!(only(markup::render("<@1>", Dialect::Markdown, 2_000, true)), "<@1>");
}

#[test]
fn markdown_becomes_slacks_rich_text() {
    let markdown = "**时间：**见 https://a.example/ <!here>\n```\nls\n```";
    let parts = only(rich_text::render(markdown, Dialect::Markdown, 4_000));
    let expected = serde_json::json!([
        { "type": "rich_text_section", "elements": [
            { "type": "text", "text": "时间：", "style": { "bold": true } },
            { "type": "text", "text": "见 " },
            { "type": "link", "url": "https://a.example/", "text": "https://a.example/" },
            { "type": "text", "text": " <!here>" },
        ] },
        { "type": "rich_text_preformatted", "elements": [{ "type": "text", "text": "ls" }] },
    ]);
    assert_eq!(parts, expected.to_string());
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
        ("[注意]: 带伞\n[注意]: 早到\n\n出发", "[注意]: 带伞\n[注意]: 早到\n\n出发"),
        ("[map](https://a.example/ \"Gate 4\")", "<a href=\"https://a.example/\">map</a> (Gate 4)"),
        ("[map](https:a.example)", "map (https:a.example)"),
        ("2*3*4 and 2**3 + 4**2", "2*3*4 and 2**3 + 4**2"),
        ("__init__.py, **/*.rs and **/*.py", "__init__.py, **/*.rs and **/*.py"),
        ("a[^1]\n\n[^1]: foot", "a[^1]\n\n[^1]: foot"),
        ("**/new** and **API**s", "<b>/new</b> and <b>API</b>s"),
        ("#", "#"),
        (
            "@anna, a@mail.example, https://a.example/@anna",
            "<code>@anna</code>, a@mail.example, https://a.example/@anna",
        ),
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

#[test]
fn a_long_heading_is_not_repeated_however_narrow_it_is() {
    let (heading, row) = ("\u{301}".repeat(500), format!("|{}|\n", "wide ".repeat(10)));
    let shown = one(&format!("|a{heading}|\n|-|\n{}", row.repeat(3)));
    assert_eq!(shown.matches(&heading).count(), 1);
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
        "@anna",
        "<@1>",
        "||",
        "``",
        " https://a.example/a_b*",
    ];
    prop_oneof![
        3 => prop::sample::select(markup.to_vec()).prop_map(str::to_owned),
        1 => (1..150_usize).prop_map(|count| "字".repeat(count)),
    ]
}

/// Each platform's pieces, with what a user sees of each by that platform's own rules.
fn on_each_platform(text: &str, dialect: Dialect, limit: usize) -> [Vec<(Piece, String)>; 3] {
    let shown = |pieces: Vec<Piece>, read: fn(&Piece) -> Result<String, String>| {
        let read = |piece: Piece| {
            let shown = read(&piece).unwrap_or_else(|why| panic!("{why}: {piece:?}"));
            (piece, shown)
        };
        pieces.into_iter().map(read).collect()
    };
    [
        shown(html::render(text, dialect, limit), |piece| {
            piece.markup.as_deref().map_or(Ok(piece.plain.clone()), telegram_text)
        }),
        shown(rich_text::render(text, dialect, limit), |p| slack_text(&rich_text::blocks(p, ""))),
        shown(markup::render(text, dialect, limit, false), |p| {
            discord_text(p.markup.as_ref().unwrap())
        }),
    ]
}

fn without_space(text: &str) -> String {
    text.split_whitespace().collect()
}

proptest! {
    #![proptest_config(Config {
        cases: 1_000,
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
        let platforms = on_each_platform(&markdown, Dialect::Markdown, limit);
        for (piece, _) in &platforms[2] {
            prop_assert!(piece.markup.as_ref().unwrap().encode_utf16().count() <= limit);
        }
        for pieces in platforms {
            for (piece, shown) in &pieces {
                prop_assert!(!shown.trim().is_empty());
                // Slack starts a line for each block, which takes no room.
prop_assert!(shown.replace('\n', "").encode_utf16().count() <= limit);
                prop_assert!(piece.plain.encode_utf16().count() <= limit);
                // Only a link's address is in one and not the other: no mark is left over or eaten.
                if !markdown.contains("](") {
                    prop_assert_eq!(without_space(shown), without_space(&piece.plain), "{:?}", piece);
                }
            }
            // A wide table repeats its headings, so there may be more.
            let words = |text: &str| text.matches('字').count();
            let shown = String::from_iter(pieces.into_iter().map(|(_, shown)| shown));
            prop_assert!(words(&shown) >= words(&markdown), "{markdown:?} became {shown:?}");
        }
    }

    #[test]
    fn plain_text_never_becomes_markup(fragments in prop::collection::vec(fragment(), 1..50)) {
        let text = fragments.concat();
        for pieces in on_each_platform(&text, Dialect::Plain, 300) {
            let shown = String::from_iter(pieces.into_iter().map(|(_, shown)| shown));
            prop_assert_eq!(without_space(&shown), without_space(&text));
        }
    }
}
