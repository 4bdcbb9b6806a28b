//! Which files make up a session: its transcript, its subagents in either layout, and its side files.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{ClaudeCode, ROOT, TASKS, is_uuid, project_slug};
use crate::agents::identify::{Identity, identify};
use crate::agents::kit::{
    AgentCopy, DiskFile, FileOrFolder, Findings, Folder, SearchScope, Source, Tree, is_named_like_credentials, walk,
};
use crate::agents::{Agent, Format};
use crate::formats::lines::find_in_records;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::problem::{FileProblem, ProblemCode};

const SUBAGENTS: &str = "subagents";

pub fn gather(files: Vec<DiskFile>, findings: &mut Findings) {
    let (mut subagent_files, mut mains): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| is_agent_file(&file.name()));
    if findings.is_single_file
        && let [main] = &mains[..]
    {
        let Some(siblings) = findings.note_failure(main.folder.list_where(is_agent_file)) else { return };
        subagent_files = findings.files_in(siblings);
    }

    // In the old layout a subagent lies beside its session, and only its records say which that is.
    let mut flat_subagents = BTreeMap::<(PathBuf, String), Vec<DiskFile>>::new();
    for file in subagent_files {
        match first_recorded(&file, "sessionId") {
            Ok(parent) => {
                flat_subagents.entry((file.folder.path(), parent.unwrap_or_default())).or_default().push(file)
            }
            Err(error) => findings.failures.push(error),
        }
    }
    // When catching up, only the changed files are given. Such a subagent's session may then be missing from them.
    if findings.scope == SearchScope::Latest && !findings.is_single_file {
        let given: HashSet<_> = mains.iter().map(DiskFile::path).collect();
        let sessions = flat_subagents.iter().filter_map(|((_, parent), files)| session_beside(files.first()?, parent));
        mains.extend(sessions.filter(|main| !given.contains(&main.path())));
    }
    let first_tree = findings.trees.len();
    for main in &mains {
        let tree = SessionNames::of(main).and_then(|naming| {
            let beside = flat_subagents.remove(&(main.folder.path(), naming.native_id.clone())).unwrap_or_default();
            naming.tree(main, beside, findings)
        });
        findings.add(tree);
    }
    // The search did not know that a renamed transcript's folder holds its side files, so it has reported them as
    // skipped.
    let sources = findings.trees[first_tree..].iter().flat_map(Tree::copies).flat_map(|session| &session.sources);
    let taken: HashSet<_> = sources.map(|source| source.input.path.clone()).collect();
    findings.skipped.retain(|skipped| !taken.contains(&skipped.path));
    if mains.is_empty() || !findings.is_single_file {
        for ((_, parent), files) in flat_subagents {
            for file in files.iter().filter(|file| !taken.contains(&file.input().path)) {
                add_orphan_subagent(&parent, file, findings);
            }
        }
    }
}

fn session_beside(subagent: &DiskFile, session: &str) -> Option<DiskFile> {
    let name = is_uuid(session).then(|| format!("{session}.jsonl"))?;
    let main = subagent.folder.look_up(&name).ok()?.files.pop()?;
    matches!(identify(&main, &[Format::Agent(&ClaudeCode)], true), Ok(Identity::Session(_))).then_some(main)
}

/// A subagent whose session is not among the files. It joins that session if it is imported later.
fn add_orphan_subagent(parent: &str, file: &DiskFile, findings: &mut Findings) {
    let has_session = is_uuid(parent) && file.folder.path().join(format!("{parent}.jsonl")).is_file();
    if has_session && !findings.is_single_file {
        return findings.skip(&file.path(), "its session was not imported");
    }
    let tree = orphan_tree(parent, file, findings);
    findings.add(tree);
}

