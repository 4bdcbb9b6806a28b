//! Adding records and the bytes of files, with `COPY`.

use std::io::Read;

use tokio_postgres::types::Type;

use super::columns::{pack, pack_body};
use super::connection::{Copy, Params};
use super::schema;
use super::update::Transaction;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::EntryId;
use crate::model::record::{self, BodyState};
use crate::model::source::{SafePath, SourceInfo, read_chunks};
use crate::model::sync::{Manifest, Packed, PackedRun};
use crate::remote::Replica;
use crate::remote::update::{Chunks, FileSink, RecordSink, Upload};

const CHUNK_BYTES: u64 = 256 << 10;

impl Transaction<'_> {
    pub(super) fn lock_out_version_1(&self) -> Result<()> {
        let sql = "UPDATE threadkeep.version SET version = $1 WHERE version < $1";
        self.connection.execute(sql, &[(&(schema::REPLACED_LOGS as i64), Type::INT8)]).map(drop)
    }
}

impl Upload for Transaction<'_> {
    fn copy_records(&self, from: &Replica, to: &Replica, (count, head): (u64, Hash)) -> Result<()> {
        // `from` is not locked, so the copy is checked.
        let sql = "WITH copies AS (INSERT INTO threadkeep.records
                       SELECT $2, seq, hash, body_hash, header, entry, is_erased, size, data FROM threadkeep.records
                       WHERE session = $1 AND seq <= $3 RETURNING seq, hash)
                   SELECT 1 FROM copies WHERE seq = $3 AND hash = $4";
        let params: Params<'_> = &[
            (&from.key, Type::INT8),
            (&to.key, Type::INT8),
            (&(count as i64), Type::INT8),
            (&&head.0[..], Type::BYTEA),
        ];
        let copied = self.connection.row(sql, params, |_| Ok(()))?;
        copied.ok_or_else(|| Error::conflict(format!("session {} was purged meanwhile; try again", from.id)))
    }

    fn truncate(&self, replica: &Replica, count: u64) -> Result<()> {
        let sql = "WITH r AS (DELETE FROM threadkeep.records WHERE session = $1 AND seq > $2)
                   UPDATE threadkeep.sessions SET first_prompt = NULL, prompt_count = 0 WHERE key = $1";
        self.connection.execute(sql, &[(&replica.key, Type::INT8), (&(count as i64), Type::INT8)])?;
        self.lock_out_version_1()
    }

    fn add_records(&self, write: &mut dyn FnMut(&mut dyn RecordSink) -> Result<()>) -> Result<()> {
        use Type as T;
        let types = [T::INT8, T::INT8, T::BYTEA, T::BYTEA, T::TEXT, T::TEXT, T::BOOL, T::INT4, T::BYTEA];
        let mut has_masked = false;
        self.connection.copy_in("COPY threadkeep.records FROM STDIN (FORMAT binary)", &types, |copy| {
            write(&mut Records { copy, has_masked: &mut has_masked })
        })?;
        // A bundle brings masked records without their secret's hash.
        if has_masked { self.lock_out_version_1() } else { Ok(()) }
    }

    fn add_files(&self, write: &mut dyn FnMut(&mut dyn FileSink) -> Result<()>) -> Result<()> {
        let types = [Type::INT8, Type::TEXT, Type::INT8, Type::BYTEA, Type::INT4, Type::BYTEA];
        self.connection
            .copy_in("COPY threadkeep.chunks FROM STDIN (FORMAT binary)", &types, |copy| write(&mut Files(copy)))
    }

    fn rename_file(&self, replica: &Replica, from: &SafePath, to: &SafePath) -> Result<()> {
        let params: Params<'_> =
            &[(&replica.key, Type::INT8), (&from.as_str(), Type::TEXT), (&to.as_str(), Type::TEXT)];
        self.connection
            .execute("UPDATE threadkeep.chunks SET name = $3 WHERE session = $1 AND name = $2", params)
            .map(drop)
    }

    fn remove_file(&self, replica: &Replica, name: &SafePath) -> Result<()> {
        let sql = "WITH c AS (DELETE FROM threadkeep.chunks WHERE session = $1 AND name = $2)
                   DELETE FROM threadkeep.sources WHERE session = $1 AND name = $2";
        self.connection.execute(sql, &[(&replica.key, Type::INT8), (&name.as_str(), Type::TEXT)]).map(drop)
    }
}

struct Records<'a, 'b> {
    copy: &'b mut Copy<'a>,
    has_masked: &'b mut bool,
}

impl RecordSink for Records<'_, '_> {
    fn add(&mut self, replica: &Replica, manifest: &mut Manifest, run: PackedRun) -> Result<()> {
        for (row, body) in run.into_plain()?.iter() {
            manifest.records += 1;
            manifest.head = record::chain(manifest.head, row.digest());
            let (is_erased, size, data) = pack_body(body, row.state);
            *self.has_masked |= matches!(row.state, BodyState::Masked(_));
            self.copy.row(&[
                &replica.key,
                &(manifest.records as i64),
                &&manifest.head.0[..],
                &&row.body_hash.0[..],
                &row.header,
                &row.entry_id().as_ref().map(EntryId::as_str),
                &is_erased,
                &size,
                &&*data,
            ])?;
        }
        Ok(())
    }
}

struct Files<'a, 'b>(&'b mut Copy<'a>);

impl FileSink for Files<'_, '_> {
    fn add(&mut self, replica: &Replica, file: &SourceInfo, start: Option<&SourceInfo>, all: Chunks<'_>) -> Result<()> {
        let mut bytes = read_chunks(0, |_| all.next().transpose()?.map_or(Ok(Vec::new()), Packed::into_plain));
        let (mut hasher, mut chunk) = (blake3::Hasher::new(), Vec::new());
        hasher.update_reader(bytes.by_ref().take(start.map_or(0, |start| start.size))).map_err(Error::of_reading)?;
        while bytes.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk).map_err(Error::of_reading)? > 0 {
            let (hash, (size, data)) = (hasher.update(&chunk).finalize(), pack(&chunk));
            let upto = hasher.count() as i64;
            self.0.row(&[&replica.key, &file.name.as_str(), &upto, &&hash.as_bytes()[..], &size, &&*data])?;
            chunk.clear();
        }
        Ok(())
    }
}
