use pretty_assertions::assert_eq;
use proptest::prelude::*;

use super::render;
use crate::cli::terminal::line::Line;
use crate::cli::terminal::{ACCENT, BOLD, Colour, DIM, PLAIN, text};

fn shown(markdown: &str, width: usize) -> String {
    render(markdown, PLAIN, width, Colour::On).iter().map(Line::text).collect::<Vec<_>>().join("\n")
}

#[test]
fn blocks_keep_their_shape_when_wrapped() {
    let cases = [
        ("# Plan\ntext\n\n---\nend", "Plan\n\ntext\n\n────────────────\n\nend"),
        ("- one two three four five\n  - six\n- [x] done", "• one two three\n  four five\n  • six\n• [x] done"),
        ("9. a\n\n   b\n10. c\n\nend", "9. a\n\n   b\n\n10. c\n\nend"),
        ("42.", "42."),
        ("a/*.c, b/*.c\n\n*.c, b/*.c\n\n2*3*4 *so*", "a/*.c, b/*.c\n\n*.c, b/*.c\n\n2*3*4 so"),
        ("said\n> one two three four\n>\n> five", "said\n\n│ one two three\n│ four\n│\n│ five"),
        ("```sh\nif a\n\n\tb\n```\nend", "  if a\n\n      b\n\nend"),
        ("```\n  one two three four\n```", "    one two\n    ↪ three four"),
        ("def f():\n    __init__ <T>", "def f():\n    __init__ <T>"),
        ("<note>\nkept\n</note>", "<note>\nkept\n</note>"),
        ("[a](b.md) <x:y>\n\n<http://a.b>", "a (b.md) <x:y>\n\nhttp://a.b"),
        ("a&#27;[2Jb&#7;", "a\u{fffd}[2Jb\u{fffd}"),
    ];
    for (markdown, expected) in cases {
        assert_eq!(shown(markdown, 16), expected);
    }
}

#[test]
fn a_table_wraps_its_cells_and_then_becomes_lists() {
    let table = "| Name | N |\n|---|--:|\n| 結帳 and more | 1 |\n| b | 22 |";
    assert_eq!(shown(table, 40), "Name          │  N\n──────────────┼───\n結帳 and more │  1\nb             │ 22");
    let wrapped = "Name     │  N\n─────────┼───\n結帳 and │  1\nmore     │\n─────────┼───\nb        │ 22";
    assert_eq!(shown(table, 13), wrapped);
    assert_eq!(shown(table, 10), "Name: 結帳\nand more\nN: 1\n\nName: b\nN: 22");
}

#[test]
fn marks_become_styles_unless_there_is_no_colour() {
    let markdown = "### **a** `b`\n*c*[d](e)";
    let styled = [
        Line::new(BOLD, "a ").and(ACCENT.bold(), "b"),
        Line::default(),
        Line::new(PLAIN.italic(), "c").and(PLAIN.underline(), "d").and(DIM, " (e)"),
    ];
    assert_eq!(render(markdown, PLAIN, 80, Colour::On), styled);
    assert_eq!(render(markdown, PLAIN, 80, Colour::Off)[0].text(), "### a `b`");
}

proptest! {
    #[test]
    fn any_text_fits_and_is_harmless(
        markdown in r"(> |- |1\. |# |\n|\n\n|```|\*\*|__|`|\|a\|b\|\n\|-\|-\|\n|\||\[|\]\(|\)|<b>|&#27;|\x1b|\t| |word|結){0,60}",
        width in 16_usize..60,
    ) {
        for line in render(&markdown, PLAIN, width, Colour::On) {
            prop_assert!(line.width() <= width && !line.text().contains(text::is_control), "{line:?}");
        }
    }
}
