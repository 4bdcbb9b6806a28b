//! A page as CommonMark. Its only HTML is our own: folds, link targets and separators.

mod defuse;

use super::text::{escape, one_line};
use super::{Fold, Markup, Speaker};
use crate::formats::losses::Losses;
use crate::model::content::Media;
use crate::model::escapes::printable;

#[derive(Default)]
pub struct Markdown {
    page: String,
    follows_prose: bool,
}

impl Markdown {
    fn block(&mut self, block: &str) {
        self.page.extend([block, "\n\n"]);
        self.follows_prose = false;
    }
}

impl Markup for Markdown {
    fn begin(&mut self, title: &str) {
        self.block(&format!("# {}", inline(title)));
    }

    fn session(&mut self, index: usize, title: &str, facts: &[(&str, String)]) {
        if index > 0 {
            self.block(&format!("<a id=\"session-{index}\"></a>\n\n# {}", inline(title)));
        }
        let lines: Vec<_> = facts.iter().map(|(name, value)| format!("- **{name}:** {}", inline(value))).collect();
        self.block(&lines.join("\n"));
    }

    fn link_to_session(&mut self, index: usize, label: &str) {
        let target = if index == 0 { "top".to_owned() } else { format!("session-{index}") };
        self.block(&format!("→ [{}](#{target})", inline(label)));
    }

    fn turn(&mut self, speaker: Speaker, time: Option<&str>) {
        let time = time.map(|time| format!(" · {time}")).unwrap_or_default();
        self.block(&format!("## {}{time}", speaker.name()));
    }

    fn divider(&mut self, label: &str) {
        self.block(&format!("---\n\n**{}**", inline(label)));
    }

    fn prose(&mut self, markdown: &str, losses: &mut Losses) {
        // After a list, indented code would continue it, and so stop being code.
        if self.follows_prose {
            self.block("<!-- -->");
        }
        match defuse::defuse(printable(markdown).trim_end().to_owned(), losses) {
            Some(harmless) => self.block(&harmless),
            None => self.code("", "", markdown),
        }
        self.follows_prose = true;
    }

    fn code(&mut self, label: &str, language: &str, code: &str) {
        if !label.trim().is_empty() {
            self.block(&format!("*{}*", inline(label)));
        }
        let code = printable(code);
        let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        let language = if language.chars().all(|c| c.is_ascii_alphanumeric()) { language } else { "" };
        self.block(&format!("{fence}{language}\n{}\n{fence}", code.trim_end_matches('\n')));
    }

    fn media(&mut self, media: &Media, losses: &mut Losses) {
        self.note(&losses.note_for(media));
    }

    fn note(&mut self, text: &str) {
        self.block(&format!("*{}*", inline(text)));
    }

    fn open_fold(&mut self, kind: Fold, label: &str, gist: &str) {
        let outcome = if kind == Fold::FailedTool { " (failed)" } else { "" };
        let (label, gist) = (escape(&one_line(label)), escape(&one_line(gist)));
        self.block(&format!("<details>\n<summary><b>{label}</b>{outcome} {gist}</summary>"));
    }

    fn close_fold(&mut self) {
        self.block("</details>");
    }

    fn end(&mut self) {
        self.page.push_str("---\n\nExported by Threadkeep.\n");
    }

    fn take(&mut self) -> String {
        std::mem::take(&mut self.page)
    }
}

/// `text` for the middle of a line, where none of it is syntax.
fn inline(text: &str) -> String {
    let mut escaped = String::new();
    for character in escape(&one_line(text)).chars() {
        if "\\`*_[]#|~".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
