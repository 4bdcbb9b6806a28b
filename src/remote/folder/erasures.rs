//! The erasures that a pack passes on. Only ids and hashes travel.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::erasure::Tombstones;
use crate::model::hash::Hash;
use crate::model::id::EntryId;
use crate::model::json::Json;
use crate::model::masking::{SecretHash, Secrets};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Erasures {
    bodies: BTreeSet<(EntryId, Hash)>,
    /// The parts of each [`SecretHash`].
    secrets: BTreeSet<(usize, usize, Hash)>,
}

impl Erasures {
    pub fn of_bodies(bodies: impl IntoIterator<Item = (EntryId, Hash)>) -> Self {
        Self { bodies: bodies.into_iter().collect(), ..Self::default() }
    }

    pub fn of_secrets(secrets: &Secrets) -> Self {
        Self { secrets: secrets.hashes().iter().map(|secret| secret.parts()).collect(), ..Self::default() }
    }

    pub fn union<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut union = Self::default();
        for each in all {
            union.bodies.extend(each.bodies.iter().cloned());
            union.secrets.extend(&each.secrets);
        }
        union
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn digest(&self) -> Hash {
        Hash::of(Json::of(self).text().as_bytes())
    }

    pub fn tombstones(&self) -> Tombstones {
        self.bodies.iter().cloned().collect()
    }

    pub fn secrets(&self) -> Secrets {
        self.secrets.iter().filter_map(|&(length, hint, hash)| SecretHash::from_parts(length, hint, hash)).collect()
    }
}
