//! Reads a session as its redacted copy. Nothing here writes to the store.

use std::ops::ControlFlow;

use super::Credentials;
use crate::formats::losses::Losses;
use crate::model::attribute::Profile;
use crate::model::content::{Content, Part};
use crate::model::entry::{Entry, Item};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::log::LogState;
use crate::model::record::Facts;
use crate::model::redact::{Findings, Redactor};
use crate::model::session::Session;
use crate::service::task::Task;
use crate::store::{Reader, StoredSession};

/// The first prompt is among the first records, so they are read a few at a time.
const RECORDS_AT_ONCE: u64 = 32;

/// Describes the redacted copy of `stored`, or without a `report` the session itself.
pub fn describe(reader: &Reader<'_>, stored: &StoredSession, report: Option<&mut Findings>) -> Result<Session> {
    let Some(report) = report else { return reader.describe(stored.clone()) };
    let first_prompt = first_prompt(reader, stored, report.apart())?;
    let (mut redactor, mut profile) = (Redactor::new(&stored.id, report), Profile::default());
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

/// The stored excerpt may end inside a secret, where no rule would know it. So the whole prompt is masked first.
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
pub(super) fn active_branch(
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

/// Agents' formats have no field for the mark, so it goes into the title.
pub fn mark_title(session: &mut Session) {
    let title = format!("[redacted] {}", session.display_title.as_deref().unwrap_or_default());
    session.title = Some(title.trim_end().to_owned());
    session.display_title.clone_from(&session.title);
}

/// An entry for an agent to resume. A provider may refuse signed reasoning whose text has changed.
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
