//! Moves kept files between the two sides.
//!
//! Of a file that has grown, only the new end travels. If a file is replaced by a version that lacks some of its lines,
//! the old one is kept under another name: it is *set aside*.

use std::io::{self, BufReader, Read};

use super::compare::Comparison;
use super::context::SyncContext;
use crate::model::error::{Error, Result};
use crate::model::growing_hash::GrowingHash;
use crate::model::hash::Hash;
use crate::model::masking::Masking;
use crate::model::source::SourceInfo;
use crate::remote::{Snapshot, Update};
use crate::service::task::Meter;
use crate::store::{Draft, Log, Staging};

/// Files of ours that are to be kept under another name.
pub type SetAside = Vec<SourceInfo>;

impl SyncContext<'_> {
    pub fn send_files(&self, update: &dyn Update, all: &mut [Comparison]) -> Result<()> {
        let mut wanted = Vec::new();
        for Comparison { session, ours, replica, theirs, merged, .. } in all {
            let Some(session) = session.as_ref() else { continue };
            for file in merged.sources.clone().into_iter().filter(|file| !theirs.sources.contains(file)) {
                let start = match theirs.source(&file.name) {
                    Some(old) if self.starts_with(&session.log, &file, old)? => Some(old.clone()),
                    Some(old) => {
                        let aside = old.set_aside();
                        if ours.keeps_replaced(theirs, old) && merged.source(&aside.name).is_none() {
                            update.rename_file(replica, &old.name, &aside.name)?;
                            merged.sources.push(aside);
                        }
                        update.remove_file(replica, &old.name)?;
                        None
                    }
                    None => None,
                };
                wanted.push((&*replica, &session.log, file, start));
            }
            merged.normalize();
        }
        if wanted.is_empty() {
            return Ok(());
        }
        update.add_files(&mut |files| {
            for (replica, log, file, start) in &wanted {
                files.add(replica, file, start.as_ref(), &mut self.store.chunks(log, file))?;
                self.check_unchanged(log, file)?;
            }
            Ok(())
        })
    }

    /// Stages each session's new files in its draft.
    pub fn fetch_files(
        &self,
        remote: &dyn Snapshot,
        sessions: &[(&Comparison, Draft)],
        staging: &mut Staging<'_>,
        meter: &Meter<'_>,
    ) -> Result<Vec<SetAside>> {
        let (mut wanted, mut asides) = (Vec::new(), vec![SetAside::new(); sessions.len()]);
        for (each, _) in sessions {
            wanted.extend(new_files(each).map(|file| (&each.replica, file, each.ours.source(&file.name))));
        }
        if wanted.is_empty() {
            return Ok(asides);
        }
        let mut files = remote.files(&wanted)?;
        for ((each, draft), asides) in sessions.iter().zip(&mut asides) {
            for file in new_files(each) {
                let (continues_ours, rest) = files.next_file(file)?;
                let old = each.ours.source(&file.name);
                let start: Box<dyn Read> = match each.session.as_ref().zip(old) {
                    Some((session, old)) if continues_ours => Box::new(self.store.open_source(&session.log, old)),
                    _ => Box::new(io::empty()),
                };
                let mut sent = HashedStart::of(start.chain(rest), file.size);
                let kept_start = staging.fill(*draft, |packer| {
                    let masked = Masking::new(BufReader::new(&mut sent), self.secrets.clone());
                    let mut bytes = HashedStart::of(masked, old.map_or(0, |old| old.size));
                    let mut stored = GrowingHash::default();
                    packer.store_source(&file.name, &mut stored, BufReader::new(&mut bytes), Error::of_reading)?;
                    let kept_start = bytes.hash();
                    if (stored.size(), sent.hash()) != (file.size, file.hash) {
                        return Err(Error::sync(format!("the remote's file {} does not match its hash", file.name)));
                    }
                    packer.list_source(SourceInfo { hash: stored.hash(), ..file.clone() })?;
                    Ok(kept_start)
                })?;
                // If the session is forked, the fork keeps the old version, so none is lost.
                let lost = old.filter(|old| old.hash != kept_start && !each.joining.is_fork());
                if let Some(lost) = lost
                    && each.ours.keeps_replaced(&each.theirs, lost)
                    && each.merged.source(&lost.set_aside().name).is_none()
                {
                    asides.push(lost.clone());
                }
                meter.advance(0)?;
            }
        }
        Ok(asides)
    }

    /// A file is read in many transactions. It may have grown meanwhile, but what was sent must still be its start.
    fn check_unchanged(&self, log: &Log, file: &SourceInfo) -> Result<()> {
        if self.store.read(|reader| reader.has_source(log, file))? || self.starts_with(log, file, file)? {
            Ok(())
        } else {
            Err(Error::conflict(format!("the kept file {} changed meanwhile", file.name)))
        }
    }

    fn starts_with(&self, log: &Log, file: &SourceInfo, start: &SourceInfo) -> Result<bool> {
        Ok(Hash::of_reader(self.store.open_source(log, file).take(start.size)).map_err(Error::of_reading)?
            == start.hash)
    }
}

fn new_files(each: &Comparison) -> impl Iterator<Item = &SourceInfo> {
    each.merged.sources.iter().filter(|file| !each.ours.sources.contains(file))
}

/// Hashes the first bytes that are read through it.
struct HashedStart<R> {
    bytes: R,
    length: u64,
    hasher: blake3::Hasher,
}

impl<R> HashedStart<R> {
    fn of(bytes: R, length: u64) -> Self {
        Self { bytes, length, hasher: blake3::Hasher::new() }
    }

    fn hash(&self) -> Hash {
        self.hasher.finalize().into()
    }
}

impl<R: Read> Read for HashedStart<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        let still_wanted = self.length - self.hasher.count();
        self.hasher.update(&buffer[..still_wanted.min(count as u64) as usize]);
        Ok(count)
    }
}
