//! A session's *manifest*: the file that describes it, and names its other files by their absolute paths.

use std::io::Read;
use std::path::Path;

use super::{COMPACTION_ENDING, Cline, FILE_VERSION, MANIFEST_ENDING, MESSAGES_ENDING, PROVIDERS, wrappers};
use crate::agents::Agent;
use crate::agents::kit::{Input, OutgoingSession, editor};
use crate::formats::lines;
use crate::model::attribute::{Change, ForkOrigin, key};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::{Json, Object, object};
use crate::model::project;
use crate::model::time::Time;

const MESSAGES_PATH: &str = "messages_path";
const COMPACTION_PATH: &str = "compaction_path";
/// The members that may differ when a session is put in another place.
const PATH_KEYS: [&str; 4] = [MESSAGES_PATH, COMPACTION_PATH, "cwd", "workspace_root"];

pub fn is_manifest(record: &Object<'_>) -> bool {
    record.has("session_id") && record.has("workspace_root") && record.has("enable_tools")
}

/// The attributes in the manifest. `first_prompt` is the text that the person typed first.
pub fn attributes(manifest: &Object<'_>, first_prompt: &str) -> Vec<Change> {
    let mut attributes = vec![Change::new(key::CWD, &manifest.get("cwd").string().filter(|cwd| !cwd.is_empty()))];
    if let Some(title) = manifest.get("metadata").object().get("title").string() {
        // Cline makes a title from the start of a prompt, and stores it in the same field as a person's.
        let prompt = wrappers::as_shown(&manifest.tag("prompt"));
        if title.ends_with(" (fork)") {
            attributes.push(Change::new(key::AUTO_TITLE, &title));
        } else if ![first_prompt, &prompt].iter().any(|prompt| is_title_from_prompt(&title, prompt)) {
            attributes.push(Change::new(key::TITLE, &title));
        }
    }
    attributes
}

fn is_title_from_prompt(title: &str, prompt: &str) -> bool {
    const MOST_UNITS: usize = 120;
    let first_line = prompt.lines().next().unwrap_or_default().trim();
    // A cut may have left a space, which the agent then drops.
    let is_cut = title.encode_utf16().count() >= MOST_UNITS - 1;
    title.trim().is_empty() || title == first_line || title == prompt || is_cut && prompt.starts_with(title)
}

/// The session whose messages this one started with, and when they were copied.
pub fn original(manifest: &Object<'_>) -> Option<(ForkOrigin, Time)> {
    let metadata = manifest.get("metadata").object();
    let fork = metadata.get("fork").object();
    // A session that is restored from a checkpoint has its original's metadata too.
    let (id, copied_at) = match metadata.get("restoredFromSessionId").str() {
        Some(id) => (id, manifest.get("started_at")),
        None => (fork.get("forkedFromSessionId").str()?, fork.get("forkedAt")),
    };
    let origin = ForkOrigin { session_id: SessionId::imported(Cline.name(), &id, ""), entry_id: None };
    if id == manifest.tag("session_id") { None } else { Some((origin, copied_at.time()?)) }
}

/// When the session began, in milliseconds. Its id starts with that time, which stays right if the manifest is remade.
pub fn start_millis(manifest: &Object<'_>) -> Option<i64> {
    let in_id: i64 = manifest.tag("session_id").split_once('_')?.0.parse().ok()?;
    Some(in_id.min(manifest.get("started_at").time()?.millis()))
}

/// Whether the extension has made the session out of a task.
pub fn is_of_converted_task(manifest: &Object<'_>) -> bool {
    let metadata = manifest.get("metadata").object();
    ["legacyTask", "migratedFromLegacyTask"].iter().any(|key| metadata.get(key).is_true())
}

