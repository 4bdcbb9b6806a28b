//! Reads a session with its secrets masked, or searches it for secrets. Exports, scans and the MCP server share this.
//! Nothing here writes to the store.

use std::io::{BufRead, BufReader, Read};
use std::ops::ControlFlow;

use crate::formats::losses::Losses;
use crate::model::attribute::Profile;
use crate::model::content::{Content, Part};
use crate::model::entry::{Entry, Item};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::json::{self, Node};
use crate::model::limits;
use crate::model::log::LogState;
use crate::model::record::Facts;
use crate::model::redact::{Findings, Redactor};
use crate::model::session::Session;
use crate::service::task::Task;
use crate::store::{Reader, StoredSession};

/// The first prompt is among the first records, so they are read a few at a time.
const RECORDS_AT_ONCE: u64 = 32;

/// How much of a file that is not JSON is searched at once.
const TEXT_BYTES: usize = 1 << 20;

/// What an export does with the secrets that it finds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Credentials {
    Masked,
    Kept,
}

/// Describes the redacted copy of `stored`, or without a `report` the session itself.
pub fn describe(reader: &Reader<'_>, stored: &StoredSession, report: Option<&mut Findings>) -> Result<Session> {
    let Some(report) = report else { return reader.describe(stored.clone()) };
    let first_prompt = first_prompt(reader, stored, report.apart())?;
    let mut redactor = Redactor::new(&stored.id, report);
    let mut profile = Profile::default();
    for attribute in redactor.attributes(reader.attributes(&stored.id)?)? {
        profile.absorb(&attribute).map_err(Error::export)?;
    }
    let state = LogState {
        config: stored.log.state.config.clone().map(|config| redactor.config(config)).transpose()?,
        first_prompt,
        preview: None,
        ..stored.log.state.clone()
    };
    Ok(Session::new(stored.id.redacted(), state, profile, reader.prices))
}

/// Makes the excerpt of the first prompt anew, from the masked prompt. The stored excerpt may end inside a secret,
/// where no rule would recognise it.
fn first_prompt(reader: &Reader<'_>, stored: &StoredSession, mut unlisted: Findings) -> Result<Option<String>> {
    let (log, mut excerpt) = (&stored.log, None);
    for first in log.all().step_by(RECORDS_AT_ONCE as usize) {
        if excerpt.is_some() || log.state.first_prompt.is_none() {
            break;
        }
        reader.each_record(log, first..=first + RECORDS_AT_ONCE - 1, |each| {
            if excerpt.is_none()
                && matches!(each.record.facts(), Facts::Entry(entry) if entry.is_prompt)
                && let Facts::Entry(masked) = Redactor::new(&stored.id, &mut unlisted).record(each.record)?.facts()
            {
                excerpt.clone_from(&masked.excerpt);
            }
            Ok(())
        })?;
    }
    Ok(excerpt)
}

/// The entries of the active branch. Their secrets are noted in `findings`, and masked if that is asked for.
pub fn active_branch(
    reader: &Reader<'_>,
    StoredSession { id, log, .. }: &StoredSession,
    credentials: Credentials,
    findings: &mut Findings,
    task: &Task,
) -> Result<Vec<Entry>> {
    let (mut redactor, mut entries) = (Redactor::new(id, findings), Vec::new());
    reader.each_entry(log, std::slice::from_ref(&(0..log.state.tip.length)), |stored| {
        let entry = stored.decode()?;
        if credentials == Credentials::Masked {
            entries.push(redactor.entry(entry)?);
        } else {
            redactor.search_entry(&entry);
            entries.push(entry);
        }
        task.check().map(ControlFlow::Continue)
    })?;
    Ok(entries)
}

/// Puts "[redacted]" before the title, since agents' formats have no field to say so.
pub fn mark_title(session: &mut Session) {
    let title = format!("[redacted] {}", session.display_title.as_deref().unwrap_or_default());
    session.title = Some(title.trim_end().to_owned());
    session.display_title.clone_from(&session.title);
}

/// Masks an entry for an agent to resume. Reasoning that held a secret is left out, since a provider may refuse signed
/// reasoning whose text has changed.
pub fn entry(entry: Entry, redactor: &mut Redactor<'_>, losses: &mut Losses) -> Result<Entry> {
    let mut masked = redactor.entry(entry.clone())?;
    if let Item::Message { content: Content::Blocks(blocks), .. } = &mut masked.item
        && let Item::Message { content: Content::Blocks(originals), .. } = &entry.item
    {
        blocks.retain(|block| !matches!(block.part, Part::Thinking(_)) || originals.contains(block));
        losses.add_many("reasoning that held a credential is left out", (originals.len() - blocks.len()) as u64);
    }
    Ok(masked)
}

/// Masks `text`, and reports nothing.
pub fn text(session: &SessionId, report: &Findings, text: String) -> String {
    Redactor::new(session, &mut report.apart()).text("", &text).unwrap_or(text)
}

/// Searches each line that is a JSON object as one, and the other lines as text.
pub fn search_file(redactor: &mut Redactor<'_>, field: &str, file: impl Read, task: &Task) -> Result<()> {
    let mut file = BufReader::with_capacity(64 << 10, file);
    let mut line = Vec::new();
    let mut text = String::new();
    while file.by_ref().take(limits::DOCUMENT_BYTES).read_until(b'\n', &mut line).map_err(Error::of_reading)? > 0 {
        json::replace_lone_surrogates(&mut line);
        let is_object = line.starts_with(b"{") && !json::nests_too_deep(&line);
        match is_object.then(|| serde_json::from_slice::<Node<'_>>(&line)) {
            Some(Ok(object)) => redactor.search_foreign(field, object),
            _ => text.push_str(&String::from_utf8_lossy(&line)),
        }
        if text.len() >= TEXT_BYTES {
            redactor.search_text(field, &std::mem::take(&mut text));
        }
        line.clear();
        task.check()?;
    }
    redactor.search_text(field, &text);
    Ok(())
}
