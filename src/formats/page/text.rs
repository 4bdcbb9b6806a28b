//! What both kinds of page do to keep a transcript's text harmless.

use std::sync::LazyLock;

use pulldown_cmark::Options;
use regex::{Captures, Regex};
use url::Url;

/// The Markdown that agents write.
pub const DIALECT: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);

pub const IMAGE_NOT_LOADED: &str = "an image in a message's text is replaced by a link or its description";

/// `text` with LF line ends and no colour codes. Other controls, which could act on a terminal or reorder
/// what a reader sees, become visible.
pub fn printable(text: &str) -> String {
    static CONTROLS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]|\r\n|[\p{Cc}\u{202a}-\u{202e}\u{2066}-\u{2069}--\n\t]")
            .expect("it is valid")
    });
    let replacement = |found: &Captures<'_>| match &found[0] {
        "\r\n" | "\r" => "\n",
        code if code.starts_with("\x1b[") => "",
        _ => "\u{fffd}",
    };
    CONTROLS.replace_all(text, replacement).into_owned()
}

/// Whether a character can act on a terminal, or reorder what it shows.
pub fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn one_line(text: &str) -> String {
    printable(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `text` for an HTML element or a double-quoted attribute.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// The address, if a reader may be offered it as a link.
pub fn web_address(destination: &str) -> Option<Url> {
    Url::parse(destination).ok().filter(|url| ["http", "https", "mailto"].contains(&url.scheme()))
}
