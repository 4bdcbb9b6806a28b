//! Exports a session and its subagents for people to read.

use std::io::Write;

use crate::formats::losses::Losses;
use crate::formats::page::{Branch, Markup, PageWriter};
use crate::model::error::Result;
use crate::model::redact::{Findings, Redactor};
use crate::service::conversation::window::window_of;
use crate::service::redact::{self, Credentials};
use crate::service::task::{Task, TaskEvent};
use crate::store::{Reader, StoredSession};

pub fn write(
    reader: &Reader<'_>,
    tree: &[StoredSession],
    markup: Box<dyn Markup>,
    credentials: Credentials,
    findings: &mut Findings,
    out: &mut dyn Write,
    task: &Task,
) -> Result<Losses> {
    // Highlighting is slow enough to notice even in a short session.
    task.tell(TaskEvent::Lengthy);
    let meter = task.meter(tree.iter().map(|stored| stored.log.state.tip.length).sum());
    let is_masked = credentials == Credentials::Masked;
    let sessions = tree.iter().map(|stored| redact::describe(reader, stored, is_masked.then_some(&mut *findings)));
    let sessions = sessions.collect::<Result<Vec<_>>>()?;

    let mut page = PageWriter::new(markup, &sessions, out);
    for (index, stored @ StoredSession { id, log, .. }) in tree.iter().enumerate() {
        if !is_masked && let Some(title) = &sessions[index].title {
            Redactor::new(id, findings).search_text("title", title);
        }
        let entries = redact::active_branch(reader, stored, credentials, findings, task)?;
        let window_start = window_of(reader, log, None)?.start as usize;
        let on_other_branches = reader.entry_count(log)?.saturating_sub(log.state.tip.length);
        page.session(index, &Branch { entries, window_start, on_other_branches }, &|| meter.advance(1))?;
    }
    page.finish()
}
