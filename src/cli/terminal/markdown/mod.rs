//! Markdown as styled lines that fit a width.

mod table;

use std::ops::Range;

use anstyle::Style;
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Parser, Tag, TagEnd};

use super::line::Line;
use super::{ACCENT, Colour, DIM, PLAIN, style_of_diff_line};
use crate::formats::page::text::DIALECT;
use crate::model::escapes::printable;
use table::Table;

const RULE_WIDTH: usize = 40;

/// Renders `markdown` as lines. Without colour, headings and code keep their marks, since nothing else sets them apart.
pub fn render(markdown: &str, base: Style, width: usize, colour: Colour) -> Vec<Line> {
    let source = printable(markdown);
    let mut renderer = Renderer {
        source: &source,
        width,
        colour,
        lines: Vec::new(),
        line: Line::default(),
        styles: vec![base],
        indents: Vec::new(),
        next_numbers: Vec::new(),
        addresses: Vec::new(),
        table: None,
        is_gap_due: false,
    };
    let mut events = Parser::new_ext(&source, DIALECT).into_offset_iter();
    while let Some((event, place)) = events.next() {
        if let Event::Start(Tag::CodeBlock(kind)) = event {
            // The block's end is taken along with its text.
            let text = |(event, _)| if let Event::Text(text) = event { Some(text.into_string()) } else { None };
            renderer.code_block(&kind, &events.by_ref().map_while(text).collect::<String>());
        } else {
            renderer.handle(event, place);
        }
    }
    renderer.end_line();
    renderer.lines
}

struct Renderer<'a> {
    source: &'a str,
    width: usize,
    colour: Colour,
    lines: Vec<Line>,
    /// The line that is being filled, before it is wrapped.
    line: Line,
    styles: Vec<Style>,
    /// What each open quote and list item puts before the next line.
    indents: Vec<Indent>,
    /// For each open list, the number of its next item, if it counts them.
    next_numbers: Vec<Option<u64>>,
    /// For each open link, its address, unless its text is that address.
    addresses: Vec<Option<String>>,
    table: Option<Table>,
    /// An empty line comes before the next one.
    is_gap_due: bool,
}

enum Indent {
    Quote,
    /// An item's bullet or number. After its first line, that is as many spaces.
    Item(String),
}

