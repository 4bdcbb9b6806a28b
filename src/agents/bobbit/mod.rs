//! bobbit: a registry of sessions in `.bobbit/state/sessions.json`, each of which may have a pi transcript.

mod registry;
mod row;
mod staff;
mod transcripts;

use std::collections::{HashMap, HashSet};

use super::kit::{AgentCopy, DiskFile, Findings, Transcript, Tree};
use super::pi::Pi;
use super::{Agent, Confidence, Layout};
use crate::model::error::Result;
use crate::model::json::Object;
use registry::Registry;
use row::Row;
use transcripts::Transcripts;

pub struct Bobbit;

impl Agent for Bobbit {
    fn name(&self) -> &'static str {
        "bobbit"
    }

    fn display_name(&self) -> &'static str {
        "bobbit"
    }

    fn recognise(&self, record: &Object<'_>) -> Confidence {
        let is_registry = ["version", "epoch", "sessions"].iter().all(|key| record.has(key));
        // bobbit's transcripts are pi's. pi comes first in `AGENTS` and so gets them, unless the import is for bobbit
        // alone.
        if is_registry || Row::is_like(record) { Confidence::Sure } else { Pi.recognise(record) }
    }

    /// Runs after pi's importer, and takes over the transcripts that a row names.
    fn gather(&self, files: Vec<DiskFile>, findings: &mut Findings) {
        let (loose, registries): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| file.name().ends_with(".jsonl"));
        let mut transcripts = Transcripts::among(&loose, &findings.trees);
        for file in &registries {
            findings.member_lists.push(staff::beside(file));
            let registry = transcripts.add_near(&file.folder, findings).and_then(|()| Registry::load(file, findings));
            let Some(registry) = findings.note_failure(registry) else { continue };
            for (root, delegates) in families(&registry.rows) {
                let mut session = |row: &Row, parent: Option<&str>| {
                    let transcript = row.transcript_name().and_then(|name| transcripts.join(&name));
                    row.session(&registry.provenance, parent, transcript)
                };
                let subagents: Result<_> =
                    delegates.iter().map(|row| session(row, row.delegate_of.as_deref())).collect();
                // A parent that is in the registry and yet not above this row is part of a cycle.
                let absent_parent =
                    root.delegate_of.as_deref().filter(|id| registry.rows.iter().all(|row| row.id != *id));
                let tree = |root| Ok(Tree { root, subagents: subagents? });
                findings.add(session(root, absent_parent).and_then(tree));
            }
        }
        findings.trees.retain(|tree| tree.root.agent.name() != Pi.name() || !transcripts.is_joined(tree.root.path()));
    }

    fn read(&self, copy: &AgentCopy, transcript: &mut Transcript<'_>) -> Result<()> {
        row::read(transcript, copy)
    }

    /// Its transcripts are pi's.
    fn reader_version(&self) -> u32 {
        super::pi::Pi.reader_version()
    }

    fn layout(&self) -> Layout {
        Layout {
            session_folders: &[
                ".bobbit/state",
                ".bobbit/headquarters/state",
                ".bobbit/headquarters/agent/sessions",
                ".bobbit/agent/sessions",
            ],
            ..Layout::default()
        }
    }

    /// A registry that cannot be read may have a backup that can.
    fn claims_unrecognised_file(&self, file: &DiskFile, _: bool) -> bool {
        registry::is_registry(file)
    }
}

/// Groups the rows into trees. Each tree is a root and its delegates, bobbit's word for subagents, parents first.
fn families(rows: &[Row]) -> Vec<(&Row, Vec<&Row>)> {
    let ids: HashSet<_> = rows.iter().map(|row| &row.id).collect();
    let mut delegates = HashMap::<_, Vec<_>>::new();
    let mut heads = Vec::new();
    for row in rows {
        match row.delegate_of.as_ref().filter(|parent| ids.contains(parent)) {
            Some(parent) => delegates.entry(parent).or_default().push(row),
            None => heads.push(row),
        }
    }
    let (mut families, mut placed) = (Vec::new(), HashSet::new());
    // Rows in a cycle have no head, so the first of them becomes one.
    for head in heads.into_iter().chain(rows) {
        let mut members = Vec::new();
        let mut waiting = vec![head];
        while let Some(row) = waiting.pop() {
            if placed.insert(&row.id) {
                members.push(row);
                waiting.extend(delegates.remove(&row.id).unwrap_or_default().into_iter().rev());
            }
        }
        if let Some((&head, rest)) = members.split_first() {
            families.push((head, rest.to_vec()));
        }
    }
    families
}
