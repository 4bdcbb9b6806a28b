//! Warns the user when an agent has written files, tables or records that we cannot read. That usually means that a new
//! version of the agent has changed its format.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::home::matches_pattern;
use super::kit::{DiskFile, Findings, Input, UnreadData, is_named_like_credentials};
use super::{Agent, installed_version};
use crate::formats::lines::utf8_from;
use crate::model::report::FormatWarning;

/// Endings of files that people, editors and sync tools leave beside sessions.
const CLUTTER: &[&str] =
    &["Thumbs.db", "desktop.ini", ".bak", ".backup", ".lock", ".log", ".md", ".swp", ".tmp", ".txt", ".wakatime", "~"];

/// The signs of a new format that one search has met.
pub struct FormatSigns {
    agent: &'static dyn Agent,
    unread: Vec<UnreadData>,
    /// The main file of any session that was found, in case nothing else tells the agent's version.
    sample: Option<Input>,
    unknown_records: BTreeSet<String>,
    /// The main file of the last session that had an unknown record.
    with_unknown_record: Option<Input>,
}

impl FormatSigns {
    /// Takes the unread files and tables out of `findings`, which must come from a search of `agent`'s `places`.
    pub fn in_findings(agent: &'static dyn Agent, places: &[PathBuf], findings: &mut Findings) -> Self {
        let mut unread = std::mem::take(&mut findings.unread);
        unread.retain(
            |unread| !matches!(unread, UnreadData::File(file) if is_known_to_be_no_session(agent, places, file)),
        );
        let sample = findings.trees.last().and_then(|tree| Some(tree.root.main().ok()?.detached()));
        Self { agent, unread, sample, unknown_records: BTreeSet::new(), with_unknown_record: None }
    }

    pub fn add_unknown_records<'a>(&mut self, main: &Input, kinds: impl IntoIterator<Item = &'a String>) {
        for kind in kinds {
            self.unknown_records.insert(kind.clone());
            self.with_unknown_record = Some(main.clone());
        }
    }

    /// One warning for all unread files, one for all unknown records, and one for each database with unknown tables.
    pub fn warnings(&self) -> Vec<FormatWarning> {
        let (mut warnings, mut files) = (Vec::new(), Vec::new());
        for unread in &self.unread {
            match unread {
                UnreadData::File(file) => files.push(file.input()),
                UnreadData::Tables { database, names, version } => {
                    let what = format!("tables ({})", names.join(", "));
                    warnings.push(self.warning(&database.input(), version.clone(), &what));
                }
            }
        }
        if let Some(last) = files.last() {
            let what = if files.len() == 1 { "a file".to_owned() } else { format!("{} files like this", files.len()) };
            warnings.push(self.warning(last, recorded_version(last), &what));
        }
        if let Some(main) = &self.with_unknown_record {
            let kinds: Vec<_> = self.unknown_records.iter().map(String::as_str).collect();
            warnings.push(self.warning(main, recorded_version(main), &format!("records ({})", kinds.join(", "))));
        }
        warnings
    }

    fn warning(&self, input: &Input, version: Option<String>, what: &str) -> FormatWarning {
        let version = version
            .or_else(|| installed_version(self.agent.program()?.executable()))
            .or_else(|| recorded_version(self.sample.as_ref()?));
        let writer = format!("{} {}", self.agent.display_name(), version.as_deref().unwrap_or("(version unknown)"));
        let message = format!(
            "{writer} has {what} that Threadkeep {} cannot read, so sessions or turns may be missing; look for a newer Threadkeep",
            env!("CARGO_PKG_VERSION")
        );
        FormatWarning { agent: self.agent.name().to_owned(), version, path: input.path.clone(), message }
    }
}

fn is_known_to_be_no_session(agent: &dyn Agent, places: &[PathBuf], file: &DiskFile) -> bool {
    let (path, name, others) = (file.path(), file.name(), agent.layout().other_files);
    let below = places.iter().find_map(|place| path.strip_prefix(place).ok()).unwrap_or(Path::new(&name));
    below.iter().any(|part| others.iter().any(|other| matches_pattern(other, &part.to_string_lossy())))
        || CLUTTER.iter().any(|ending| name.ends_with(ending))
        || is_named_like_credentials(&name)
        || file.input().weight() == 0
}

/// Guesses the agent's version from a file of unknown format. It looks for a JSON member such as `"version": "1.2"`
/// near the file's end, and then near its start.
fn recorded_version(input: &Input) -> Option<String> {
    const BYTES: u64 = 16 << 10;
    let pattern =
        regex::bytes::Regex::new(r#""(?:[a-z]+_?)?[vV]ersion"\s*:\s*"v?([0-9]+\.[0-9][0-9A-Za-z.+-]{0,30})""#).ok()?;
    [input.size().saturating_sub(BYTES), 0].into_iter().find_map(|offset| {
        let mut bytes = Vec::new();
        utf8_from(input, offset).ok()?.take(BYTES).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&pattern.captures_iter(&bytes).last()?[1]).into_owned())
    })
}
