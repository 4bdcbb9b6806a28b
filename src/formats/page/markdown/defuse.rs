//! Makes a message's Markdown safe to put on a page, with as few edits as possible. Afterwards it has no HTML, loads no
//! image, links only to the web, and cannot affect the text after it.
//!
//! An edit can change how the text around it parses, so the text is parsed again until nothing is left to edit.

use std::collections::BTreeMap;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

use crate::formats::losses::Losses;
use crate::formats::page::text::{DIALECT, IMAGE_NOT_LOADED, web_address};

const ROUNDS: usize = 8;
const IMAGE_LINK: &str = "[image: ";
/// Stands for whatever follows the message on the page.
const NEXT_BLOCK: &str = "\n\n# next";

/// By offset: how many bytes to replace, and by what.
type Edits = BTreeMap<usize, (usize, &'static str)>;

/// The harmless text, or `None` if edits keep uncovering more.
pub fn defuse(mut text: String, losses: &mut Losses) -> Option<String> {
    // Viewers differ, and what is code to one may be a table's cells or a footnote's HTML to another.
    let dialects = [DIALECT, Options::empty(), DIALECT | Options::ENABLE_FOOTNOTES];
    for _ in 0..ROUNDS {
        if let Some(edits) = dialects.iter().map(|&dialect| edits(&text, dialect)).find(|edits| !edits.is_empty()) {
            losses.add_many(IMAGE_NOT_LOADED, edits.values().filter(|(_, new)| *new == IMAGE_LINK).count() as u64);
            text = apply(&text, &edits)?;
        } else if let Some(fence) = dialects.iter().find_map(|&dialect| open_fence(&text, dialect)) {
            text.extend(["\n", &fence]);
        } else {
            return Some(text);
        }
    }
    None
}

fn edits(text: &str, dialect: Options) -> Edits {
    let parser = Parser::new_ext(text, dialect);
    // A definition holds for the whole page, so it could turn another message's text into an image.
    let mut edits: Edits = parser.reference_definitions().iter().map(|(_, it)| (it.span.start, (0, "\\"))).collect();
    let mut is_code = false;
    for (event, span) in parser.into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Html(_) | Event::InlineHtml(_) | Event::Text(_) if !is_code => {
                let brackets = text[span.clone()].match_indices('<').map(|(at, _)| span.start + at);
                for at in brackets.filter(|at| text[at + 1..].starts_with(|c: char| !c.is_whitespace() && c != '=')) {
                    let escapes = text[..at].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2;
                    edits.insert(at - escapes, (escapes + 1, "&lt;"));
                }
            }
            Event::Start(Tag::Image { .. }) => edits.extend([(span.start, (2, IMAGE_LINK))]),
            Event::Start(Tag::Link { link_type, dest_url, .. })
                if link_type != LinkType::Email && web_address(&dest_url).is_none() =>
            {
                edits.insert(span.start, if link_type == LinkType::Autolink { (1, "&lt;") } else { (0, "\\") });
            }
            _ => {}
        }
    }
    edits
}

fn apply(text: &str, edits: &Edits) -> Option<String> {
    let (mut edited, mut copied) = (String::new(), 0);
    for (&at, &(length, replacement)) in edits {
        edited.extend([text.get(copied..at)?, replacement]);
        copied = at + length;
    }
    Some(edited + text.get(copied..)?)
}

/// The fence of a code block that would swallow the rest of the page.
fn open_fence(text: &str, dialect: Options) -> Option<String> {
    let followed = format!("{text}{NEXT_BLOCK}");
    let (_, span) = Parser::new_ext(&followed, dialect).into_offset_iter().find(|(event, span)| {
        matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))) && span.end == followed.len()
    })?;
    let block = followed[span].trim_start();
    Some(block.chars().take_while(|&character| block.starts_with(character)).collect())
}
