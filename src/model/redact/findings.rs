//! The secrets that have been found, and where. None of these types holds a secret itself.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::patterns::UserPatterns;
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};

/// Credentials of one kind that were masked in one place.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Redaction {
    pub rule: String,
    pub count: u64,
    /// The stored session that holds them.
    pub session_id: SessionId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry_id: Option<EntryId>,
    /// The field of that entry, or else of the session.
    pub field: String,
}

/// How many different secrets of one kind there seem to be.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct SecretCount {
    pub rule: String,
    pub count: u64,
}

/// Where in a session something is.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry_id: Option<EntryId>,
    /// The field of that entry, or else of the session.
    pub field: String,
}

/// One occurrence of a secret.
pub struct Found {
    pub rule: Cow<'static, str>,
    /// Tells one secret from another. It would confirm a guess, so it is never shown.
    pub digest: Hash,
}

pub struct FoundAt {
    pub session: SessionId,
    pub place: Place,
    pub secrets: Vec<Found>,
}

/// What one search has found so far, with the patterns that it adds to the built-in rules.
pub struct Findings {
    pub(super) patterns: UserPatterns,
    pub places: Vec<FoundAt>,
}

impl Findings {
    pub fn new(patterns: &UserPatterns) -> Self {
        Self { patterns: patterns.clone(), places: Vec::new() }
    }

    /// For masking something once more, without listing its secrets twice.
    pub fn apart(&self) -> Self {
        Self::new(&self.patterns)
    }

    pub fn redactions(&self) -> Vec<Redaction> {
        let of_place = |FoundAt { session, place, secrets }: &FoundAt| {
            let redaction = |SecretCount { rule, count }| Redaction {
                rule,
                count,
                session_id: session.clone(),
                entry_id: place.entry_id.clone(),
                field: place.field.clone(),
            };
            count_by_rule(secrets).into_iter().map(redaction).collect::<Vec<_>>()
        };
        self.places.iter().flat_map(of_place).collect()
    }

    /// A secret counts once, however often it occurs.
    pub fn counts(&self) -> Vec<SecretCount> {
        let mut seen = HashSet::new();
        count_by_rule(self.places.iter().flat_map(|at| &at.secrets).filter(|found| seen.insert(found.digest)))
    }
}

fn count_by_rule<'a>(secrets: impl IntoIterator<Item = &'a Found>) -> Vec<SecretCount> {
    let mut counts = BTreeMap::<&str, u64>::new();
    for found in secrets {
        *counts.entry(&found.rule).or_default() += 1;
    }
    counts.into_iter().map(|(rule, count)| SecretCount { rule: rule.to_owned(), count }).collect()
}
