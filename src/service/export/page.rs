//! Exports a session and its subagents for people to read.

use std::io::Write;
use std::ops::ControlFlow;

use super::redact;
use crate::formats::losses::Losses;
use crate::formats::page::{Branch, Markup, PageWriter};
use crate::model::error::Result;
use crate::model::redact::{Redaction, Redactor};
use crate::service::conversation::window::window_of;
use crate::service::task::{Task, TaskEvent};
use crate::store::{Reader, StoredSession};

pub fn write(
    reader: &Reader<'_>,
    tree: &[StoredSession],
    markup: Box<dyn Markup>,
    mut report: Option<&mut Vec<Redaction>>,
    out: &mut dyn Write,
    task: &Task,
) -> Result<Losses> {
    // Highlighting is slow enough to notice even in a short session.
    task.tell(TaskEvent::Lengthy);
    let meter = task.meter(tree.iter().map(|stored| stored.log.state.tip.length).sum());
    let sessions = tree.iter().map(|stored| redact::describe(reader, stored, report.as_deref_mut()));
    let sessions = sessions.collect::<Result<Vec<_>>>()?;

    let mut page = PageWriter::new(markup, &sessions, out);
    for (index, StoredSession { id, log, .. }) in tree.iter().enumerate() {
        let mut redactor = report.as_deref_mut().map(|report| Redactor::new(id, report));
        let mut entries = Vec::new();
        reader.each_entry(log, std::slice::from_ref(&(0..log.state.tip.length)), |stored| {
            let entry = stored.decode()?;
            entries.push(if let Some(redactor) = &mut redactor { redactor.entry(entry)? } else { entry });
            task.check().map(ControlFlow::Continue)
        })?;
        let window_start = window_of(reader, log, None)?.start as usize;
        let on_other_branches = reader.entry_count(log)?.saturating_sub(log.state.tip.length);
        page.session(index, &Branch { entries, window_start, on_other_branches }, &|| meter.advance(1))?;
    }
    page.finish()
}
