//! Sessions in another Threadkeep database, or in a backup.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use super::incoming::{Attributes, Incoming, Reading, Tree};
use crate::agents::Format;
use crate::formats::input::{Input, Source};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::record::{self, Sink};
use crate::store::{self, Filter, Reader, Store, StoredSession};

/// The other database. A log only grows, so its first records are the same in every transaction.
#[derive(Clone)]
struct Foreign {
    store: Arc<Mutex<Store>>,
    path: String,
}

/// Every tree in the database at `path`, or just the session `only` with its subagents.
pub fn trees(path: &Path, only: Option<&SessionId>) -> Result<Vec<Tree>> {
    let store =
        Store::open_foreign(path).map_err(|error| Error::import(error).in_file(&path.to_string_lossy(), None))?;
    let foreign = Foreign::new(store);
    foreign.read(|reader| {
        let roots = match only {
            Some(id) => reader.find(id)?.into_iter().map(|session| session.id).collect(),
            None => reader.session_ids(&Filter::default(), true)?,
        };
        let tree = |root| {
            let mut members = reader
                .tree(root)?
                .into_iter()
                .map(|each| foreign.incoming(reader, each))
                .collect::<Result<Vec<_>>>()?;
            Ok(Tree { format: Format::Bundle, root: members.remove(0), subagents: members })
        };
        roots.iter().map(tree).collect()
    })
}

/// A session of the database in use, at `path`, to be imported under another id.
pub fn own_session(path: &Path, session: StoredSession) -> Result<Incoming> {
    let own = Foreign::new(Store::open(path)?);
    own.read(|reader| own.incoming(reader, session))
}

impl Foreign {
    fn new(store: Store) -> Self {
        Self { path: store.path().to_string_lossy().into_owned(), store: Arc::new(Mutex::new(store)) }
    }

    /// Damage there fails the import, and is no fault of our own storage.
    fn read<T>(&self, read: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
        let store = self.store.lock().unwrap_or_else(PoisonError::into_inner);
        store.read(read).map_err(|error| Error::import(error).in_file(&self.path, None))
    }

    fn incoming(&self, reader: &Reader<'_>, session: StoredSession) -> Result<Incoming> {
        let StoredSession { id, log, .. } = session;
        let (profile, attributes) = (reader.profile(&id)?, reader.attributes(&id)?);
        let mut sources = Vec::new();
        for info in reader.sources(&log)? {
            let (store, chunks) = (Arc::clone(&self.store), reader.source_chunks(&log, &info.name)?);
            let input = Input::sequential(self.path.clone(), info.size, move || {
                let store = Arc::clone(&store);
                let load =
                    move |blob| store.lock().unwrap_or_else(PoisonError::into_inner).read(|reader| reader.chunk(blob));
                Ok(Box::new(chunks.clone().read_with(load)))
            });
            sources.push(Source { name: info.name, path: info.path, covers: info.covers, input });
        }

        let foreign = self.clone();
        let read = Arc::new(move |sink: Sink<'_>| {
            let mut head = Hash::default();
            for seqs in store::pages(log.all()) {
                for record in foreign.read(|reader| reader.records(&log, seqs))? {
                    head = record::chain(head, record.digest());
                    sink(record)?;
                }
            }
            if head != log.state.head {
                return Err(Error::import("a session's hash chain is broken").in_file(&foreign.path, None));
            }
            Ok(Reading {
                attributes: Attributes::Exact(attributes.clone()),
                problems: Vec::new(),
                unknown_records: Default::default(),
            })
        });
        let native_id = profile.origin.map_or_else(|| id.to_string(), |origin| origin.native_id);
        Ok(Incoming { id, native_id, parent: profile.parent, path: self.path.clone(), sources, read })
    }
}
