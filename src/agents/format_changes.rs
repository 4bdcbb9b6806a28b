//! Warns of what an agent has written and we cannot read, which is how a new format shows.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::home::fits;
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
    /// A session that could be read. It may tell the agent's version.
    sample: Option<Input>,
    unknown_records: BTreeSet<String>,
    /// The last session that had such a record.
    with_unknown_record: Option<Input>,
}

impl FormatSigns {
    /// `findings` are from `places`, which hold nothing but `agent`'s sessions.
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

    /// At most one for all files, one for all records, and one for each database.
    pub fn warnings(&self) -> Vec<FormatWarning> {
        let (mut warnings, mut files) = (Vec::new(), Vec::new());
        for unread in &self.unread {
            match unread {
                UnreadData::File(file) => files.push(file.input()),
                UnreadData::Tables { database, names, version } => {
                    warnings.push(self.warning(
                        &database.input(),
                        version.clone(),
                        &format!("tables ({})", names.join(", ")),
                    ));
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
    below.iter().any(|part| others.iter().any(|other| fits(other, &part.to_string_lossy())))
        || CLUTTER.iter().any(|ending| name.ends_with(ending))
        || is_named_like_credentials(&name)
        || file.input().weight() == 0
}

/// The last version that the start or the end of a file names, whatever its format.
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