impl Renderer<'_> {
    fn handle(&mut self, event: Event<'_>, place: Range<usize>) {
        match event {
            Event::Start(tag) => self.start(tag, place),
            Event::End(tag) => self.end(tag, place),
            Event::Text(text) | Event::InlineHtml(text) | Event::Html(text) => self.text(&text),
            Event::Code(code) if self.colour == Colour::Off => self.text(&format!("`{code}`")),
            Event::Code(code) => self.line.push(ACCENT.effects(self.style().get_effects()), &code),
            // In a chat, people mean their line breaks, and the indents of what they paste.
            Event::SoftBreak | Event::HardBreak => {
                self.end_line();
                if self.indents.is_empty() {
                    let next = &self.source[place.end..];
                    self.line.push(PLAIN, &next[..next.len() - next.trim_start_matches([' ', '\t']).len()]);
                }
            }
            Event::Rule => {
                self.end_line();
                self.add(Line::new(DIM, &"─".repeat(self.room().min(RULE_WIDTH))));
                self.is_gap_due = true;
            }
            Event::TaskListMarker(is_done) => self.text(if is_done { "[x] " } else { "[ ] " }),
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>, place: Range<usize>) {
        let style = self.style();
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.end_line(),
            Tag::Heading { level, .. } => {
                self.end_line();
                self.styles.push(if level <= HeadingLevel::H2 { style.bold().underline() } else { style.bold() });
                if self.colour == Colour::Off {
                    self.text(&format!("{} ", "#".repeat(level as usize)));
                }
            }
            Tag::BlockQuote(_) => {
                self.end_line();
                self.add_gap();
                self.indents.push(Indent::Quote);
            }
            Tag::List(first_number) => {
                self.end_line();
                self.next_numbers.push(first_number);
            }
            Tag::Item => {
                self.add_gap();
                let mut marker = "• ".to_owned();
                if let Some(Some(number)) = self.next_numbers.last_mut() {
                    marker = format!("{number}. ");
                    *number += 1;
                }
                self.indents.push(Indent::Item(marker));
            }
            Tag::Table(alignments) => {
                self.end_line();
                self.table = Some(Table::new(alignments));
            }
            Tag::TableHead => self.styles.push(style.bold()),
            Tag::Emphasis if self.is_glob_or_product(&place) => self.text("*"),
            Tag::Emphasis => self.styles.push(style.italic()),
            Tag::Strong if self.is_special_name(&place) => self.text("__"),
            Tag::Strong => self.styles.push(style.bold()),
            Tag::Strikethrough if self.colour == Colour::Off => self.text("~~"),
            Tag::Strikethrough => self.styles.push(style.strikethrough()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                let is_bare = self.source[place].trim_start_matches(['[', '<']).starts_with(&*dest_url);
                self.addresses.push((!is_bare).then(|| dest_url.into_string()));
                self.styles.push(style.underline());
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd, place: Range<usize>) {
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.end_block(),
            TagEnd::Heading(_) => {
                self.styles.pop();
                self.end_block();
            }
            TagEnd::BlockQuote(_) => {
                self.end_block();
                self.indents.pop();
            }
            TagEnd::List(_) => {
                self.next_numbers.pop();
                self.is_gap_due |= self.next_numbers.is_empty();
            }
            TagEnd::Item => {
                self.end_line();
                // An empty item still has its number, which may be all of an answer.
                if matches!(self.indents.last(), Some(Indent::Item(marker)) if !marker.starts_with(' ')) {
                    self.add(Line::default());
                }
                self.indents.pop();
            }
            TagEnd::TableCell => {
                if let Some(table) = &mut self.table {
                    table.add_cell(std::mem::take(&mut self.line));
                }
            }
            TagEnd::Table => {
                if let Some(table) = self.table.take() {
                    for line in table.lines(self.room()) {
                        self.add(line);
                    }
                }
                self.is_gap_due = true;
            }
            TagEnd::Emphasis if self.is_glob_or_product(&place) => self.text("*"),
            TagEnd::Strong if self.is_special_name(&place) => self.text("__"),
            TagEnd::Strikethrough if self.colour == Colour::Off => self.text("~~"),
            TagEnd::TableHead | TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => drop(self.styles.pop()),
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                if let Some(address) = self.addresses.pop().flatten() {
                    self.line.push(DIM, &format!(" ({address})"));
                }
            }
            _ => {}
        }
    }

    /// Among programmers, `__init__` is a name and not emphasis.
    fn is_special_name(&self, place: &Range<usize>) -> bool {
        let text = &self.source[place.clone()];
        text.starts_with("__") && !text.contains(' ')
    }

    /// Nor are the stars in `src/*.rs, lib/*.rs` or in `2*3*4`.
    fn is_glob_or_product(&self, place: &Range<usize>) -> bool {
        let (before, text) = (&self.source[..place.start], &self.source[place.clone()]);
        let is_attached = before.ends_with(|last: char| last == '/' || last.is_ascii_alphanumeric());
        text.starts_with('*') && (is_attached || text.ends_with("/*"))
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or(PLAIN)
    }

    fn text(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            self.line.push(self.style(), piece.trim_end_matches('\n'));
            if piece.ends_with('\n') {
                self.end_line();
            }
        }
    }

    fn code_block(&mut self, kind: &CodeBlockKind<'_>, code: &str) {
        self.end_line();
        let is_diff = matches!(kind, CodeBlockKind::Fenced(language) if &**language == "diff");
        for line in code.lines() {
            let style = if is_diff { style_of_diff_line(line) } else { ACCENT };
            for part in Line::new(style, line).wrap_code(self.room().saturating_sub(2)) {
                self.add(Line::new(PLAIN, "  ").followed_by(part));
            }
        }
        self.is_gap_due = true;
    }

    fn end_block(&mut self) {
        self.end_line();
        self.is_gap_due = true;
    }

    fn end_line(&mut self) {
        if !self.line.is_empty() {
            for line in std::mem::take(&mut self.line).wrap(self.room()) {
                self.add(line);
            }
        }
    }

    fn add_gap(&mut self) {
        if std::mem::take(&mut self.is_gap_due) {
            self.lines.push(self.prefix().trim_end());
        }
    }

    fn add(&mut self, line: Line) {
        self.add_gap();
        self.lines.push(self.prefix().followed_by(line).trim_end());
        for indent in self.indents.iter_mut().rev() {
            match indent {
                Indent::Item(marker) if marker.starts_with(' ') => break,
                Indent::Item(marker) => *marker = " ".repeat(marker.chars().count()),
                Indent::Quote => {}
            }
        }
    }

    /// The marks of the open quotes and list items. They take at most half of the width.
    fn prefix(&self) -> Line {
        let (mut prefix, mut used) = (Line::default(), 0);
        for indent in &self.indents {
            let mark = match indent {
                Indent::Quote => "│ ",
                Indent::Item(marker) => marker,
            };
            used += mark.chars().count();
            if used > self.width / 2 {
                break;
            }
            prefix.push(DIM, mark);
        }
        prefix
    }

    fn room(&self) -> usize {
        self.width - self.prefix().width()
    }
}

#[cfg(test)]
mod tests;
