//! Finds calls in two steps. The full-text index names the entries that mention a file's name or a hash, and the
//! agents' tables of tools then say what each of those did. So nothing more has to be stored.

use std::collections::HashMap;
use std::rc::Rc;

use super::super::Hit;
use super::Relation;
use crate::agents;
use crate::agents::kit::{CallIntent, Tool};
use crate::model::attribute::key;
use crate::model::entry::{Decision, Entry, Item};
use crate::model::error::Result;
use crate::model::file_path::SoughtFile;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::project::Projects;
use crate::model::recording::acp_paths;
use crate::model::search::{Query, Snippet};
use crate::model::session::Session;
use crate::model::time::Time;
use crate::service::task::Task;
use crate::store::{Direction, EntryLoader, LoadedEntry, Reader, Scope, unless_damaged};

/// The fewest digits that git prints of a hash.
const SHORTEST_HASH: usize = 7;
/// A longer line of output is not shown. To cut it could leave half of a secret, which no rule would mask.
const LONGEST_LINE: usize = 400;

/// A hit, with what is needed to order it and to tell it from a fork's copy.
pub struct Call {
    pub hit: Hit,
    pub seq: u64,
    /// The hash of the call's id and input.
    pub call_hash: Hash,
    /// Its session has it from the session that it was forked from.
    pub is_inherited: bool,
    pub session_created_at: i64,
}

impl Call {
    pub fn time(&self) -> i64 {
        self.hit.at.as_ref().map_or(0, Time::millis)
    }
}

struct KnownSession {
    session: Session,
    /// Every folder that it has been in. The last is where it is now.
    folders: Vec<String>,
    inherited_until: u64,
}

pub struct Finder<'a> {
    reader: &'a Reader<'a>,
    projects: Projects,
    /// By a session's own folder: all of its project's folders, and last the one on this machine.
    project_folders: HashMap<String, Vec<String>>,
    task: &'a Task,
    entries: EntryLoader<'a>,
    tools: Vec<Tool>,
    sessions: HashMap<SessionId, Rc<KnownSession>>,
}

impl<'a> Finder<'a> {
    pub fn new(reader: &'a Reader<'a>, projects: Projects, task: &'a Task) -> Self {
        let (entries, tools) = (EntryLoader::new(reader), agents::tools());
        Self { reader, projects, project_folders: HashMap::new(), task, entries, tools, sessions: HashMap::new() }
    }

    /// The calls that changed or read `file`. One that an ACP agent reported twice comes twice.
    pub fn calls_on(&mut self, file: &SoughtFile, scope: &Scope<'_>) -> Result<Vec<Call>> {
        let phrase = format!("\"{}\"", file.name().replace(['"', '*'], " "));
        self.check_each(&phrase, scope, |finder, found| finder.call_on(file, found))
    }

    pub fn calls_that_committed(&mut self, hash: &str, scope: &Scope<'_>) -> Result<Vec<Call>> {
        let start = format!("{}*", &hash[..SHORTEST_HASH]);
        self.check_each(&start, scope, |finder, found| finder.call_that_committed(hash, found))
    }

    fn check_each(
        &mut self,
        words: &str,
        scope: &Scope<'_>,
        check: impl Fn(&mut Self, LoadedEntry) -> Result<Option<Call>>,
    ) -> Result<Vec<Call>> {
        let query = Query::parse(words)?;
        if query.terms().is_empty() {
            return Ok(Vec::new());
        }
        let mut calls = Vec::new();
        // Entries that were stored together share a blob, which in this order is unpacked once.
        for key in self.reader.matches(&query, scope)?.keys() {
            let Some((_, logs)) = unless_damaged(self.reader.locate(key, scope))? else { continue };
            // Forks that share a call may differ in their folders, and in the result that follows it.
            for log in logs.into_iter().rev() {
                self.task.check()?;
                let checked = self.entries.load(key, log).and_then(|found| check(self, found));
                calls.extend(unless_damaged(checked)?.flatten());
            }
        }
        Ok(calls)
    }

