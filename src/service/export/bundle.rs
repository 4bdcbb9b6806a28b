//! A bundle is the stored records themselves, so there is no list of fields from which one could be left.

use std::io::Write;

use crate::formats::bundle::BundleWriter;
use crate::model::error::Result;
use crate::service::task::Task;
use crate::store::{Reader, StoredSession};

/// For the progress report: a record is about this much work, in bytes of source.
const RECORD_UNITS: u64 = 2 << 10;

pub fn write(reader: &Reader<'_>, tree: &[StoredSession], out: &mut dyn Write, task: &Task) -> Result<()> {
    let sources = tree.iter().map(|session| reader.sources(&session.log)).collect::<Result<Vec<_>>>()?;
    let records: u64 = tree.iter().map(|session| session.log.state.records).sum();
    let meter = task.meter(records * RECORD_UNITS + sources.iter().flatten().map(|source| source.size).sum::<u64>());

    let mut bundle = BundleWriter::new(out)?;
    for (StoredSession { id, log, .. }, sources) in tree.iter().zip(sources) {
        bundle.session(id, log.state.head)?;
        reader.attributes(id)?.into_iter().try_for_each(|attribute| bundle.attribute(attribute))?;
        reader.each_record(log, log.all(), |stored| {
            meter.advance(RECORD_UNITS)?;
            bundle.record(&stored.record, stored.hash)
        })?;
        for source in sources {
            let bytes = meter.reading(reader.open_source(log, &source.name)?);
            bundle.source(source, bytes).map_err(|error| meter.cancelled_or(error))?;
        }
    }
    bundle.finish()
}
