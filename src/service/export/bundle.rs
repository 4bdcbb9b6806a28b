//! Exports a session as a bundle. That holds the stored records themselves, so no field can be forgotten.

use std::io::Write;

use crate::formats::bundle::BundleWriter;
use crate::formats::losses::Losses;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::record::{self, Record};
use crate::model::redact::{Findings, Redactor};
use crate::service::redact;
use crate::service::task::Task;
use crate::store::{Reader, StoredSession};

/// For the progress report: a record is about this much work, in bytes of source.
const RECORD_UNITS: u64 = 2 << 10;

/// Writes the tree as it is, and notes in `findings` the secrets that go with it.
pub fn write(
    reader: &Reader<'_>,
    tree: &[StoredSession],
    findings: &mut Findings,
    out: &mut dyn Write,
    task: &Task,
) -> Result<()> {
    let sources = tree.iter().map(|session| reader.sources(&session.log)).collect::<Result<Vec<_>>>()?;
    let records: u64 = tree.iter().map(|session| session.log.state.records).sum();
    let source_bytes: u64 = sources.iter().flatten().map(|source| source.size).sum();
    // A source is read once to write it and once to search it.
    let meter = task.meter(records * RECORD_UNITS + 2 * source_bytes);

    let mut bundle = BundleWriter::new(out, reader.profile(&tree[0].id)?.redacted)?;
    for (StoredSession { id, log, .. }, sources) in tree.iter().zip(sources) {
        bundle.session(id, log.state.head)?;
        let mut redactor = Redactor::new(id, findings);
        for attribute in reader.attributes(id)? {
            redactor.search_attribute(&attribute);
            bundle.attribute(attribute)?;
        }
        reader.each_record(log, log.all(), |stored| {
            meter.advance(RECORD_UNITS)?;
            redactor.search_record(&stored.record);
            bundle.record(&stored.record, stored.hash)
        })?;
        for source in sources {
            let bytes = || meter.reading(reader.open_source(log, &source));
            bundle.source(source.clone(), bytes()).map_err(|error| meter.cancelled_or(error))?;
            redact::search_file(&mut redactor, "", bytes(), task).map_err(|error| meter.cancelled_or(error))?;
        }
    }
    bundle.finish()
}

/// Writes the tree's redacted copy: other session ids, a chain of its own, and no sources.
pub fn write_redacted(
    reader: &Reader<'_>,
    tree: &[StoredSession],
    report: &mut Findings,
    out: &mut dyn Write,
    task: &Task,
) -> Result<Losses> {
    let meter = task.meter(2 * tree.iter().map(|session| session.log.state.records).sum::<u64>());
    let (mut bundle, mut losses) = (BundleWriter::new(out, true)?, Losses::default());
    for StoredSession { id, log, .. } in tree {
        let rechain = |redactor: &mut Redactor<'_>, visit: &mut dyn FnMut(&Record, Hash) -> Result<()>| {
            let mut head = Hash::default();
            let visited = reader.each_record(log, log.all(), |stored| {
                meter.advance(1)?;
                let masked = redactor.record(stored.record)?;
                head = record::chain(head, masked.digest());
                visit(&masked, head)
            });
            visited?;
            Ok::<_, Error>(head)
        };
        // The head is written before the records, so they are masked twice rather than held in memory.
        bundle.session(&id.redacted(), rechain(&mut Redactor::new(id, &mut report.apart()), &mut |_, _| Ok(()))?)?;

        let (mut redactor, versions) = (Redactor::new(id, report), reader.attributes(id)?);
        let replaced = versions.windows(2).filter(|pair| pair[0].key == pair[1].key).count();
        losses.add_many("an earlier value of a title or another attribute is left out", replaced as u64);
        losses.add_many("a kept source file is left out", reader.sources(log)?.len() as u64);
        for attribute in redactor.attributes(versions)? {
            bundle.attribute(attribute)?;
        }
        rechain(&mut redactor, &mut |record, hash| bundle.record(record, hash))?;
    }
    bundle.finish()?;
    Ok(losses)
}
