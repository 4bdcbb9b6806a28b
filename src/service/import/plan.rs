//! Decides what importing one session would change. Nothing is written here.

use std::io::Read;

use super::incoming::{Attributes, Incoming, Reading};
use crate::formats::input::Source;
use crate::model::attribute::{self, Attribute, Change};
use crate::model::edition::Edition;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::merge::{self, Fingerprint, Relation};
use crate::model::record::{Op, Record};
use crate::model::source::{Coverage, SourceInfo};
use crate::service::task::Meter;
use crate::store::{Log, Reader, Store};

pub struct Plan {
    /// The session that the newcomer becomes or joins.
    pub id: SessionId,
    pub action: Action,
}

pub enum Action {
    Create,
    /// Create it as a fork of the session `of`, which it contradicts from its record `at` on.
    Fork {
        of: SessionId,
        at: usize,
    },
    Extend(Box<Extension>),
    Nothing(Reading),
}

pub struct Extension {
    pub log: Log,
    pub survey: Survey,
    /// For each of the newcomer's records, whether to add it.
    pub missing: Vec<bool>,
    /// The newcomer's files that are to be kept, by index.
    pub sources: Vec<usize>,
}

/// What a first reading of the newcomer showed.
pub struct Survey {
    pub fingerprints: Vec<Fingerprint>,
    pub body_sizes: Vec<u32>,
    /// The indexes of its config records.
    pub configs: Vec<usize>,
    pub coverage: Coverage,
    pub reading: Reading,
}

pub fn plan(store: &Store, mut id: SessionId, incoming: &Incoming, meter: &Meter<'_>) -> Result<Plan> {
    if store.read(|reader| reader.find(&id))?.is_none() {
        return Ok(Plan { id, action: Action::Create });
    }
    let survey = survey(incoming, meter)?;
    store.read(|reader| {
        // Earlier imports may have made forks already, and the newcomer may continue one of those.
        let mut action = Action::Create;
        while let Some(session) = reader.find(&id)? {
            match merge::compare(&reader.fingerprints(&session.log)?, &survey.fingerprints) {
                Relation::Diverged { at } => {
                    let fork = id.diverged_at(&survey.fingerprints[at].digest);
                    action = Action::Fork { of: std::mem::replace(&mut id, fork), at };
                }
                Relation::Compatible { missing } => {
                    let extension = Extension { log: session.log, survey, missing, sources: Vec::new() };
                    return Ok(Plan { action: extend(reader, &id, incoming, extension)?, id });
                }
            }
        }
        Ok(Plan { id, action })
    })
}

fn survey(incoming: &Incoming, meter: &Meter<'_>) -> Result<Survey> {
    let (mut fingerprints, mut body_sizes, mut coverage) = (Vec::new(), Vec::new(), Coverage::default());
    let mut configs = Vec::new();
    let reading = (incoming.read)(&mut |record| {
        configs.extend((record.header().op == Op::Config).then_some(fingerprints.len()));
        fingerprints
            .push(Fingerprint { digest: record.digest(), is_conversation: record.header().op.is_conversation() });
        body_sizes.push(record.body().text().len().try_into().unwrap_or(u32::MAX));
        cover(&mut coverage, &record);
        meter.advance(record.body().text().len() as u64)
    })?;
    Ok(Survey { fingerprints, body_sizes, configs, coverage, reading })
}

/// Counts `record` among those that the sources yield.
pub fn cover(coverage: &mut Coverage, record: &Record) {
    coverage.records += u64::from(record.header().op.is_conversation());
    if record.header().op == Op::Config {
        coverage.config = Some(record.body_hash());
    }
}

