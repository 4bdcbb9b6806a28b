//! Finds the turns that one session has copied from another, so that each is a hit only once.
//!
//! The same text in two sessions is one turn if the sessions descend from the same original. Agents do not always declare
//! a fork, so it is also one turn if its time and project are the same. A prompt that somebody typed twice stays two.

use std::collections::{HashMap, HashSet};

use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::project::{self, Projects};
use crate::model::search::ranking::Occurrence;
use crate::service::projects::{self, Viewpoint};
use crate::store::{Reader, unless_damaged};

/// Decides which session each text belongs to. A text stays with its session over all calls of [`Self::among`].
pub struct Copies<'a> {
    reader: &'a Reader<'a>,
    /// Loaded only once two sessions have the same text.
    projects: Option<Projects>,
    /// By fingerprint, the occurrences of texts that only one session has had so far. They cost no lookup.
    uncontested: HashMap<u32, Vec<Occurrence>>,
    /// The log that each contested text belongs to.
    owners: HashMap<(u32, CopyEvidence), i64>,
    lineages: HashMap<i64, Option<Lineage>>,
}

/// What two sessions must share, besides a text, for one to have a copy.
#[derive(PartialEq, Eq, Hash)]
enum CopyEvidence {
    Ancestor(SessionId),
    TimeAndProject(i64, Option<String>),
}

#[derive(Clone)]
struct Lineage {
    /// The first session in its line of forks, which may be itself or be gone.
    ancestor: SessionId,
    forks_since: usize,
    created_at: i64,
    project: Option<String>,
}

impl<'a> Copies<'a> {
    pub fn new(reader: &'a Reader<'a>) -> Self {
        Self { reader, projects: None, uncontested: HashMap::new(), owners: HashMap::new(), lineages: HashMap::new() }
    }

    /// Those of `occurrences` whose text belongs to another session: to one seen earlier, or else to the original.
    pub fn among(&mut self, mut occurrences: Vec<Occurrence>) -> Result<HashSet<Occurrence>> {
        let mut copies = HashSet::new();
        occurrences.sort_by_key(|occurrence| occurrence.fingerprint);
        for alike in occurrences.chunk_by_mut(|a, b| a.fingerprint == b.fingerprint) {
            let Occurrence { fingerprint, log, .. } = alike[0];
            if !self.uncontested.contains_key(&fingerprint) && alike.iter().all(|other| other.log == log) {
                self.uncontested.insert(fingerprint, alike.to_vec());
                continue;
            }
            for earlier in self.uncontested.insert(fingerprint, Vec::new()).unwrap_or_default() {
                self.claim(earlier)?;
            }
            for occurrence in alike.iter() {
                self.learn_lineage(occurrence.log)?;
            }
            let seniority =
                |log| self.lineages[&log].as_ref().map(|lineage| (lineage.forks_since, lineage.created_at, log));
            alike.sort_by_key(|occurrence| seniority(occurrence.log));
            for &occurrence in alike.iter() {
                if !self.claim(occurrence)? {
                    copies.insert(occurrence);
                }
            }
        }
        Ok(copies)
    }

    /// Gives the text to the occurrence's session, and returns false if another has it already.
    fn claim(&mut self, Occurrence { fingerprint, log, entry }: Occurrence) -> Result<bool> {
        self.learn_lineage(log)?;
        // A damaged session gives no hits, so it must not take any from another.
        let Some(lineage) = self.lineages[&log].clone() else { return Ok(false) };
        let at = self.reader.indexed_entry(entry)?.1;
        let same_time = at.map(|at| CopyEvidence::TimeAndProject(at.millis(), lineage.project));
        let mut is_first_holder = true;
        for evidence in same_time.into_iter().chain([CopyEvidence::Ancestor(lineage.ancestor)]) {
            is_first_holder &= *self.owners.entry((fingerprint, evidence)).or_insert(log) == log;
        }
        Ok(is_first_holder)
    }

    fn learn_lineage(&mut self, log: i64) -> Result<()> {
        if !self.lineages.contains_key(&log) {
            let projects = match &self.projects {
                Some(projects) => projects,
                None => self.projects.insert(projects::load(self.reader, Viewpoint::Current)?),
            };
            self.lineages.insert(log, unless_damaged(lineage(self.reader, projects, log))?);
        }
        Ok(())
    }
}

fn lineage(reader: &Reader<'_>, projects: &Projects, log: i64) -> Result<Lineage> {
    let session = reader.describe(reader.listed_session(&reader.session_of_log(log)?)?)?;
    let (mut line, mut origin) = (vec![session.session_id], session.forked_from);
    // Files from outside can name each other as originals.
    while let Some(original) = origin.filter(|origin| !line.contains(&origin.session_id)) {
        origin = reader.profile(&original.session_id)?.forked_from;
        line.push(original.session_id);
    }
    let forks_since = line.len() - 1;
    Ok(Lineage {
        ancestor: line.swap_remove(forks_since),
        forks_since,
        created_at: session.created_at.millis(),
        project: session.cwd.as_deref().map(|cwd| project::key(&projects.local_folder(cwd))),
    })
}