    fn call_on(&mut self, file: &SoughtFile, found: LoadedEntry) -> Result<Option<Call>> {
        // Most entries that mention a name are long outputs, and these words spare decoding them.
        let text = found.stored.text.as_str();
        if !text.contains("\"toolCall\"") && !text.contains("\"diffs\"") {
            return Ok(None);
        }
        let entry = found.stored.decode()?;
        let reported = acp_paths(&entry);
        let call = match entry.item {
            Item::ToolCall { .. } => Some((found, entry)),
            _ => self.call_of(&found, &entry)?,
        };
        let Some((found, call)) = call else { return Ok(None) };
        let (intent, known) = (CallIntent::of(&self.tools, &call), self.session(&found.session_id)?);
        let is_sought = |path: &&String| file.is_meant_by(path, &known.folders);
        if !intent.paths().chain(&reported).any(|path| is_sought(&path)) {
            return Ok(None);
        }
        let answer = self.answer_to(&found, &call)?;
        if answer.as_ref().is_some_and(|answer| !matches!(answer.item, Item::ToolResult { .. })) {
            return Ok(None);
        }
        let effects = intent.effects(answer.as_ref());
        let (relation, path) = if let Some(path) = effects.changed.iter().find(is_sought) {
            (Relation::Changed, path)
        } else if let Some(path) = effects.read.iter().find(is_sought) {
            (Relation::Read, path)
        } else {
            return Ok(None);
        };
        let Item::ToolCall { name, .. } = &call.item else { return Ok(None) };
        let line = format!("{name} {path}");
        Ok(known.call(&found, &call, relation, Snippet::marking(&line, name.len() + 1..line.len())))
    }

    fn call_that_committed(&mut self, hash: &str, found: LoadedEntry) -> Result<Option<Call>> {
        let result = found.stored.decode()?;
        let Some((found, call)) = self.call_of(&found, &result)? else { return Ok(None) };
        let commits = CallIntent::of(&self.tools, &call).effects(Some(&result)).commits;
        let Some(commit) = commits.into_iter().find(|it| it.hash.starts_with(hash) || hash.starts_with(&it.hash))
        else {
            return Ok(None);
        };
        let line = if commit.line.len() > LONGEST_LINE { &commit.hash } else { commit.line.trim_end() };
        let start = line.find(&commit.hash).unwrap_or(0);
        let snippet = Snippet::marking(line, start..start + commit.hash.len());
        Ok(self.session(&found.session_id)?.call(&found, &call, Relation::Committed, snippet))
    }

    /// The call that `result` answers, if it is a result.
    fn call_of(&mut self, found: &LoadedEntry, result: &Entry) -> Result<Option<(LoadedEntry, Entry)>> {
        let Item::ToolResult { call_id: id, .. } = &result.item else { return Ok(None) };
        let is_call = |item: &Item| matches!(item, Item::ToolCall { call_id, .. } if call_id == id);
        self.entries.nearest(found, Direction::Earlier, is_call)
    }

    /// The result of `call`, or else a sign that it never ran: a refusal, or the next prompt.
    fn answer_to(&mut self, found: &LoadedEntry, call: &Entry) -> Result<Option<Entry>> {
        let Item::ToolCall { call_id: id, .. } = &call.item else { return Ok(None) };
        let is_answer = |item: &Item| match item {
            Item::ToolResult { call_id, .. } | Item::Approval { call_id, decision: Some(Decision::Deny), .. } => {
                call_id == id
            }
            _ => false,
        };
        let answer = match self.entries.nearest(found, Direction::Later, is_answer)? {
            None => self.entries.nearest(found, Direction::Later, |item| item.as_prompt().is_some())?,
            answer => answer,
        };
        Ok(answer.map(|(_, answer)| answer))
    }

    fn session(&mut self, id: &SessionId) -> Result<Rc<KnownSession>> {
        if let Some(known) = self.sessions.get(id) {
            return Ok(Rc::clone(known));
        }
        let stored = self.reader.listed_session(id)?;
        let inherited_until = stored.log.state.accounts.inherited_until;
        let session = self.reader.describe(stored)?;
        let earlier = self.reader.attributes(id)?.into_iter().filter(|attribute| attribute.key == key::CWD);
        let mut folders: Vec<_> = earlier.filter_map(|attribute| attribute.value.node().string()).collect();
        if let Some(cwd) = &session.cwd {
            let find = || [self.projects.all_folders_of(cwd), vec![self.projects.local_folder(cwd)]].concat();
            folders.extend_from_slice(self.project_folders.entry(cwd.clone()).or_insert_with(find));
        }
        folders.dedup();
        let known = Rc::new(KnownSession { session, folders, inherited_until });
        self.sessions.insert(id.clone(), Rc::clone(&known));
        Ok(known)
    }
}

impl KnownSession {
    fn call(&self, found: &LoadedEntry, call: &Entry, relation: Relation, snippet: Snippet) -> Option<Call> {
        let Item::ToolCall { call_id, input, .. } = &call.item else { return None };
        let hit = Hit::new(&self.session, found.stored.id.clone(), call, snippet);
        Some(Call {
            hit: Hit { relation: Some(relation), ..hit },
            seq: found.seq,
            call_hash: Hash::of_parts(&[call_id.as_bytes(), input.text().as_bytes()]),
            is_inherited: found.seq <= self.inherited_until,
            session_created_at: self.session.created_at.millis(),
        })
    }
}
