//! Finds out which sessions differ between the two sides, and groups them into the trees that are moved together.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::context::{Direction, SyncContext};
use crate::model::error::{Damage, Error, Result};
use crate::model::id::SessionId;
use crate::model::sync::ReplicaState;
use crate::store::Reader;

const IDS_AT_ONCE: usize = 2_000;
/// Moving a session costs about as much as moving this many records.
const SESSION_WEIGHT: u64 = 16;

/// One session as both sides have it.
#[derive(Clone)]
pub struct SessionPair {
    pub id: SessionId,
    pub ours: ReplicaState,
    pub theirs: ReplicaState,
    /// Why one side cannot be read. Its state then tells at most which tree and project the session is in.
    failure: Option<Error>,
}

/// A session with its subagents, from both sides. It is moved at once or not at all.
pub struct SessionTree {
    pub root: SessionId,
    pub members: Vec<SessionPair>,
}

impl SessionPair {
    fn of(id: SessionId, reader: &Reader<'_>, theirs: Result<ReplicaState>) -> Self {
        let ours = reader.replica_state(&id);
        let failure = ours.as_ref().err().or(theirs.as_ref().err()).cloned();
        let ours = ours.unwrap_or_else(|_| match reader.root_of(&id) {
            Ok((root, project)) => {
                ReplicaState { parent: (root != id).then_some(root), project, ..ReplicaState::default() }
            }
            Err(_) => ReplicaState::default(),
        });
        Self { id, ours, theirs: theirs.unwrap_or_default(), failure }
    }

    pub fn is_known(&self) -> bool {
        self.failure.is_some() || [&self.ours, &self.theirs].iter().any(|side| **side != ReplicaState::default())
    }

    /// Whether the sending side has this session, and the other side lacks it or has it differently. A purge that only
    /// one side knows of is settled first.
    pub fn has_news(&self, direction: Direction) -> bool {
        let (from, to) = self.sides(direction);
        from.purges == to.purges && from.digest.is_some() && from.digest != to.digest
    }

    /// Whether one side has had a purge that matters to the other.
    pub fn has_purge(&self, direction: Direction) -> bool {
        let matters = match direction {
            Direction::Pull => self.theirs != ReplicaState::default(),
            Direction::Push => {
                self.ours.digest.is_some()
                    || self.ours.purges > self.theirs.purges && self.theirs != ReplicaState::default()
            }
        };
        matters && self.ours.purges != self.theirs.purges
    }

    fn sides(&self, direction: Direction) -> (&ReplicaState, &ReplicaState) {
        match direction {
            Direction::Pull => (&self.theirs, &self.ours),
            Direction::Push => (&self.ours, &self.theirs),
        }
    }

    fn parent(&self) -> Option<&SessionId> {
        self.ours.parent.as_ref().or(self.theirs.parent.as_ref())
    }
}

impl SessionTree {
    pub fn failure(&self) -> Option<&Error> {
        self.members.iter().find_map(|pair| pair.failure.as_ref())
    }

    /// Whether either side has the tree in one of `projects`. A session that has moved is in both its projects until
    /// both sides know.
    pub fn is_in(&self, projects: &[String]) -> bool {
        let root = self.members.iter().filter(|pair| pair.id == self.root);
        root.flat_map(|root| [&root.ours, &root.theirs])
            .any(|side| side.project.as_ref().is_some_and(|key| projects.contains(key)))
    }

    /// About how many records there are to move. It is 0 if there is nothing to do.
    pub fn weight(&self, direction: Direction) -> u64 {
        let busy = self.members.iter().filter(|pair| pair.has_news(direction) || pair.has_purge(direction));
        busy.map(|pair| pair.sides(direction))
            .map(|(from, to)| SESSION_WEIGHT + from.records.saturating_sub(to.records))
            .sum()
    }
}

impl SyncContext<'_> {
    /// Loads the trees that `ids` belong to, from both sides.
    pub fn load_trees(&self, ids: &[SessionId]) -> Result<Vec<SessionTree>> {
        let mut pairs = BTreeMap::<SessionId, SessionPair>::new();
        for ids in ids.chunks(IDS_AT_ONCE) {
            let mut wanted = self.with_relatives(ids.iter().filter(|id| !pairs.contains_key(id)))?;
            let mut theirs = self.remote.tree_states(wanted.iter().cloned().collect())?;
            wanted.extend(theirs.keys().cloned());
            self.store.read(|reader| {
                for id in wanted {
                    let theirs = theirs.remove(&id).unwrap_or_else(|| Ok(ReplicaState::default()));
                    pairs.insert(id.clone(), SessionPair::of(id, reader, theirs));
                }
                Ok(())
            })?;
        }
        let mut trees = BTreeMap::<_, Vec<_>>::new();
        for pair in pairs.values() {
            trees.entry(root_of(pair, &pairs).clone()).or_default().push(pair.clone());
        }
        Ok(trees.into_iter().map(|(root, members)| SessionTree { root, members }).collect())
    }

    /// Loads the same sessions again, after something has changed.
    pub fn reload_pairs(&self, pairs: &[SessionPair]) -> Result<Vec<SessionPair>> {
        let trees = self.load_trees(&Vec::from_iter(pairs.iter().map(|pair| pair.id.clone())))?;
        match trees.iter().find_map(SessionTree::failure) {
            Some(error) => Err(error.clone()),
            None => Ok(trees.into_iter().flat_map(|tree| tree.members).collect()),
        }
    }

    fn with_relatives<'i>(&self, ids: impl Iterator<Item = &'i SessionId>) -> Result<BTreeSet<SessionId>> {
        self.store.read(|reader| {
            let mut all = BTreeSet::new();
            for id in ids {
                if all.insert(id.clone()) {
                    all.extend(relatives(reader, id)?);
                }
            }
            Ok(all)
        })
    }
}

/// Finds the top of the tree that `pair` is in. Imported sessions can name each other as parents. In such a ring, the
/// lowest id counts as the top.
fn root_of<'a>(mut pair: &'a SessionPair, all: &'a BTreeMap<SessionId, SessionPair>) -> &'a SessionId {
    let mut seen = HashSet::new();
    while let Some(parent) = pair.parent().and_then(|parent| all.get(parent)) {
        if !seen.insert(&pair.id) {
            return seen.into_iter().min().unwrap_or(&pair.id);
        }
        pair = parent;
    }
    &pair.id
}

/// The sessions in the same tree as `id`. For a damaged tree it returns only the top and the damaged session, whose
/// failure then keeps the tree from being moved.
fn relatives(reader: &Reader<'_>, id: &SessionId) -> Result<Vec<SessionId>> {
    let members = || match reader.find(id)? {
        Some(_) => reader.tree(&reader.root_of(id)?.0),
        None => Ok(Vec::new()),
    };
    let top = || reader.root_of(id).ok().map(|(root, _)| root);
    match members() {
        Ok(members) => Ok(members.into_iter().map(|member| member.id).collect()),
        Err(Error { damage: Some(Damage::In(damaged)), .. }) => Ok(top().into_iter().chain([damaged]).collect()),
        Err(error) if error.is_damage() => Ok(Vec::from_iter(top())),
        Err(error) => Err(error),
    }
}
