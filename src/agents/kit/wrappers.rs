//! Tells what a person typed from what their agent wrote in their name, or put around it.

use crate::model::content::Content;

/// One row of an agent's table of such text.
#[derive(Clone, Copy)]
pub enum Wrapper {
    /// An element with this name, before or after what was typed.
    Tag(&'static str),
    /// A line that introduces what was typed. All before the last such line is the agent's.
    Heading(&'static str),
    /// Text after what was typed, by how it starts.
    Appendix(&'static str),
    /// Text that is the agent's to its end, by how it starts.
    Notice(&'static str),
}

/// What the person typed of `content`, or `None` if all of it is the agent's. It is empty for an image alone.
pub fn typed_text(content: &Content, wrappers: &[Wrapper]) -> Option<String> {
    let mut typed = Vec::new();
    let mut has_wrapper = false;
    for text in content.texts().map(str::trim) {
        let rest = unwrapped(text, wrappers);
        has_wrapper |= rest.len() < text.len();
        typed.extend((!rest.is_empty()).then_some(rest));
        if wrappers.iter().any(|wrapper| matches!(wrapper, Wrapper::Appendix(start) if text.contains(start))) {
            break;
        }
    }
    (!has_wrapper || !typed.is_empty()).then(|| typed.join("\n"))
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
    /// None if `text` does not have it.
    fn remove_from(self, text: &str) -> Option<&str> {
        let after = |end: &str| text.split_once(end).map_or("", |(_, rest)| rest);
        match self {
            Self::Tag(name) => {
                let is_opening =
                    |rest: &str| rest.strip_prefix(name).is_some_and(|it| it.starts_with(['>', ' ', '\n']));
                if text.strip_prefix('<').is_some_and(is_opening) {
                    return Some(after_element(text, name).unwrap_or_else(|| after(&format!("</{name}>"))));
                }
                let before_end = text.strip_suffix('>')?.strip_suffix(name)?.strip_suffix("</")?;
                let (start, _) = before_end.rmatch_indices('<').find(|(at, _)| is_opening(&before_end[at + 1..]))?;
                Some(&text[..start])
            }
            Self::Heading(line) => {
                let (at, _) = text.rmatch_indices(line).find(|&(at, _)| at == 0 || text[..at].ends_with('\n'))?;
                Some(&text[at + line.len()..])
            }
            Self::Appendix(start) => text.split_once(start).map(|(typed, _)| typed),
            Self::Notice(start) => text.starts_with(start).then_some(""),
        }
    }
}

/// What follows the element that `text` starts with, which may hold others of its name. None if those do not pair up.
fn after_element<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    let (closing, mut depth) = (format!("/{name}>"), 0_usize);
    text.match_indices('<').find_map(|(at, _)| {
        let tag = &text[at + 1..];
        depth += usize::from(tag.strip_prefix(name).is_some_and(|rest| rest.starts_with(['>', ' ', '\n'])));
        let rest = tag.strip_prefix(&closing)?;
        depth = depth.saturating_sub(1);
        (depth == 0).then_some(rest)
    })
}