fn orphan_tree(parent: &str, file: &DiskFile, findings: &mut Findings) -> Result<Tree> {
    let path = file.path();
    let names: Vec<_> = path.iter().map(|name| name.to_string_lossy()).collect();
    let (native_id, name, beside_session) = match names.iter().rposition(|name| name == SUBAGENTS) {
        Some(at @ 1..) => {
            (names[at - 1].to_string(), names[at - 1..].join("/"), names[..at - 1].iter().map(|n| &**n).collect())
        }
        _ => (parent.to_owned(), file.name(), file.folder.path()),
    };
    let naming = SessionNames::new(native_id, file, &beside_session)?;
    let meta = findings.find_file(&file.folder, &meta_name(&file.name()))?;
    Ok(naming.subagent(&name, file, meta.as_ref())?.into_tree())
}

/// Names a session and its files. A file's name is its path below the project's folder.
struct SessionNames {
    native_id: String,
    project: String,
}

impl SessionNames {
    /// Claude Code takes a session's id from its file's name. If the file has been renamed, we take it from the
    /// records.
    fn of(main: &DiskFile) -> Result<Self> {
        let stem = main.stem();
        let recorded_id =
            if is_uuid(&stem) { None } else { first_recorded(main, "sessionId")?.filter(|id| is_uuid(id)) };
        Self::new(recorded_id.unwrap_or(stem), main, &main.folder.path())
    }

    fn new(native_id: String, transcript: &DiskFile, folder: &Path) -> Result<Self> {
        let is_in_projects = folder.parent().is_some_and(|parent| parent.ends_with("projects"));
        let project = match folder.file_name() {
            Some(name) if is_in_projects => name.to_string_lossy().into_owned(),
            _ => project_slug(&first_recorded(transcript, "cwd")?.unwrap_or_default()),
        };
        Ok(Self { native_id, project })
    }

    fn tree(&self, main: &DiskFile, beside: Vec<DiskFile>, findings: &mut Findings) -> Result<Tree> {
        let mut files: BTreeMap<_, _> = beside.into_iter().map(|file| (file.name(), file)).collect();
        for file in files.clone().values() {
            let meta = findings.files_in(file.folder.look_up(&meta_name(&file.name()))?);
            files.extend(meta.into_iter().map(|meta| (meta.name(), meta)));
        }
        // The folder of a renamed transcript may have been renamed with it, or not.
        for name in BTreeSet::from([main.stem(), self.native_id.clone()]) {
            let Some(folder) = findings.find_folder(&main.folder, &name)? else { continue };
            collect(&folder, &self.native_id, &|name| name != SUBAGENTS, &mut files, findings)?;
            if let Some(root) = folder.open_following_links(SUBAGENTS)? {
                collect(&root, &format!("{}/{SUBAGENTS}", self.native_id), &|_| true, &mut files, findings)?;
            }
        }

        let (mut subagents, mut unreadable) = (Vec::new(), Vec::new());
        let is_candidate = |name: &&String| name.ends_with(".jsonl") && !name.contains("/tool-results/");
        for name in files.keys().filter(is_candidate).cloned().collect::<Vec<_>>() {
            let file = files[&name].clone();
            let is_expected = is_agent_file(&file.name());
            match identify(&file, &[Format::Agent(&ClaudeCode)], is_expected)? {
                Identity::Session(_) if file.name() != "journal.jsonl" => {
                    files.remove(&name);
                    subagents.push(self.subagent(&name, &file, files.remove(&meta_name(&name)).as_ref())?);
                }
                Identity::Unrecognised(damage) if is_expected => {
                    let message = "nothing in this subagent's file is recognised";
                    let line = damage.and_then(|damage| damage.line);
                    unreadable.push(FileProblem::new(&file.input().path, line, ProblemCode::Unrecognised, message));
                }
                _ => {}
            }
        }

        let mut sources = vec![self.source(&format!("{}.jsonl", self.native_id), main)?];
        for (name, file) in &files {
            sources.push(self.source(name, file)?);
        }
        for task in self.tasks(main, findings)? {
            let path = format!("{TASKS}/{}/{}", self.native_id, task.name());
            sources.push(Source::new(&format!("tasks/{}", task.name()), &path, task.input())?);
        }
        let sources_of_root = Arc::<[_]>::from(if subagents.is_empty() { &[] } else { &sources[1..] });
        for subagent in &mut subagents {
            subagent.sources_of_root = Arc::clone(&sources_of_root);
        }
        let mut root = AgentCopy::new(&ClaudeCode, &self.native_id, sources);
        root.search_context.problems = unreadable;
        Ok(Tree { root, subagents })
    }

