//! A part of the HTML page, in pieces that a viewer can show, replace and drop one by one.

use std::collections::HashSet;
use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Fold, Html, Markup, PageWriter, Speaker, tool};
use crate::formats::losses::Losses;
use crate::model::content::Media;
use crate::model::entry::Entry;
use crate::model::id::EntryId;
use crate::model::is_false;
use crate::model::session::Session;

/// A browser takes seconds to lay out megabytes of text, so a fragment shows no more than this.
const TEXT_BYTES: usize = 32 << 10;
const FRAGMENT_TEXT_BYTES: usize = 4 * TEXT_BYTES;
const FRAGMENT_IMAGE_BYTES: usize = 8 << 20;
const FRAGMENT_ELEMENTS: usize = 500;

/// One entry as HTML. A tool call includes its result.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Fragment {
    /// The entry, and then its result if it has one.
    pub entry_ids: Vec<EntryId>,
    pub html: String,
    /// It is too large to show whole. `session/entries` has all of it.
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_shortened: bool,
}

/// Entries that follow each other on a branch.
pub struct Stretch {
    pub entries: Vec<Entry>,
    /// Which of them to show. The others are there so that calls find their results.
    pub shown: Range<usize>,
    /// Which of them begins the model's window, if one does and the window leaves anything out.
    pub window_start: Option<usize>,
}

/// The title and the facts of the first of `sessions`. The others are its subagents.
pub fn header(sessions: &[Session]) -> String {
    let mut unused = std::io::sink();
    let mut page = PageWriter::new(Box::<BoundedHtml>::default(), sessions, &mut unused);
    page.heading(0);
    page.markup.take()
}

pub fn fragments(sessions: &[Session], Stretch { entries, shown, window_start }: &Stretch) -> Vec<Fragment> {
    let mut unused = std::io::sink();
    let mut page = PageWriter::new(Box::<BoundedHtml>::default(), sessions, &mut unused);
    let results = tool::results_by_call(entries);
    let shown_with_call: HashSet<_> = results.values().collect();
    let (mut fragments, mut pending_window_start) = (Vec::new(), window_start.filter(|start| shown.contains(start)));
    for (index, entry) in entries.iter().enumerate() {
        let result = results.get(&index);
        let is_shown = shown.contains(&index) || result.is_some_and(|result| shown.contains(result));
        if !is_shown || shown_with_call.contains(&index) {
            continue;
        }
        if pending_window_start.take_if(|start| *start <= index).is_some() {
            page.divider(super::WINDOW_BEGINS);
        }
        let result = result.map(|&result| &entries[result]);
        page.markup.unfinished_turn = page.speaker;
        page.entry(entry, result);
        let entry_ids = [entry].into_iter().chain(result).filter_map(|entry| entry.id.clone()).collect();
        let is_shortened = page.markup.used.is_shortened;
        fragments.push(Fragment { entry_ids, html: page.markup.take(), is_shortened });
    }
    fragments
}

/// Writes HTML in fragments. Each one that [`Markup::take`] returns is well-formed, and of a limited size.
#[derive(Default)]
struct BoundedHtml {
    html: Html,
    /// The speaker whose turn this fragment continues, until the fragment has reopened that turn or started another.
    unfinished_turn: Option<Speaker>,
    used: FragmentSize,
}

/// How much the current fragment holds so far.
#[derive(Default)]
struct FragmentSize {
    elements: usize,
    text_bytes: usize,
    image_bytes: usize,
    /// Open folds that were left out, and so must not be closed.
    skipped_folds: usize,
    is_shortened: bool,
}

impl BoundedHtml {
    /// Where to write one more element, if there is room for it.
    fn next_element(&mut self) -> Option<&mut Html> {
        if let Some(speaker) = self.unfinished_turn.take() {
            self.html.continue_turn(speaker);
        }
        self.used.elements += 1;
        if self.used.elements > FRAGMENT_ELEMENTS {
            self.used.is_shortened = true;
            return None;
        }
        Some(&mut self.html)
    }

    /// Writes as much of `text` as there is room for.
    fn write_text(&mut self, text: &str, write: impl FnOnce(&mut Html, &str)) {
        let room = TEXT_BYTES.min(FRAGMENT_TEXT_BYTES - self.used.text_bytes);
        let start = &text[..text.floor_char_boundary(room)];
        self.used.text_bytes += start.len();
        self.used.is_shortened |= start.len() < text.len();
        let Some(html) = self.next_element() else { return };
        if room == 0 {
            return;
        }
        if start.len() < text.len() { write(html, &format!("{start}…")) } else { write(html, text) }
    }
}

impl Markup for BoundedHtml {
    fn begin(&mut self, _title: &str) {}

    fn session(&mut self, index: usize, title: &str, facts: &[(&str, String)]) {
        self.write_text(title, |html, title| html.session(index, title, facts));
    }

    fn link_to_session(&mut self, index: usize, label: &str) {
        self.write_text(label, |html, label| html.link_to_session(index, label));
    }

    fn turn(&mut self, speaker: Speaker, time: Option<&str>) {
        self.unfinished_turn = None;
        self.html.turn(speaker, time);
    }

    fn divider(&mut self, label: &str) {
        self.unfinished_turn = None;
        self.write_text(label, Html::divider);
    }

    fn prose(&mut self, markdown: &str, losses: &mut Losses) {
        self.write_text(markdown, |html, markdown| html.prose(markdown, losses));
    }

    fn code(&mut self, label: &str, language: &str, code: &str) {
        let label = &label[..label.floor_char_boundary(TEXT_BYTES)];
        self.used.text_bytes = FRAGMENT_TEXT_BYTES.min(self.used.text_bytes + label.len());
        self.write_text(code, |html, code| html.code(label, language, code));
    }

    fn media(&mut self, media: &Media, losses: &mut Losses) {
        self.used.image_bytes += [&media.data, &media.uri].into_iter().flatten().map(String::len).sum::<usize>();
        if self.used.image_bytes > FRAGMENT_IMAGE_BYTES {
            self.used.is_shortened = true;
            self.note("An attachment is too large to show.");
        } else if let Some(html) = self.next_element() {
            html.media(media, losses);
        }
    }

    fn note(&mut self, text: &str) {
        self.write_text(text, Html::note);
    }

    fn open_fold(&mut self, kind: Fold, label: &str, gist: &str) {
        match self.next_element() {
            Some(html) => html.open_fold(kind, label, gist),
            None => self.used.skipped_folds += 1,
        }
    }

    fn close_fold(&mut self) {
        match self.used.skipped_folds.checked_sub(1) {
            Some(fewer) => self.used.skipped_folds = fewer,
            None => self.html.close_fold(),
        }
    }

    fn end(&mut self) {}

    fn take(&mut self) -> String {
        self.used = FragmentSize::default();
        self.html.end_turn();
        self.html.take()
    }
}