/// The manifest for a converted session. Cline demands every member but `metadata`. [`rewritten_for_path`] adds the
/// path of the messages later.
pub fn of_conversion(session: &OutgoingSession<'_>, id: &str) -> Vec<u8> {
    let (launch, agent_settings) = (session.launch, &session.launch.agent_settings);
    let provider = launch
        .provider()
        .or(agent_settings.provider.as_deref())
        .map_or(super::UNNAMED, |name| PROVIDERS.agents_name(name));
    let model = launch.model_name().or(agent_settings.model.as_deref()).unwrap_or(super::UNNAMED);
    let manifest = object! {
        "version": FILE_VERSION,
        "session_id": id,
        "source": "cli",
        "pid": 0,
        "started_at": session.created_at.normalized(),
        "ended_at": session.updated_at.normalized(),
        "status": "completed",
        "interactive": true,
        "provider": provider,
        "model": model,
        "cwd": session.cwd,
        "workspace_root": session.cwd,
        "enable_tools": true,
        "enable_spawn": true,
        "enable_teams": true,
        "metadata": object! {"title": session.title.or(session.display_title)}
    };
    Json::of(&manifest).text().into()
}

/// Rewrites the paths in a manifest for its new `place`. Returns `None` if they are right already. With a wrong path,
/// Cline would open the session empty, and then write to that path.
pub fn rewritten_for_path(manifest: &Input, place: &Path, cwd: Option<&str>) -> Result<Option<Vec<u8>>> {
    let mut text = String::new();
    lines::utf8_from(manifest, 0)?.read_to_string(&mut text).map_err(|error| manifest.unreadable(error))?;
    let Ok(fields) = Object::parse(text.trim()) else { return Ok(None) };
    let name = place.file_name().unwrap_or_default().to_string_lossy();
    let id = name.strip_suffix(MANIFEST_ENDING).unwrap_or_default();
    let beside = |ending: &str| place.with_file_name(format!("{id}{ending}")).to_string_lossy().into_owned();

    let mut changes = vec![(MESSAGES_PATH, beside(MESSAGES_ENDING))];
    if fields.has(COMPACTION_PATH) {
        changes.push((COMPACTION_PATH, beside(COMPACTION_ENDING)));
    }
    if let Some(cwd) = cwd.filter(|cwd| project::key(cwd) != project::key(&fields.tag("cwd"))) {
        changes.extend([("cwd", cwd.to_owned()), ("workspace_root", cwd.to_owned())]);
    }
    if changes.iter().all(|(key, value)| fields.tag(key) == *value) {
        return Ok(None);
    }
    // All else keeps its spelling, and the layout is the agent's.
    let mut members: Vec<_> = fields.iter().map(|(key, value)| (key, value.text().to_owned())).collect();
    if fields.member(MESSAGES_PATH).is_none() {
        members.push((MESSAGES_PATH, String::new()));
    }
    let line = |(key, old): &(&str, String)| {
        let new = changes.iter().find(|(changed, _)| changed == key).map(|(_, value)| Json::of(value));
        format!("  {}: {}", Json::of(key), new.as_ref().map_or(old.as_str(), Json::text))
    };
    Ok(Some(format!("{{\n{}\n}}\n", Vec::from_iter(members.iter().map(line)).join(",\n")).into_bytes()))
}

/// Whether the manifest beside the file `main` names that very file. After a home has been copied, it names the old
/// one.
pub fn points_to_messages_file(main: &Path) -> bool {
    let name = main.file_name().unwrap_or_default().to_string_lossy().replace(MESSAGES_ENDING, MANIFEST_ENDING);
    let manifest = main.parent().and_then(|folder| editor::document_in(folder, &name));
    let named = manifest.and_then(|manifest| manifest.node().object().get(MESSAGES_PATH).string());
    named.is_some_and(|named| Path::new(&named).canonicalize().ok() == main.canonicalize().ok())
}

pub fn differ_only_in_paths(old: &Object<'_>, new: &Object<'_>) -> bool {
    old.iter().all(|(key, value)| PATH_KEYS.contains(&key) || value.same_value(new.get(key)))
}
