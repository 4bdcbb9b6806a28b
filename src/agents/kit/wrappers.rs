//! Separates what a person typed from the text that their agent added to it, or sent in their name. We call such text a
//! *wrapper*.

use crate::model::content::Content;

/// One kind of text that an agent adds to user messages. Each agent has a table of these.
#[derive(Clone, Copy)]
pub enum Wrapper {
    /// An XML element with this name, before or after the typed text.
    Tag(&'static str),
    /// A line that introduces the typed text. Everything up to the last such line is the agent's.
    Heading(&'static str),
    /// Text that starts with these words and follows the typed text.
    Appendix(&'static str),
    /// A text that starts with these words, and is the agent's from start to end.
    Notice(&'static str),
}

/// What the person typed of `content`, or `None` if all of it is the agent's. It is empty for an image alone.
pub fn typed_text(content: &Content, wrappers: &[Wrapper]) -> Option<String> {
    let mut typed = Vec::new();
    let mut has_wrapper = false;
    for text in content.texts().map(str::trim) {
        let rest = unwrapped(text, wrappers);
        has_wrapper |= rest.len() < text.len();
        if !rest.is_empty() {
            typed.push(rest);
        }
        // The blocks after an appendix belong to it.
        if wrappers.iter().any(|wrapper| matches!(wrapper, Wrapper::Appendix(start) if text.contains(start))) {
            break;
        }
    }
    if has_wrapper && typed.is_empty() {
        return None;
    }
    Some(typed.join("\n"))
}

/// The text between `<name>` and `</name>`.
pub fn text_of_tag<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    let (_, rest) = text.split_once(&format!("<{name}>"))?;
    Some(rest.rsplit_once(&format!("</{name}>"))?.0.trim())
}

/// Whether all of `text` is one element of any name.
pub fn is_one_element(text: &str) -> bool {
    let name = text.trim().strip_prefix('<').and_then(|rest| rest.split(['>', ' ', '\n']).next());
    name.is_some_and(|name| text.trim().ends_with(&format!("</{name}>")))
}

fn unwrapped<'t>(mut text: &'t str, wrappers: &[Wrapper]) -> &'t str {
    while let Some(rest) = wrappers.iter().find_map(|wrapper| wrapper.remove_from(text)) {
        text = rest.trim();
    }
    text
}

impl Wrapper {
    /// `text` without this wrapper, or `None` if it does not have it.
    fn remove_from(self, text: &str) -> Option<&str> {
        match self {
            Self::Tag(name) if starts_with_opening_tag(text, name) => Some(after_leading_element(text, name)),
            Self::Tag(name) => before_trailing_element(text, name),
            Self::Heading(line) => {
                let is_line_start = |offset: usize| offset == 0 || text[..offset].ends_with('\n');
                let (offset, _) = text.rmatch_indices(line).find(|&(offset, _)| is_line_start(offset))?;
                Some(&text[offset + line.len()..])
            }
            Self::Appendix(start) => text.split_once(start).map(|(typed, _)| typed),
            Self::Notice(start) => text.starts_with(start).then_some(""),
        }
    }
}

fn starts_with_opening_tag(text: &str, name: &str) -> bool {
    let after_name = text.strip_prefix('<').and_then(|tag| tag.strip_prefix(name));
    after_name.is_some_and(|rest| rest.starts_with(['>', ' ', '\n']))
}

/// The text after the element that `text` starts with. That element may contain others of the same name.
fn after_leading_element<'t>(text: &'t str, name: &str) -> &'t str {
    let closing_tag = format!("</{name}>");
    let mut depth = 0_usize;
    for (offset, _) in text.match_indices('<') {
        if starts_with_opening_tag(&text[offset..], name) {
            depth += 1;
        } else if let Some(rest) = text[offset..].strip_prefix(&closing_tag) {
            depth = depth.saturating_sub(1);
            if depth == 0 {
                return rest;
            }
        }
    }
    // The tags do not pair up, so the first closing tag has to do.
    text.split_once(&closing_tag).map_or("", |(_, rest)| rest)
}

/// The text before the element that `text` ends with, if it ends with one of this name.
fn before_trailing_element<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    let unclosed = text.strip_suffix('>')?.strip_suffix(name)?.strip_suffix("</")?;
    let (start, _) =
        unclosed.rmatch_indices('<').find(|&(offset, _)| starts_with_opening_tag(&unclosed[offset..], name))?;
    Some(&text[..start])
}
