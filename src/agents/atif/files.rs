//! Which documents and images make up a trajectory with its subagents, and what identifies each.

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;

use super::{Atif, media};
use crate::agents::Agent;
use crate::agents::kit::{AgentCopy, DiskFile, Findings, Folder, Input, Source, Tree, is_named_like_credentials};
use crate::formats::lines;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::{Json, Node, Object, with_member};
use crate::model::problem::{FileProblem, ProblemCode};
use crate::model::source::SafePath;

const MAIN: &str = "trajectory.json";
pub const EMBEDDED: &str = "subagent_trajectories";

/// A trajectory that has been found, and not yet opened.
struct FoundTrajectory {
    input: Input,
    /// What its relative paths start from.
    folder: Folder,
    parent: Option<SessionId>,
    is_embedded: bool,
}

pub fn gather(files: Vec<DiskFile>, findings: &mut Findings) {
    let (mut trees, mut subagent_files) = (Vec::new(), HashSet::new());
    for file in files {
        if !subagent_files.contains(&file.path()) {
            trees.push((file.path(), tree(&file, &mut subagent_files, findings)));
        }
    }
    // A subagent's file may have come before its parent's.
    for (_, tree) in trees.into_iter().filter(|(path, _)| !subagent_files.contains(path)) {
        findings.add(tree);
    }
}

pub fn document(input: &Input) -> Result<Json> {
    lines::document(input)?.map_err(|error| input.refuse(Some(error.line() as u64), lines::describe_invalid(&error)))
}

/// The `document` of `input` as one trajectory, of a version that we read.
pub fn trajectory<'a>(document: &'a Json, input: &Input) -> Result<Object<'a>> {
    let trajectory = document.node().object();
    let version = trajectory.tag("schema_version");
    if !version.is_empty() && !version.starts_with("ATIF-v1.") {
        return Err(input.refuse(None, format!("its version is {version:?}, and only ATIF 1 is read")));
    }
    if !trajectory.get("steps").text().starts_with('[') {
        return Err(input.refuse(None, "a trajectory is one JSON object with an array of `steps`"));
    }
    Ok(trajectory)
}

/// The id by which a trajectory, or a reference to one, names it.
pub fn declared_id(trajectory: &Object<'_>) -> Option<String> {
    trajectory.first_of(&["trajectory_id", "session_id"]).string().filter(|id| !id.is_empty())
}

pub fn results<'a>(step: &Object<'a>) -> impl Iterator<Item = Object<'a>> + use<'a> {
    step.get("observation").object().get("results").items().filter_map(Node::as_object)
}

fn tree(file: &DiskFile, subagent_files: &mut HashSet<PathBuf>, findings: &mut Findings) -> Result<Tree> {
    let found = FoundTrajectory { input: file.input(), folder: file.folder.clone(), parent: None, is_embedded: false };
    let mut is_new = |other: &DiskFile| other.path() != file.path() && subagent_files.insert(other.path());
    let (mut root, mut waiting) = open(&found, &mut is_new, findings)?;
    let (mut subagents, mut ids) = (Vec::new(), HashSet::from([root.id.clone()]));
    while let Some(found) = waiting.pop_front() {
        let cause = match open(&found, &mut is_new, findings) {
            Ok((copy, more)) if ids.insert(copy.id.clone()) => {
                subagents.push(copy);
                waiting.extend(more);
                continue;
            }
            Ok(_) => "another has the same id".to_owned(),
            Err(error) => error.to_string(),
        };
        let message = format!("a subagent's trajectory is not read: {cause}");
        root.search_context.problems.push(FileProblem::new(&found.input.path, None, ProblemCode::Damaged, message));
    }
    Ok(Tree { root, subagents })
}

