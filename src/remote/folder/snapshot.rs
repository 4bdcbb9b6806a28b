//! Reading sessions' contents. Packs never change, so the index is a snapshot until the next look at the folder.

use std::collections::HashMap;
use std::io::Read;

use super::history::PlacedItem;
use super::item::{End, PieceKind};
use super::{Folder, pieces};
use crate::model::attribute::Attribute;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::merge::Fingerprint;
use crate::model::record::Header;
use crate::model::source::SourceInfo;
use crate::remote::checks::{checked_json, damaged};
use crate::remote::snapshot::{Files, WantedFile};
use crate::remote::{Replica, Snapshot, Tails};

impl Snapshot for Folder {
    fn replicas(&self, ids: &[SessionId], _: &[&Attribute]) -> Result<HashMap<SessionId, Replica>> {
        let replica = |id: &SessionId| {
            let history = self.history(id)?;
            let description = history.winner().map(|winner| self.description(&history, winner)).transpose()?;
            let purges = history.winner().map_or(0, |winner| winner.version.purges);
            let manifest = description.and_then(|description| description.manifest);
            Ok((id.clone(), Replica { key: 0, id: id.clone(), purges, manifest }))
        };
        ids.iter().map(replica).collect()
    }

    fn heads_at(&self, places: &[(&Replica, u64)]) -> Result<Vec<Hash>> {
        places.iter().map(|&(replica, seq)| self.head_at(&*self.history(&replica.id)?, log_of(replica), seq)).collect()
    }

    fn fingerprints(&self, replica: &Replica, after: u64) -> Result<Vec<Fingerprint>> {
        let mut fingerprints = Vec::new();
        for run in self.runs(&*self.history(&replica.id)?, log_of(replica), after) {
            for row in run?.rows() {
                let is_conversation = checked_json::<Header>(&row.header)?.op.is_conversation();
                fingerprints.push(Fingerprint { digest: row.digest(), is_conversation });
            }
        }
        Ok(fingerprints)
    }

    fn tails(&self, places: &[(&Replica, u64)]) -> Result<Tails<'_>> {
        let mut logs = Vec::new();
        for &(replica, after) in places {
            logs.push(self.runs(&*self.history(&replica.id)?, log_of(replica), after));
        }
        Ok(Tails::of(logs.into_iter().flatten().flat_map(|run| match run {
            Ok(run) => Vec::from_iter(pieces::records(&run)),
            Err(error) => vec![Err(error)],
        })))
    }

    fn files(&self, wanted: &[WantedFile<'_>]) -> Result<Box<dyn Files + '_>> {
        let mut files = Vec::new();
        for (replica, file, ours) in wanted {
            let history = self.history(&replica.id)?;
            let all = history.pieces(PieceKind::File, End::of_file(file));
            let ends_as_ours =
                |placed: &&PlacedItem| placed.item.piece().map(|piece| piece.to) == ours.map(End::of_file);
            let had = all.iter().position(ends_as_ours).map_or(0, |last| last + 1);
            files.push((had > 0, self.file(&all[had..])));
        }
        Ok(Box::new(FileQueue(files.into_iter())))
    }
}

struct FileQueue<R>(std::vec::IntoIter<(bool, R)>);

impl<R: Read> Files for FileQueue<R> {
    fn next_file(&mut self, _: &SourceInfo) -> Result<(bool, Box<dyn Read + '_>)> {
        let (continues_ours, bytes) = self.0.next().ok_or_else(|| damaged("a file is missing"))?;
        Ok((continues_ours, Box::new(bytes)))
    }
}

pub fn log_of(replica: &Replica) -> End {
    replica.manifest.as_ref().map(|manifest| End(manifest.records, manifest.head)).unwrap_or_default()
}