    /// The items of the session's todo list, if `main` lies in the agent's own folder.
    fn tasks(&self, main: &DiskFile, findings: &mut Findings) -> Result<Vec<DiskFile>> {
        let project = main.folder.path();
        let claude_folder = project.parent().filter(|up| up.ends_with("projects")).and_then(Path::parent);
        let Some(tasks) =
            claude_folder.map(|folder| folder.join("tasks")).filter(|tasks| tasks.join(&self.native_id).exists())
        else {
            return Ok(Vec::new());
        };
        let FileOrFolder::Folder(tasks) = walk::open(&tasks)? else { return Ok(Vec::new()) };
        let Some(list) = findings.find_folder(&tasks, &self.native_id)? else { return Ok(Vec::new()) };
        let listing = list.list_where(|name| name.ends_with(".json") && !is_named_like_credentials(name))?;
        Ok(findings.files_in(listing))
    }

    fn subagent(&self, name: &str, file: &DiskFile, meta: Option<&DiskFile>) -> Result<AgentCopy> {
        let mut sources = vec![self.source(name, file)?];
        sources.extend(meta.map(|meta| self.source(&meta_name(name), meta)).transpose()?);
        let subpath = name.strip_prefix(&format!("{}/", self.native_id)).unwrap_or(name).trim_end_matches(".jsonl");
        let id = SessionId::imported(ClaudeCode.name(), &self.native_id, subpath);
        Ok(AgentCopy { id, ..AgentCopy::new(&ClaudeCode, &file.stem(), sources).with_parent(Some(&self.native_id)) })
    }

    fn source(&self, name: &str, file: &DiskFile) -> Result<Source> {
        Source::new(name, &format!("{ROOT}/{}/{name}", self.project), file.input())
    }
}

/// Adds the files below `folder` under their names. `wanted` filters its first level.
fn collect(
    folder: &Folder,
    name: &str,
    wanted: &dyn Fn(&str) -> bool,
    files: &mut BTreeMap<String, DiskFile>,
    findings: &mut Findings,
) -> Result<()> {
    let (found, folders) = findings.without_links(folder.list_where(wanted)?);
    // `subagents` may be a link to anywhere, so only what an agent writes there is taken.
    let is_stray = |file: &str| {
        name.split('/').nth(1) == Some(SUBAGENTS)
            && ![".jsonl", ".json", ".record"].iter().any(|end| file.ends_with(end))
    };
    for file in found {
        let file_name = file.name();
        if is_named_like_credentials(&file_name) || is_stray(&file_name) {
            findings.skip(&file.path(), "not a session file");
        } else {
            files.insert(format!("{name}/{file_name}"), file);
        }
    }
    for folder in &folders {
        collect(folder, &format!("{name}/{}", folder.name()), &|_| true, files, findings)?;
    }
    Ok(())
}

/// The first value that any record of `file` has for `key`.
fn first_recorded(file: &DiskFile, key: &str) -> Result<Option<String>> {
    find_in_records(&file.input(), |record| record.get(key).string())
}

fn is_agent_file(name: &str) -> bool {
    name.starts_with("agent-") && name.ends_with(".jsonl")
}

fn meta_name(transcript: &str) -> String {
    format!("{}.meta.json", transcript.trim_end_matches(".jsonl"))
}
