//! A page as one HTML file that needs no script and loads nothing.

mod highlight;
mod prose;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::text::{escape, one_line};
use super::{Fold, Markup, Speaker};
use crate::formats::losses::Losses;
use crate::model::content::Media;
use crate::model::escapes::printable;
use highlight::Highlighter;

pub const STYLE: &str = include_str!("style.css");
/// A second line of defence: no text of a transcript becomes markup in the first place.
const POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

#[derive(Default)]
pub struct Html {
    page: String,
    highlighter: Highlighter,
    is_in_turn: bool,
}

impl Html {
    fn line(&mut self, html: &str) {
        self.page.extend([html, "\n"]);
    }

    /// Goes on with a turn whose earlier part has been ended and taken.
    pub(super) fn continue_turn(&mut self, speaker: Speaker) {
        self.line(&format!(r#"<article class="{} continued">"#, speaker.name().to_ascii_lowercase()));
        self.is_in_turn = true;
    }

    pub(super) fn end_turn(&mut self) {
        if std::mem::take(&mut self.is_in_turn) {
            self.line("</article>");
        }
    }
}

impl Markup for Html {
    fn begin(&mut self, title: &str) {
        self.line(&format!(
            r#"<!doctype html>
<html>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta http-equiv="X-DNS-Prefetch-Control" content="off">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
<style>
{STYLE}</style>
</head>
<body>
<main>"#,
            inline(title)
        ));
    }

    fn session(&mut self, index: usize, title: &str, facts: &[(&str, String)]) {
        self.end_turn();
        let heading = if index == 0 { "h1" } else { "h2" };
        self.line(&format!("<header id=\"session-{index}\">\n<{heading}>{}</{heading}>\n<dl>", inline(title)));
        for (name, value) in facts {
            self.line(&format!("<div><dt>{name}</dt><dd>{}</dd></div>", inline(value)));
        }
        self.line("</dl>\n</header>");
    }

    fn link_to_session(&mut self, index: usize, label: &str) {
        self.line(&format!(r##"<a class="session" href="#session-{index}">{}</a>"##, inline(label)));
    }

    fn turn(&mut self, speaker: Speaker, time: Option<&str>) {
        self.end_turn();
        let (name, time) = (speaker.name(), inline(time.unwrap_or_default()));
        let class = name.to_ascii_lowercase();
        self.line(&format!(r#"<article class="{class}"><p class="speaker"><b>{name}</b> <span>{time}</span></p>"#));
        self.is_in_turn = true;
    }

    fn divider(&mut self, label: &str) {
        self.end_turn();
        self.line(&format!(r#"<p class="divider">{}</p>"#, inline(label)));
    }

    fn prose(&mut self, markdown: &str, losses: &mut Losses) {
        let html = prose::render(&printable(markdown), &mut self.highlighter, losses);
        self.line(&format!(r#"<div class="prose" dir="auto">{html}</div>"#));
    }

    fn code(&mut self, label: &str, language: &str, code: &str) {
        if !label.is_empty() {
            self.line(&format!(r#"<p class="label">{}</p>"#, inline(label)));
        }
        let block = self.highlighter.block(language, &printable(code));
        self.line(&block);
    }

    fn media(&mut self, media: &Media, losses: &mut Losses) {
        match embedded_image(media) {
            Some(image) => self.line(&image),
            None => self.note(&losses.note_for(media)),
        }
    }

    fn note(&mut self, text: &str) {
        self.line(&format!(r#"<p class="note">{}</p>"#, inline(text)));
    }

    fn open_fold(&mut self, kind: Fold, label: &str, gist: &str) {
        let (class, outcome) = match kind {
            Fold::Tool => ("tool", ""),
            Fold::FailedTool => ("tool", "<em>failed</em>"),
            Fold::Summary => ("summary", ""),
            Fold::Aside => ("aside", ""),
        };
        let summary = format!("<b>{}</b> <span>{}</span>{outcome}", inline(label), inline(gist));
        self.line(&format!(r#"<details class="{class}"><summary>{summary}</summary><div>"#));
    }

    fn close_fold(&mut self) {
        self.line("</div></details>");
    }

    fn end(&mut self) {
        self.end_turn();
        self.line("<footer>Exported by Threadkeep</footer>\n</main>\n</body>\n</html>");
    }

    fn take(&mut self) -> String {
        std::mem::take(&mut self.page)
    }
}

fn inline(text: &str) -> String {
    escape(&one_line(text))
}

/// The element for a raster image that the session holds. Its bytes say what it is, whatever its type claims.
fn embedded_image(media: &Media) -> Option<String> {
    let data = media.data.clone().or_else(|| Media::from_url(media.uri.as_ref()?).data)?;
    let data: String = data.split_ascii_whitespace().collect();
    let kind = match BASE64_STANDARD.decode(&data).ok()?[..] {
        [0x89, b'P', b'N', b'G', ..] => "png",
        [0xFF, 0xD8, 0xFF, ..] => "jpeg",
        [b'G', b'I', b'F', b'8', ..] => "gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "webp",
        _ => return None,
    };
    let name = inline(media.name.as_deref().unwrap_or("An attached image"));
    Some(format!(r#"<img alt="{name}" src="data:image/{kind};base64,{data}">"#))
}