/// A trajectory, and its subagents.
fn open(
    found: &FoundTrajectory,
    is_new: &mut impl FnMut(&DiskFile) -> bool,
    findings: &mut Findings,
) -> Result<(AgentCopy, VecDeque<FoundTrajectory>)> {
    let document = document(&found.input)?;
    let trajectory = trajectory(&document, &found.input)?;
    let embedded_in = if found.is_embedded { found.parent.as_ref() } else { None };
    let (id, native_id) = identify(&trajectory, embedded_in);
    let subagent =
        |input, folder, is_embedded| FoundTrajectory { input, folder, parent: Some(id.clone()), is_embedded };

    let mut subagents = VecDeque::new();
    for embedded in trajectory.get(EMBEDDED).items() {
        let input = Input::memory(&found.input.path, embedded.text().as_bytes());
        subagents.push_back(subagent(input, found.folder.clone(), true));
    }
    let (trajectory_paths, media_paths) = paths_in(trajectory.get("steps"));
    for path in trajectory_paths.iter().filter(|path| path.ends_with(".json")) {
        if let Some(file) = file_at(&found.folder, path, findings)?.filter(|file| is_new(file)) {
            subagents.push_back(subagent(file.input(), file.folder, false));
        }
    }

    let mut main = found.input.clone();
    if found.is_embedded && trajectory.has(EMBEDDED) {
        // Otherwise a trajectory would be kept once for each of its ancestors.
        main = Input::memory(&main.path, with_member(&trajectory, EMBEDDED, &[(); 0]).text().as_bytes());
    }
    let mut sources = vec![Source::new(MAIN, MAIN, main)?];
    for path in media_paths {
        if let Some(name) = media::source_name(&path)
            && let Some(file) = file_at(&found.folder, &path, findings)?
            && file.input().size() <= media::MOST_BYTES
        {
            sources.push(Source::new(&name, &name, file.input())?);
        }
    }
    let copy = AgentCopy { id, parent: found.parent.clone(), ..AgentCopy::new(&Atif, &native_id, sources) };
    Ok((copy, subagents))
}

/// The session's id, and its native id.
///
/// The declared id is not enough, because the trajectories of one run may share it. So our id also depends on the first
/// step. A trajectory without an id is named by a hash of all its steps, because attempts at one task may differ only
/// in the last.
fn identify(trajectory: &Object<'_>, embedded_in: Option<&SessionId>) -> (SessionId, String) {
    let steps = trajectory.get("steps");
    let native_id = declared_id(trajectory).unwrap_or_else(|| fingerprint(steps)[..16].to_owned());
    let distinction = embedded_in.map_or_else(|| first_step_fingerprint(steps), |parent| parent.as_str().to_owned());
    (SessionId::imported(Atif.name(), &native_id, &distinction), native_id)
}

/// Skips system prompts, because many agents start all their trajectories with the same one.
fn first_step_fingerprint(steps: Node<'_>) -> String {
    let first = steps.items().map(Node::object).find(|step| step.tag("source") != "system").unwrap_or_default();
    fingerprint(first.get("timestamp")) + &fingerprint(first.get("message"))
}

fn fingerprint(value: Node<'_>) -> String {
    Hash::of(value.to_json().unescaped().text().as_bytes()).to_string()
}

/// The paths of the other trajectories, and of the images and sounds, that the steps refer to.
fn paths_in(steps: Node<'_>) -> (Vec<String>, Vec<String>) {
    let (mut trajectories, mut media) = (Vec::new(), Vec::new());
    let may_have_path = |step: &Node<'_>| memchr::memmem::find(step.text().as_bytes(), b"path\"").is_some();
    for step in steps.items().filter(may_have_path).map(Node::object) {
        let mut contents = vec![step.get("message")];
        for result in results(&step) {
            let references = result.get("subagent_trajectory_ref").items();
            trajectories.extend(references.filter_map(|reference| reference.object().get("trajectory_path").string()));
            contents.push(result.get("content"));
        }
        let parts = contents.into_iter().flat_map(Node::items);
        media.extend(parts.filter_map(|part| part.object().get("source").object().get("path").string()));
    }
    let mut media: Vec<_> = media.iter().map(|path| path.trim_start_matches("./").to_owned()).collect();
    media.sort();
    media.dedup();
    (trajectories, media)
}

/// Finds a file that a trajectory refers to. Anybody may have written the trajectory, so the path must stay inside
/// `folder`, and must not lead to a link, a hidden file or credentials.
fn file_at(folder: &Folder, path: &str, findings: &mut Findings) -> Result<Option<DiskFile>> {
    let path = path.trim_start_matches("./");
    let is_private = |name: &str| name.starts_with('.') || is_named_like_credentials(name);
    if SafePath::new(path).is_err() || path.contains(':') || path.split('/').any(is_private) {
        return Ok(None);
    }
    let (mut folder, mut names) = (folder.clone(), path.split('/').peekable());
    while let Some(name) = names.next() {
        let (mut files, mut folders) = findings.without_links(folder.look_up(name)?);
        match (names.peek(), folders.pop()) {
            (Some(_), Some(inner)) => folder = inner,
            (Some(_), None) => break,
            (None, _) => return Ok(files.pop()),
        }
    }
    Ok(None)
}
