//! Makes text harmless to a terminal. Tools print escape codes, and people paste them.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Matches one escape code. The group matches the codes that take no room: colours, links and character sets.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b(?:(\[[0-9;:]*[mK]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z])|\[[0-?]*[ -/]*[@-~])")
        .expect("the pattern is valid")
});

/// Returns the text that a terminal would show. A code that moves the cursor becomes a space.
pub fn without_escapes(text: &str) -> Cow<'_, str> {
    replace_escapes(text, |code| if code.get(1).is_some() { "" } else { " " }.to_owned())
}

/// Returns `text` in a form that is safe to print: with LF line ends, without colour and cursor codes, and with
/// U+FFFD for every other control character.
///
/// Unlike [`without_escapes`], it keeps the text inside a link or title code, so that a reader sees all of it.
pub fn printable(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    let text = replace_escapes(&text, |code| if code[0].starts_with("\x1b[") { "" } else { &code[0] }.to_owned());
    let visible = |character| match character {
        '\n' | '\t' => character,
        '\r' => '\n',
        _ if is_control(character) => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    text.chars().map(visible).collect()
}

/// Whether a character can act on a terminal, or reorder what it shows.
pub fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn replace_escapes(text: &str, replacement: impl Fn(&Captures<'_>) -> String) -> Cow<'_, str> {
    // Most text has no code, and compiling the pattern would slow every command down.
    if !text.contains('\x1b') {
        return text.into();
    }
    ESCAPE.replace_all(text, replacement)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_are_removed_and_only_printable_shows_the_text_inside_one() {
        let cases = [
            // The text, without escapes, and printable.
            ("\x1b[1;31mred\x1b[0m", "red", "red"),
            ("a\x1b[2Cb", "a b", "ab"),
            ("\x1b]0;title\x07a", "a", "\u{fffd}]0;title\u{fffd}a"),
            ("a\r\nb\rc\t\u{202e}", "a\r\nb\rc\t\u{202e}", "a\nb\nc\t\u{fffd}"),
        ];
        for (text, without, printed) in cases {
            assert_eq!((&*without_escapes(text), &*printable(text)), (without, printed));
        }
    }
}
