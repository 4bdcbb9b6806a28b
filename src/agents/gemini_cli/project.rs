//! Which folder below `.gemini/tmp` belongs to which project.
//!
//! A marker file in the folder names its project, and `projects.json` lists the folder of each.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::ROOT;
use crate::agents::kit::{FileOrFolder, Input, walk};
use crate::formats::lines;
use crate::model::error::{Error, Result};
use crate::model::source::SafePath;

pub const MARKER: &str = ".project_root";
/// More than any system allows a path.
const MARKER_BYTES: u64 = 128 << 10;

/// A project's folder that was found on disk.
#[derive(Clone)]
pub struct Project {
    pub folder: String,
    pub cwd: Option<String>,
    pub marker: Option<Input>,
}

impl Project {
    pub fn at(path: &Path) -> Result<Self> {
        let folder = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let marker = file_in(path, MARKER)?;
        let mut cwd = marker.as_ref().map(project_in_marker).transpose()?.filter(|cwd| !cwd.is_empty());
        if cwd.is_none()
            && let Some(agent_home) = path.ancestors().nth(2)
        {
            // Older versions named the folder by the hash.
            let is_this_project =
                |(cwd, listed_folder): &(String, String)| *listed_folder == folder || hash(cwd) == folder;
            cwd = registry(agent_home)?.into_iter().find(is_this_project).map(|(cwd, _)| cwd);
        }
        Ok(Self { folder, cwd, marker })
    }
}

/// The `projectHash` of a header.
pub fn hash(cwd: &str) -> String {
    Sha256::digest(cwd).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The name that the agent tries first for a project's folder.
pub fn slug(cwd: &str) -> String {
    let base = cwd.rsplit(['/', '\\']).find(|name| !name.is_empty()).unwrap_or_default().to_lowercase();
    let words: Vec<_> = base.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "project".to_owned() } else { words.join("-") }
}

/// Moves a session's `paths` to the folder that the agent will use for `cwd` in `home`.
pub fn relocate(home: &Path, cwd: &str, paths: &mut [SafePath]) -> Result<()> {
    let split = |path: &SafePath| {
        let (folder, rest) = path.as_str().strip_prefix(ROOT)?.strip_prefix('/')?.split_once('/')?;
        Some((folder.to_owned(), rest.to_owned()))
    };
    let marked = paths.iter().filter_map(split).find(|(_, rest)| rest == MARKER).map(|(folder, _)| folder);
    let folder = choose_folder(home, cwd, marked).map_err(|error| Error::export(error.to_string()))?;
    for path in paths {
        if let Some((_, rest)) = split(path) {
            *path = SafePath::new(format!("{ROOT}/{folder}/{rest}")).map_err(Error::export)?;
        }
    }
    Ok(())
}

/// Picks the folder for the project `cwd`, in the way that Gemini CLI does. `marked` is the folder that the session's
/// files had. It keeps its name if that is free, because the agent finds a marker in any folder.
fn choose_folder(home: &Path, cwd: &str, marked: Option<String>) -> Result<String> {
    let agent_home = home.join(".gemini");
    let registry = registry(&agent_home)?;
    let mut owners = Vec::new();
    for base in ["tmp", "history"].map(|base| agent_home.join(base)).iter().filter(|base| base.is_dir()) {
        let FileOrFolder::Folder(base) = walk::open(base)? else { continue };
        for folder in base.list_where(|_| true)?.folders {
            if let Some(marker) = folder.look_up(MARKER)?.files.pop() {
                owners.push((project_in_marker(&marker.input())?, folder.name()));
            }
        }
    }

    let is_ours = |path: &str| comparable(path) == comparable(cwd);
    let is_unclaimed =
        |folder: &String| owners.iter().all(|(path, listed_folder)| listed_folder != folder || is_ours(path));
    let known = registry.iter().chain(owners.iter().map(|(path, folder)| (path, folder)));
    if let Some((_, folder)) = known.clone().find(|(path, folder)| is_ours(path) && is_unclaimed(folder)) {
        return Ok(folder.clone());
    }
    let slug = slug(cwd);
    let names = marked.into_iter().chain([slug.clone()]).chain((1_u64..).map(|number| format!("{slug}-{number}")));
    Ok(names.into_iter().find(|name| known.clone().all(|(_, folder)| folder != name)).unwrap_or_default())
}

/// The agent ignores a final separator, and on Windows the case.
fn comparable(path: &str) -> String {
    let path = path.trim_end_matches(['/', '\\']);
    if path.starts_with('/') { path.to_owned() } else { path.to_lowercase().replace('/', "\\") }
}

fn project_in_marker(marker: &Input) -> Result<String> {
    let mut bytes = Vec::new();
    lines::utf8_from(marker, 0)?.take(MARKER_BYTES).read_to_end(&mut bytes).map_err(|why| marker.unreadable(why))?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

/// Each project's folder, by the project's path. The agent takes an invalid registry for an empty one.
fn registry(agent_home: &Path) -> Result<BTreeMap<String, String>> {
    let Some(file) = file_in(agent_home, "projects.json")? else { return Ok(BTreeMap::new()) };
    let is_slug =
        |name: &String| !name.is_empty() && name.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    let projects = lines::document(&file)?.ok().and_then(|json| {
        let projects = json.node().object().get("projects").object();
        projects.iter().map(|(cwd, folder)| Some((cwd.to_owned(), folder.string().filter(is_slug)?))).collect()
    });
    Ok(projects.unwrap_or_default())
}

fn file_in(folder: &Path, name: &str) -> Result<Option<Input>> {
    match folder.is_dir().then(|| walk::open(folder)).transpose()? {
        Some(FileOrFolder::Folder(folder)) => Ok(folder.look_up(name)?.files.pop().map(|file| file.input())),
        _ => Ok(None),
    }
}
