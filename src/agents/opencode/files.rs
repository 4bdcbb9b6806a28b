//! Makes trees of documents. Each holds one session, and a subagent's names its parent.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;

use super::{BEFORE_UPGRADE, Opencode, document, length_of_banner, path_of};
use crate::agents::identify::{Identity, identify};
use crate::agents::kit::{AgentCopy, DiskFile, Findings, Input, Source, Tree, is_named_like_credentials, tree, trees};
use crate::agents::{Agent, Format};
use crate::formats::lines::utf8_from;
use crate::model::error::Result;

pub fn gather(files: Vec<DiskFile>, findings: &mut Findings) {
    if findings.is_single_file
        && let [file] = &files[..]
    {
        let tree = with_children(file, findings);
        return findings.add(tree);
    }
    let mut folders = BTreeMap::<PathBuf, Vec<AgentCopy>>::new();
    for file in files {
        folders.entry(file.folder.path()).or_default().extend(findings.note_failure(exported(&file)));
    }
    findings.trees.extend(folders.into_values().flat_map(trees));
}

/// The session in `input`, which is a document in the shape of an export.
pub fn session(native_id: &str, parent: Option<&str>, input: Input) -> Result<AgentCopy> {
    if native_id.contains('/') {
        return Err(input.refuse(None, format!("{native_id:?} is not a session id")));
    }
    let source = Source::new(&format!("{native_id}.json"), &path_of(native_id), input)?;
    Ok(AgentCopy::new(&Opencode, native_id, vec![source]).with_parent(parent.filter(|parent| *parent != native_id)))
}

/// `session` of version 2, with its document as version 1 has it. No export writes that.
pub fn with_document_before_upgrade(mut session: AgentCopy, document: Input) -> Result<AgentCopy> {
    session.sources.push(Source::new(BEFORE_UPGRADE, &path_of(&format!("v1/{}", session.native_id)), document)?);
    Ok(session)
}

fn exported(file: &DiskFile) -> Result<AgentCopy> {
    let document = document(&file.input())?;
    let info = document.node().object().get("info").object();
    session(&info.tag("id"), info.get("parentID").str().as_deref(), file.input())
}

fn with_children(file: &DiskFile, findings: &mut Findings) -> Result<Tree> {
    let file_name = file.name();
    let mut listing = file
        .folder
        .list_where(|name| name != file_name && name.ends_with(".json") && !is_named_like_credentials(name))?;
    // Only a link that is named like an export is worth reporting.
    listing.passed_over.retain(|link| {
        let name = link.path.rsplit(['/', '\\']).next().unwrap_or_default();
        Opencode.is_transcript_name(name)
    });
    let mut others = Vec::new();
    for neighbour in findings.files_in(listing) {
        match exported_neighbour(&neighbour) {
            Ok(found) => others.extend(found),
            Err(error) if Opencode.is_transcript_name(&neighbour.name()) => return Err(error),
            // The folder may hold anything, and the user has not asked for it.
            Err(_) => {}
        }
    }
    Ok(tree(exported(file)?, &mut others))
}

fn exported_neighbour(file: &DiskFile) -> Result<Option<AgentCopy>> {
    let (input, mut start) = (file.input(), Vec::new());
    utf8_from(&input, 0)?.take(4096).read_to_end(&mut start).map_err(|error| input.unreadable(error))?;
    let is_export = memchr::memmem::find(&start, b"\"ses").is_some()
        && (length_of_banner(&input)? > 0
            || matches!(identify(file, &[Format::Agent(&Opencode)], false)?, Identity::Session(_)));
    is_export.then(|| exported(file)).transpose()
}
