//! Exports a session and its subagents as one document in an agent's format.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::agents::kit::{EntryContext, ExportedSessions, History, Member, WriteDocument};
use crate::formats::losses::Losses;
use crate::formats::output::{PendingFile, write_failed};
use crate::model::config::Config;
use crate::model::error::Result;
use crate::model::id::EntryId;
use crate::model::record::{Facts, Op};
use crate::model::redact::{Findings, Redactor};
use crate::model::usage::Usage;
use crate::service::redact::{self, Credentials};
use crate::service::task::Task;
use crate::store::{Reader, StoredSession};

pub struct Document<'a> {
    pub reader: &'a Reader<'a>,
    pub tree: &'a [StoredSession],
    pub credentials: Credentials,
    pub findings: &'a mut Findings,
    /// Where the files that accompany it go, if anywhere.
    pub folder: Option<&'a Path>,
    /// Those files, which get their names once the document is whole.
    pub attachments: &'a mut Vec<PendingFile>,
    pub task: &'a Task,
}

struct Described<'a> {
    document: Document<'a>,
    members: Vec<Member>,
    attached: Vec<PathBuf>,
}

impl Document<'_> {
    pub fn write(self, write: WriteDocument, out: &mut dyn Write) -> Result<Losses> {
        let mut members = Vec::<Member>::new();
        for stored in self.tree {
            let report = (self.credentials == Credentials::Masked).then_some(&mut *self.findings);
            let session = redact::describe(self.reader, stored, report)?;
            if self.credentials == Credentials::Kept
                && let Some(title) = &session.title
            {
                Redactor::new(&stored.id, self.findings).search_text("title", title);
            }
            let is_parent = |other: &Member| session.parent_session_id.as_ref() == Some(&other.session.session_id);
            let parent = (!members.is_empty()).then(|| members.iter().rposition(is_parent).unwrap_or(0));
            let pays_for_subagents = stored.log.state.accounts.has_reports_of(None);
            members.push(Member { session, parent, pays_for_subagents });
        }
        write(&mut Described { document: self, members, attached: Vec::new() }, out)
    }

    /// Collects the model and the usage that go with each entry, on every branch.
    fn entry_contexts(&self, stored: &StoredSession, member: &Member) -> Result<HashMap<EntryId, EntryContext>> {
        let as_exported = |model: String| match self.credentials {
            Credentials::Masked => redact::text(&stored.id, self.findings, model),
            Credentials::Kept => model,
        };
        let has_original = member.session.inherited_usage.is_some();
        let inherited_until = if has_original { stored.log.state.accounts.inherited_until } else { 0 };
        let mut all = HashMap::new();
        let mut model = None;
        let mut latest = None;
        let mut seq = 0;
        self.reader.each_record(&stored.log, stored.log.all(), |each| {
            seq += 1;
            match (&each.record.header().op, each.record.facts()) {
                (Op::Entry { id, .. }, _) => {
                    let is_inherited = seq <= inherited_until;
                    all.insert(id.clone(), EntryContext { model: model.clone(), is_inherited, usage_after: vec![] });
                    latest = Some(id.clone());
                }
                (Op::Rewind { .. }, _) => latest = None,
                (_, Facts::Config(config)) => model = config.as_ref().and_then(Config::model).map(as_exported),
                (_, Facts::Usage(usage)) => {
                    if let Some(of_latest) = latest.as_ref().and_then(|id| all.get_mut(id)) {
                        let model = usage.model.clone().map(as_exported);
                        of_latest.usage_after.push(Usage { model, ..usage.clone() });
                    }
                }
                _ => {}
            }
            self.task.check()
        })?;
        Ok(all)
    }
}

impl ExportedSessions for Described<'_> {
    fn members(&self) -> Vec<Member> {
        self.members.clone()
    }

    fn history(&mut self, index: usize) -> Result<History> {
        let Document { reader, tree, credentials, task, .. } = self.document;
        let stored = &tree[index];
        let mut by_id = self.document.entry_contexts(stored, &self.members[index])?;
        let entries = redact::active_branch(reader, stored, credentials, self.document.findings, task)?;
        let entry_contexts =
            entries.iter().map(|entry| entry.id.as_ref().and_then(|id| by_id.remove(id)).unwrap_or_default()).collect();
        Ok(History { entries, entry_contexts, on_other_branches: by_id.len() as u64 })
    }

    fn attach(&mut self, path: &str, bytes: &[u8]) -> Result<bool> {
        let Some(path) = self.document.folder.map(|folder| folder.join(path)) else { return Ok(false) };
        if !self.attached.contains(&path) {
            let attachments = &mut *self.document.attachments;
            let file = PendingFile::write_among(attachments, &path, |out| out.write_all(bytes).map_err(write_failed))?;
            attachments.push(file);
            self.attached.push(path);
        }
        Ok(true)
    }
}
