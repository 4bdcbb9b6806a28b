//! Renders a message's Markdown as HTML. Any HTML in the message is shown as text, so the only tags are those made
//! here.

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, LinkType, Parser, Tag, TagEnd};

use super::embedded_image;
use super::highlight::Highlighter;
use crate::formats::losses::Losses;
use crate::formats::page::text::{DIALECT, IMAGE_NOT_LOADED, escape, web_address};
use crate::model::content::Media;

pub fn render(markdown: &str, highlighter: &mut Highlighter, losses: &mut Losses) -> String {
    let mut events = Parser::new_ext(markdown, DIALECT);
    let mut link_ends = Vec::new();
    let harmless = std::iter::from_fn(|| {
        let trusted_html = |html: String| Event::InlineHtml(html.into());
        Some(match events.next()? {
            Event::Start(Tag::CodeBlock(kind)) => {
                let info = if let CodeBlockKind::Fenced(info) = &kind { &**info } else { "" };
                let language = info.split([' ', ',', ':']).next().unwrap_or_default();
                trusted_html(highlighter.block(language, &text_until(TagEnd::CodeBlock, &mut events)))
            }
            Event::Start(Tag::HtmlBlock) => trusted_html(format!(
                r#"<p class="raw">{}</p>"#,
                escape(text_until(TagEnd::HtmlBlock, &mut events).trim_end())
            )),
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            Event::Start(Tag::Link { link_type, dest_url, .. }) => {
                let scheme = if link_type == LinkType::Email { "mailto:" } else { "" };
                let (start, end) = link(&format!("{scheme}{dest_url}"));
                link_ends.push(end);
                trusted_html(start)
            }
            Event::End(TagEnd::Link) => trusted_html(link_ends.pop().unwrap_or_default().to_owned()),
            Event::Start(Tag::Image { dest_url, .. }) => {
                let description = text_until(TagEnd::Image, &mut events);
                let media = Media { name: Some(description.clone()), ..Media::from_url(&dest_url) };
                trusted_html(embedded_image(&media).unwrap_or_else(|| {
                    losses.add(IMAGE_NOT_LOADED);
                    let (start, end) = link(&dest_url);
                    format!("{start}[image: {}]{end}", escape(&description))
                }))
            }
            Event::Start(Tag::Heading { level, .. }) => trusted_html(format!("<{}>", demoted(level))),
            Event::End(TagEnd::Heading(level)) => trusted_html(format!("</{}>", demoted(level))),
            // People end a line in a chat where they mean it to end.
            Event::SoftBreak => Event::HardBreak,
            other => other,
        })
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, harmless);
    html
}

/// The opening and closing tags for a link. Only a web or mail address becomes a real link. A path is shown as a
/// tooltip.
fn link(destination: &str) -> (String, &'static str) {
    match web_address(destination) {
        Some(url) => (format!(r#"<a href="{}" rel="noreferrer nofollow">"#, escape(url.as_str())), "</a>"),
        None if destination.contains(':') && !destination.starts_with(['/', '.']) => ("<span>".to_owned(), "</span>"),
        None => (format!(r#"<span class="path" title="{}">"#, escape(destination)), "</span>"),
    }
}

/// The page's own headings are the first two levels.
fn demoted(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
}

/// Takes the rest of an element, and returns its text.
fn text_until<'a>(end: TagEnd, events: &mut impl Iterator<Item = Event<'a>>) -> String {
    let (mut text, mut depth) = (String::new(), 0_usize);
    for event in events {
        match event {
            Event::Start(tag) if tag.to_end() == end => depth += 1,
            Event::End(tag) if tag == end && depth == 0 => break,
            Event::End(tag) if tag == end => depth -= 1,
            Event::Text(part) | Event::Code(part) | Event::Html(part) | Event::InlineHtml(part) => text.push_str(&part),
            _ => {}
        }
    }
    text
}