/// Adds the attributes and files that are new, and sees whether anything is.
fn extend(reader: &Reader<'_>, id: &SessionId, incoming: &Incoming, mut extension: Extension) -> Result<Action> {
    let kept = reader.sources(&extension.log)?;
    let covered = kept.iter().filter_map(|source| source.covers).map(|covers| covers.records).max().unwrap_or(0);
    let offered = incoming.sources.iter().find_map(|source| source.covers).unwrap_or(extension.survey.coverage);
    let is_older = offered.records < covered;

    let history = reader.attributes(id)?;
    let stated = weigh_edition(&mut extension, &history, is_older);
    let is_outdated = is_older || stated.is_none();
    let attributes = &mut extension.survey.reading.attributes;
    let has_news =
        keep_unseen(attributes, &history, is_older, stated.unwrap_or_default()) || extension.missing.contains(&true);
    // A bundle's files are copies, which may be of any age.
    let is_first_hand = matches!(attributes, Attributes::Observed(_));
    for (index, source) in incoming.sources.iter().enumerate() {
        let is_wanted = match kept.iter().find(|kept| kept.name == source.name) {
            None if source.name.is_continuation() => has_news,
            None => !is_older || index > 0,
            Some(kept) => match compare(reader, &extension.log, kept, source)? {
                Bytes::Contained => false,
                Bytes::Longer => true,
                // The same conversation in other bytes, say with CRLF, is no reason to give up the main file.
                Bytes::Different => !is_outdated && (has_news || index > 0 && is_first_hand),
            },
        };
        extension.sources.extend(is_wanted.then_some(index));
    }
    let changes = has_news || !extension.sources.is_empty();
    Ok(if changes { Action::Extend(extension.into()) } else { Action::Nothing(extension.survey.reading) })
}

/// If the newcomer is another edition of a document, takes out the attributes that it states and settles its config.
///
/// Returns those of them that are news, or `None` if a newer edition has been imported.
fn weigh_edition(extension: &mut Extension, history: &[Attribute], has_less: bool) -> Option<Vec<Change>> {
    let Extension { survey, missing, .. } = extension;
    let Attributes::Observed(changes) = &mut survey.reading.attributes else { return Some(Vec::new()) };
    let Some((offered, known)) = Edition::among(changes).zip(Edition::latest(history)) else { return Some(Vec::new()) };
    let (own, age) = (offered.take_own(changes), offered.compare_age(&known));
    if age.is_lt() || age.is_eq() && has_less {
        survey.configs.iter().for_each(|&index| missing[index] = false);
        return None;
    }
    if let Some(&last) = survey.configs.last() {
        missing[last] |= offered.config != known.config;
    }
    Some(offered.news_since(&known, own))
}

/// Drops the attributes that `history` has, adds the `stated` ones, and returns whether there are any.
fn keep_unseen(attributes: &mut Attributes, history: &[Attribute], is_older: bool, stated: Vec<Change>) -> bool {
    match attributes {
        Attributes::Exact(versions) => {
            versions.retain(|version| !history.contains(version));
            !versions.is_empty()
        }
        Attributes::Observed(changes) => {
            *changes = attribute::unseen(history, std::mem::take(changes));
            changes.retain(|change| !is_older || history.iter().all(|version| version.key != change.key));
            changes.splice(..0, stated);
            !changes.is_empty()
        }
    }
}

/// A newcomer's bytes against the kept ones.
enum Bytes {
    /// The same, or a prefix.
    Contained,
    Longer,
    Different,
}

fn compare(reader: &Reader<'_>, log: &Log, kept: &SourceInfo, source: &Source) -> Result<Bytes> {
    let common = kept.size.min(source.input.size());
    let hash = |bytes: &mut dyn Read| {
        blake3::Hasher::new().update_reader(bytes.take(common)).map(|hasher| Hash::from(hasher.finalize()))
    };
    let theirs = hash(&mut source.input.read_from(0)?).map_err(|error| source.input.unreadable(error))?;
    let ours = match common == kept.size {
        true => kept.hash,
        false => hash(&mut reader.open_source(log, &kept.name)?).map_err(Error::storage)?,
    };
    Ok(match theirs == ours {
        false => Bytes::Different,
        true if source.input.size() > kept.size => Bytes::Longer,
        true => Bytes::Contained,
    })
}
