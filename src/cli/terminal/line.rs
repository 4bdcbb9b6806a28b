//! A line of styled text that is safe to print, and how it is wrapped or cut to a width.

use anstyle::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{DIM, text};
use crate::model::escapes::printable;

/// The width of output that goes to a pipe or a file.
pub const UNLIMITED: usize = usize::MAX;

/// It holds no control character, so each of its characters takes the columns that it is counted for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Line {
    spans: Vec<(Style, String)>,
}

impl Line {
    pub fn new(style: Style, text: &str) -> Self {
        Self::default().and(style, text)
    }

    pub fn and(mut self, style: Style, text: &str) -> Self {
        self.push(style, text);
        self
    }

    pub fn push(&mut self, style: Style, text: &str) {
        if text.contains(text::is_control) {
            self.push_safe(style, &printable(text).replace('\t', "    ").replace('\n', " "));
        } else {
            self.push_safe(style, text);
        }
    }

    fn push_safe(&mut self, style: Style, text: &str) {
        match self.spans.last_mut() {
            _ if text.is_empty() => {}
            Some((last, span)) if *last == style => span.push_str(text),
            _ => self.spans.push((style, text.to_owned())),
        }
    }

    pub fn followed_by(mut self, rest: Self) -> Self {
        self.spans.extend(rest.spans);
        self
    }

    pub fn spans(&self) -> impl Iterator<Item = (Style, &str)> {
        self.spans.iter().map(|(style, span)| (*style, span.as_str()))
    }

    pub fn text(&self) -> String {
        self.spans().map(|(_, span)| span).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn width(&self) -> usize {
        self.spans().map(|(_, span)| span.width()).sum()
    }

    pub fn trim_end(mut self) -> Self {
        while self.spans.pop_if(|(_, span)| span.trim_end().is_empty()).is_some() {}
        if let Some((_, last)) = self.spans.last_mut() {
            last.truncate(last.trim_end().len());
        }
        self
    }

    pub fn restyled(&self, style: Style) -> Self {
        Self::new(style, &self.text())
    }

    /// With `style` on each place where `word` is.
    pub fn marking(&self, word: &str, style: Style) -> Self {
        let mut marked = Self::default();
        for (span_style, span) in self.spans() {
            for (index, between) in span.split(word).enumerate() {
                if index > 0 {
                    marked.push_safe(style, word);
                }
                marked.push_safe(span_style, between);
            }
        }
        marked
    }

    /// In at most `width` columns, with `…` for what is cut.
    pub fn clip(self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let (mut clipped, mut used) = (Self::default(), 0);
        for (style, grapheme) in self.graphemes() {
            used += grapheme.width();
            if used >= width {
                return clipped.and(style, "…");
            }
            clipped.push_safe(style, grapheme);
        }
        clipped
    }

    /// Lines of at most `width` columns. They break at a space or after a wide character where they can.
    pub fn wrap(self, width: usize) -> Vec<Self> {
        if self.width() <= width { vec![self] } else { self.wrap_to(width, width) }
    }

    /// The same for code. What does not fit goes on under the line's own indent, after an arrow.
    pub fn wrap_code(self, width: usize) -> Vec<Self> {
        if self.width() <= width {
            return vec![self];
        }
        let indent = self.graphemes().take_while(|(_, grapheme)| *grapheme == " ").count().min(width / 3);
        let margin = Self::new(DIM, &format!("{}↪ ", " ".repeat(indent)));
        let mut parts = self.wrap_to(width, width.saturating_sub(margin.width())).into_iter();
        parts.next().into_iter().chain(parts.map(|part| margin.clone().followed_by(part))).collect()
    }

    fn wrap_to(&self, first_width: usize, later_width: usize) -> Vec<Self> {
        let graphemes: Vec<_> = self.graphemes().collect();
        let (mut lines, mut rest) = (Vec::new(), &graphemes[..]);
        while !rest.is_empty() {
            let width = if lines.is_empty() { first_width } else { later_width };
            let (taken, left) = rest.split_at(break_point(rest, width));
            let mut line = Self::default();
            for (style, grapheme) in taken {
                line.push_safe(*style, grapheme);
            }
            lines.push(line.trim_end());
            rest = &left[left.iter().take_while(|(_, grapheme)| *grapheme == " ").count()..];
        }
        lines
    }

    fn graphemes(&self) -> impl Iterator<Item = (Style, &str)> {
        self.spans().flat_map(|(style, span)| span.graphemes(true).map(move |grapheme| (style, grapheme)))
    }
}

/// How many of `graphemes` go on the first line. It is at least one.
fn break_point(graphemes: &[(Style, &str)], width: usize) -> usize {
    let (mut used, mut last_gap) = (0, None);
    for (index, (_, grapheme)) in graphemes.iter().enumerate() {
        // A gap early in the line would leave most of it empty, for a word that may not fit the next either.
        let is_late = used > width / 3;
        if is_late && (*grapheme == " " || graphemes[index - 1].1.width() > 1) {
            last_gap = Some(index);
        }
        used += grapheme.width();
        if used > width {
            return last_gap.unwrap_or(index).max(1);
        }
    }
    graphemes.len()
}

#[cfg(test)]
mod tests {
    use super::Line;
    use crate::cli::terminal::PLAIN;

    #[test]
    fn lines_break_between_words_and_never_inside_a_character() {
        let cases: [(&str, usize, &[&str]); _] = [
            ("one two three four", 9, &["one two", "three", "four"]),
            ("a abcdefghijkl", 9, &["a abcdefg", "hijkl"]),
            ("結帳結帳結", 5, &["結帳", "結帳", "結"]),
            ("e\u{301}e\u{301}e\u{301}", 2, &["e\u{301}e\u{301}", "e\u{301}"]),
            ("結帳", 0, &["結", "帳"]),
        ];
        for (text, width, expected) in cases {
            assert_eq!(Vec::from_iter(Line::new(PLAIN, text).wrap(width).iter().map(Line::text)), expected);
        }
    }
}
