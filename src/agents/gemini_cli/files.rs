//! Which files make up a session: its chat, its subagents' chats, and its project's marker.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::project::{MARKER, Project};
use super::{CHATS, GeminiCli, MAIN, ROOT, file_safe, file_stem, is_header, read};
use crate::agents::identify::{Identity, identify};
use crate::agents::kit::{AgentCopy, DiskFile, Findings, Source, Tree};
use crate::agents::{Agent, Format};
use crate::formats::lines::find_in_records;
use crate::model::attribute::{Change, key};
use crate::model::error::Result;
use crate::model::json::Object;
use crate::model::time::Time;

pub fn gather(files: Vec<DiskFile>, findings: &mut Findings) {
    let paths: HashSet<_> = files.iter().map(DiskFile::path).collect();
    let mut chats = Vec::new();
    for file in files {
        // Resuming an older file copies all of it into a log beside it.
        if file.name().ends_with(".json") && paths.contains(&file.path().with_extension("jsonl")) {
            findings.skip(&file.path(), "its session goes on in the .jsonl file of the same name");
        } else {
            chats.extend(findings.note_failure(Chat::open(file)));
        }
    }

    // Main sessions go first, and take their subagents. A subagent that is left over becomes a tree of its own.
    chats.sort_by_key(|chat| chat.is_subagent);
    let mut gathering = Gathering::default();
    for chat in chats {
        if !gathering.claimed.contains(&chat.file.path()) {
            let tree = gathering.tree(chat, findings);
            findings.add(tree);
        }
    }
}

/// A chat file, and what its header says.
struct Chat {
    file: DiskFile,
    id: String,
    project_hash: String,
    started: Time,
    is_subagent: bool,
    is_document: bool,
}

impl Chat {
    fn open(file: DiskFile) -> Result<Self> {
        let input = file.input();
        let document = read::document(&input)?;
        let from_header = |header: &Object<'_>| Self {
            id: header.get("sessionId").string().filter(|id| !id.is_empty()).unwrap_or_else(|| file.stem()),
            project_hash: header.get("projectHash").string().filter(|hash| !hash.is_empty()).unwrap_or("_".into()),
            started: header.get("startTime").time().unwrap_or_default(),
            is_subagent: header.tag("kind") == "subagent",
            is_document: document.is_some(),
            file: file.clone(),
        };
        if let Some(document) = &document {
            return Ok(from_header(&document.node().object()));
        }
        // Each resume names the session again, which helps if the header is damaged.
        let named = find_in_records(&input, |record| match record.get("$set").as_object() {
            Some(changes) => changes.has("sessionId").then(|| from_header(&changes)),
            None => is_header(record).then(|| from_header(record)),
        })?;
        Ok(named.unwrap_or_else(|| from_header(&Object::default())))
    }

    /// A subagent lies in a folder that is named after its parent.
    fn parent(&self) -> Option<String> {
        let (name, path) = (self.file.folder.name(), self.file.folder.path());
        let is_in_chats = path.parent().is_some_and(|up| up.ends_with(CHATS));
        (self.is_subagent && (is_in_chats || uuid::Uuid::try_parse(&name).is_ok())).then_some(name)
    }

    /// Where the agent looks for it below `chats`, even if this is a renamed copy.
    fn place(&self, parent: Option<&str>) -> String {
        let name = self.file.name();
        let extension = if self.is_document || name.ends_with(".json") { "json" } else { "jsonl" };
        match parent {
            Some(parent) => format!("{}/{}.{extension}", file_safe(parent), file_safe(&self.id)),
            None if GeminiCli.is_transcript_name(&name) => name,
            None => format!("{}.{extension}", file_stem(&self.id, &self.started)),
        }
    }

    fn copy(&self, parent: Option<&str>, project: &Project) -> Result<AgentCopy> {
        let folder = format!("{ROOT}/{}", project.folder);
        let mut sources =
            vec![Source::new(MAIN, &format!("{folder}/{CHATS}/{}", self.place(parent)), self.file.input())?];
        // A subagent goes wherever its parent does.
        if parent.is_none()
            && let Some(marker) = &project.marker
        {
            sources.push(Source::new("project_root", &format!("{folder}/{MARKER}"), marker.clone())?);
        }
        let mut copy = AgentCopy::new(&GeminiCli, &self.id, sources).with_parent(parent);
        copy.search_context.attributes.push(Change::new(key::CWD, &project.cwd));
        Ok(copy)
    }
}

#[derive(Default)]
struct Gathering {
    projects: HashMap<PathBuf, Project>,
    /// The files that are in a tree.
    claimed: HashSet<PathBuf>,
}

impl Gathering {
    fn tree(&mut self, chat: Chat, findings: &mut Findings) -> Result<Tree> {
        let (parent, folder) = (chat.parent(), chat.file.folder.path());
        let chats = if parent.is_some() { folder.parent().unwrap_or(&folder) } else { &folder };
        let project = self.project(chats, &chat)?;
        let root = chat.copy(parent.as_deref(), &project)?;

        // The folders of all subagents lie beside the session's file, however deep they were started.
        let (mut subagents, mut parents, mut ids) =
            (Vec::new(), vec![chat.id.clone()], HashSet::from([chat.id.clone()]));
        while let Some(parent) = parents.pop() {
            let Some(subagent_folder) = findings.find_folder(&chat.file.folder, &file_safe(&parent))? else {
                continue;
            };
            let is_chat = |name: &str| name.ends_with(".jsonl") && !name.starts_with('.');
            for file in findings.files_in(subagent_folder.list_where(is_chat)?) {
                let Identity::Session(_) = identify(&file, &[Format::Agent(&GeminiCli)], true)? else { continue };
                let child = Chat::open(file)?;
                if ids.insert(child.id.clone()) {
                    self.claimed.insert(child.file.path());
                    subagents.push(child.copy(Some(&parent), &project)?);
                    parents.push(child.id);
                }
            }
        }
        Ok(Tree { root, subagents })
    }

    /// A chat that was copied out of its project goes back to a folder named by its hash, as in older versions.
    fn project(&mut self, chats: &Path, chat: &Chat) -> Result<Project> {
        let Some(path) = chats.parent().filter(|up| chats.ends_with(CHATS) && up.file_name().is_some()) else {
            return Ok(Project { folder: file_safe(&chat.project_hash), cwd: None, marker: None });
        };
        if !self.projects.contains_key(path) {
            self.projects.insert(path.to_owned(), Project::at(path)?);
        }
        Ok(self.projects[path].clone())
    }
}
