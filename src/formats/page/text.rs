//! What both kinds of page do to keep a transcript's text harmless.

use pulldown_cmark::Options;
use url::Url;

use crate::model::escapes::printable;

/// The Markdown that agents write.
pub const DIALECT: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);

pub const IMAGE_NOT_LOADED: &str = "an image in a message's text is replaced by a link or its description";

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
