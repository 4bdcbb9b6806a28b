//! The lines that a kept file has, for `uniqueBy`. They are saved like a reader's bookmark, so no call reads them all.

use std::io::BufRead;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::agents::kit::{Key, Map, SavedPages, changed_pages};
use crate::formats::input::Input;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::source::SourceInfo;
use crate::service::import::copy::saved_pages;
use crate::store::{Log, Store, Writer};

const NAME: &str = "(lines)";

#[derive(Default, Serialize, Deserialize)]
pub struct SeenLines {
    /// The hash of the file that they are of.
    file: Hash,
    lines: Map<()>,
    #[serde(skip)]
    pages: Option<Rc<SavedPages>>,
}

impl SeenLines {
    pub fn load(store: &Store, kept: Option<(&Log, &SourceInfo)>, file: &Input) -> Result<Self> {
        if let Some((log, kept)) = kept
            && let Some(mut saved) =
                store.read(|reader| reader.bookmark::<Self>(log, NAME))?.filter(|it| it.file == kept.hash)
        {
            saved.pages.insert(saved_pages(store, log, NAME)?).supply(vec![saved.lines.table()]);
            return Ok(saved);
        }
        let mut seen = Self::default();
        for line in file.read_from(0)?.split(b'\n') {
            seen.add(&line.map_err(Error::of_reading)?);
        }
        Ok(seen)
    }

    /// Returns whether the line is new.
    pub fn add(&mut self, line: &[u8]) -> bool {
        self.lines.insert(Key::of(line), ())
    }

    pub fn save(mut self, writer: &Writer<'_>, log: &Log, file: Hash) -> Result<()> {
        if self.pages.as_ref().is_some_and(|pages| pages.has_failed()) {
            return Err(Error::storage("the list of the file's lines cannot be read; store/rebuild makes it anew"));
        }
        self.file = file;
        let changed = changed_pages(vec![self.lines.table()]);
        writer.save_bookmark(log, NAME, &self, &changed)
    }
}
