//! Which files make up a session: its chat, and its subagents' transcripts, each with a note of its task.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{
    ARCHIVE, CHATS, MAIN, QwenCode, ROOT, SUBAGENTS, TASK, chat_path, early_chat, is_session_id, project_slug,
};
use crate::agents::identify::{Identity, identify};
use crate::agents::kit::{AgentCopy, DiskFile, FileOrFolder, Findings, Folder, Source, Tree, dashed_path, walk};
use crate::agents::{Agent, Confidence, Format};
use crate::formats::lines::find_in_records;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::problem::{FileProblem, ProblemCode};

pub fn gather(mut files: Vec<DiskFile>, findings: &mut Findings) {
    // Main sessions go first, and take their subagents. A subagent that is left over joins its session if that is
    // imported later.
    files.sort_by_key(|file| is_subagent_name(&file.name()));
    let mut taken = HashSet::new();
    for file in files {
        if !taken.contains(&file.input().path) {
            let tree = tree(&file, findings);
            let sources = tree.iter().flat_map(Tree::copies).flat_map(|copy| &copy.sources);
            taken.extend(sources.map(|source| source.input.path.clone()));
            findings.add(tree);
        }
    }
    findings.skipped.retain(|skipped| !taken.contains(&skipped.path));
}

fn tree(file: &DiskFile, findings: &mut Findings) -> Result<Tree> {
    let first = find_in_records(&file.input(), |record| {
        let is_of_subagent = record.get("isSidechain").is_true();
        let is_record = record.has("uuid") && QwenCode.recognise(record) != Confidence::Foreign;
        is_record.then(|| (record.tag("sessionId").into_owned(), record.tag("cwd").into_owned(), is_of_subagent))
    })?;
    let Some((recorded_id, cwd, is_of_subagent)) = first else { return early_tree(file) };

    let project_folder = project_folder(&file.folder.path());
    let name = project_folder.as_deref().and_then(Path::file_name);
    let project = name.map_or_else(|| project_slug(&cwd), |name| name.to_string_lossy().into_owned());
    // Qwen Code takes a session's id from its file's name. If the file has been renamed, we take it from the records.
    let stem = file.stem();
    let id = if recorded_id.is_empty() || is_session_id(&stem) && !is_of_subagent { stem } else { recorded_id };
    let session = Session { id, project };
    if is_of_subagent {
        return Ok(session.subagent(file, findings)?.into_tree());
    }
    let mut tree = session.chat(file)?.into_tree();
    if let Some(folder) = project_folder {
        session.add_subagents(&mut tree, &folder, findings)?;
    }
    Ok(tree)
}

fn early_tree(file: &DiskFile) -> Result<Tree> {
    let document = early_chat::parse(&file.input())?;
    let fields = document.node().object();
    if fields.tag("projectHash").is_empty() {
        return Err(file.input().refuse(None, "a Qwen Code transcript has one record a line, each with a `uuid`"));
    }
    let id = fields.get("sessionId").string().filter(|id| !id.is_empty()).unwrap_or_else(|| file.stem());
    let path = format!("{}/{}/{CHATS}/{}", early_chat::ROOT, dashed_path(&fields.tag("projectHash")), file.name());
    Ok(AgentCopy::new(&QwenCode, &id, vec![Source::new(early_chat::SOURCE, &path, file.input())?]).into_tree())
}

/// The project's folder, if a transcript in `folder` lies where the agent keeps them.
fn project_folder(folder: &Path) -> Option<PathBuf> {
    let below_project = folder.ancestors().take(2).find(|up| up.ends_with(CHATS) || up.ends_with(SUBAGENTS))?;
    below_project.parent().map(Path::to_owned)
}

struct Session {
    id: String,
    project: String,
}

impl Session {
    fn chat(&self, file: &DiskFile) -> Result<AgentCopy> {
        let name = dashed_path(&self.id);
        let is_archived = file.folder.path().ends_with(Path::new(CHATS).join(ARCHIVE));
        let path = chat_path(&self.project, &if is_archived { format!("{ARCHIVE}/{name}") } else { name });
        Ok(AgentCopy::new(&QwenCode, &self.id, vec![Source::new(MAIN, &path, file.input())?]))
    }

    fn add_subagents(&self, tree: &mut Tree, project: &Path, findings: &mut Findings) -> Result<()> {
        let Some(folder) = self.subagents_folder(project, findings)? else { return Ok(()) };
        for file in findings.files_in(folder.list_where(is_subagent_name)?) {
            match identify(&file, &[Format::Agent(&QwenCode)], true)? {
                Identity::Session(_) => tree.subagents.push(self.subagent(&file, findings)?),
                Identity::NoConversation(_) => {}
                Identity::Unrecognised(damage) => tree.root.search_context.problems.push(FileProblem::new(
                    &file.input().path,
                    damage.as_ref().and_then(|damage| damage.line),
                    damage.map_or(ProblemCode::Unrecognised, |damage| damage.code),
                    "no record of this subagent's file can be read",
                )),
            }
        }
        Ok(())
    }

    fn subagents_folder(&self, project: &Path, findings: &mut Findings) -> Result<Option<Folder>> {
        let FileOrFolder::Folder(project) = walk::open(project)? else { return Ok(None) };
        let Some(all) = findings.find_folder(&project, SUBAGENTS)? else { return Ok(None) };
        findings.find_folder(&all, &dashed_path(&self.id))
    }

    fn subagent(&self, file: &DiskFile, findings: &mut Findings) -> Result<AgentCopy> {
        let stem = file.stem();
        let path = format!("{ROOT}/{}/{SUBAGENTS}/{}/{stem}", self.project, dashed_path(&self.id));
        let mut sources = vec![Source::new(MAIN, &format!("{path}.jsonl"), file.input())?];
        if let Some(task) = findings.find_file(&file.folder, &format!("{stem}.meta.json"))? {
            sources.push(Source::new(TASK, &format!("{path}.meta.json"), task.input())?);
        }
        // The file is named after a call's id, which may repeat in other sessions. So our id includes the session's.
        let id = SessionId::imported(QwenCode.name(), &self.id, &stem);
        Ok(AgentCopy { id, ..AgentCopy::new(&QwenCode, &stem, sources).with_parent(Some(&self.id)) })
    }
}

fn is_subagent_name(name: &str) -> bool {
    name.starts_with("agent-") && name.ends_with(".jsonl")
}
