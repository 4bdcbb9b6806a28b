//! Puts what an agent's [`Integration`] describes into its files, and takes it out again.
//!
//! [`plan`] decides what to change, and [`FileChange::apply`] does it. `text` works out a file's new text, and uses
//! `entries` for a settings file in `json` or `toml`. `disk` writes the file, and `receipts` remembers how to undo
//! that.

mod disk;
mod document;
mod entries;
mod hook_command;
mod json;
mod receipts;
mod shell;
mod text;
mod toml;

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;

use super::integration::{ConfigFile, InstalledHook, Invocation, Purpose, SERVER_NAME};
use super::{AgentHome, Integration};
use document::Document;
use receipts::Receipt;
pub use receipts::Receipts;
pub use shell::Shell;
use text::Edited;

#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Install(&'a Invocation),
    Undo,
}

/// What becomes of one file.
#[derive(Serialize)]
pub struct FileChange {
    pub path: String,
    pub action: Action,
    /// What Threadkeep has in it.
    pub purposes: Vec<Purpose>,
    /// Why it is left alone, or what else the user should know.
    pub notes: Vec<String>,
    #[serde(skip)]
    write: Option<Write>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Create,
    Edit,
    Delete,
    /// It is as it should be.
    None,
    /// It should change, but cannot safely.
    LeaveAlone,
}

struct Write {
    path: PathBuf,
    /// None to delete the file.
    text: Option<String>,
    /// None once nothing of ours is in the file.
    receipt: Option<Receipt>,
}

/// Reads the agent's files, and changes none. An undo leaves out the files that have nothing of ours.
pub fn plan(agent: &dyn Integration, home: &AgentHome, goal: Goal<'_>, receipts: &Receipts) -> Vec<FileChange> {
    let mut files = agent.config_files(home);
    if matches!(goal, Goal::Undo) {
        files.extend(files_elsewhere(agent, home, receipts));
    }
    let mut changes = Vec::new();
    for file in &files {
        let receipt = receipts.files.get(&file.path);
        let planned = match goal {
            Goal::Install(invocation) if (file.is_needed)(home) => {
                plan_adding(file, agent.name(), invocation, receipt).map(Some)
            }
            Goal::Install(_) if receipt.is_none() => Ok(None),
            _ => plan_removing(file, agent.name(), receipt),
        };
        match planned {
            Ok(change) => changes.extend(change),
            Err(why) => changes
                .push(FileChange { notes: vec![format!("{why:#}")], ..FileChange::new(file, Action::LeaveAlone) }),
        }
    }
    changes
}

/// The files that setup changed while the agent's variables named other folders than they do now.
fn files_elsewhere(agent: &dyn Integration, home: &AgentHome, receipts: &Receipts) -> Vec<ConfigFile> {
    let paths = receipts.files.iter().filter(|(_, receipt)| receipt.agent == agent.name()).map(|(path, _)| path);
    let elsewhere = |path: &PathBuf| {
        let usual = agent.config_files(home).into_iter().find(|usual| usual.path.file_name() == path.file_name())?;
        (usual.path != *path).then(|| ConfigFile { path: path.clone(), ..usual })
    };
    paths.filter_map(elsewhere).collect()
}

fn plan_adding(
    file: &ConfigFile,
    agent: &str,
    invocation: &Invocation,
    receipt: Option<&Receipt>,
) -> Result<FileChange> {
    let old = disk::read(&file.path)?;
    let edited = edited(old.as_deref().unwrap_or_default(), receipt);
    let (new, notes) = file.content.added_to(old.as_deref(), agent, invocation, edited)?;
    if Some(&new) == old.as_ref() {
        return Ok(FileChange { notes, ..FileChange::new(file, Action::None) });
    }
    disk::check_writable(&file.path)?;
    let action = if old.is_some() { Action::Edit } else { Action::Create };
    // On a second setup, an undo must still restore the file as it was before the first.
    let original = match old {
        Some(old) if receipt.is_some() => without_our_content(file, agent, &old, receipt)?,
        old => old,
    };
    let present_before_setup = file.content.present_before_setup(original.as_deref().unwrap_or_default());
    let receipt = Some(Receipt::new(agent, &new, original.as_deref(), present_before_setup));
    let write = Some(Write { path: file.path.clone(), text: Some(new), receipt });
    Ok(FileChange { notes, write, ..FileChange::new(file, action) })
}

fn plan_removing(file: &ConfigFile, agent: &str, receipt: Option<&Receipt>) -> Result<Option<FileChange>> {
    let may_have_ours = |old: &Result<Option<String>>| matches!(old, Ok(Some(text)) if text.contains(SERVER_NAME));
    let old = disk::read(&file.path);
    if receipt.is_none() && !may_have_ours(&old) {
        return Ok(None);
    }
    let old = old?;
    let new = match &old {
        Some(old) => without_our_content(file, agent, old, receipt)?,
        None => None,
    };
    let action = match &new {
        _ if new == old && receipt.is_none() => return Ok(None),
        _ if new == old => Action::None,
        Some(_) => disk::check_writable(&file.path).map(|()| Action::Edit)?,
        None => Action::Delete,
    };
    let write = Some(Write { path: file.path.clone(), text: new, receipt: None });
    Ok(Some(FileChange { write, ..FileChange::new(file, action) }))
}

/// The file's text after an undo. `None` means that the file should be deleted.
fn without_our_content(
    file: &ConfigFile,
    agent: &str,
    text: &str,
    receipt: Option<&Receipt>,
) -> Result<Option<String>> {
    if let Some(original) = receipt.and_then(|receipt| receipt.original(text)) {
        return Ok(Some(original));
    }
    let present_before_setup = receipt.map(|receipt| receipt.present_before_setup.clone()).unwrap_or_default();
    let rest = file.content.removed_from(text, agent, &present_before_setup, edited(text, receipt))?;
    let was_made = receipt.is_some_and(Receipt::has_made_file);
    Ok(rest.filter(|rest| !(was_made && file.content.is_blank(rest))))
}

fn edited(text: &str, receipt: Option<&Receipt>) -> Edited {
    if receipt.is_some_and(|receipt| !receipt.matches_written_text(text)) {
        Edited::Yes
    } else {
        Edited::NotAsFarAsKnown
    }
}

impl FileChange {
    fn new(file: &ConfigFile, action: Action) -> Self {
        let path = file.path.to_string_lossy().into_owned();
        Self { path, action, purposes: file.content.purposes(), notes: Vec::new(), write: None }
    }

    /// Makes the change. A file that cannot be written is left alone; only a failure to keep the receipts is an error.
    pub fn apply(&mut self, receipts: &mut Receipts) -> Result<()> {
        let Some(Write { path, text, receipt }) = self.write.take() else { return Ok(()) };
        let is_first_change = !receipts.files.contains_key(&path);
        if let Some(receipt) = &receipt {
            // The receipt is saved first, so that a setup which is killed can be undone. An earlier receipt will do for
            // that.
            receipts.files.entry(path.clone()).or_insert_with(|| receipt.clone());
            receipts.note_missing_folders(&path);
            receipts.save()?;
        }
        let written = match text {
            _ if self.action == Action::None => Ok(()),
            Some(text) => disk::write(&path, &text),
            None => std::fs::remove_file(&path).context("it cannot be deleted"),
        };
        match (written, receipt) {
            (Ok(()), Some(receipt)) => drop(receipts.files.insert(path, receipt)),
            (Ok(()), None) => drop(receipts.files.remove(&path)),
            (Err(why), _) => {
                if is_first_change {
                    receipts.files.remove(&path);
                }
                (self.action, self.notes) = (Action::LeaveAlone, vec![format!("{why:#}")]);
            }
        }
        receipts.save()
    }
}

/// Our hook in the agent's files. It fails if the file that would have it cannot be understood.
pub fn installed_hook(agent: &dyn Integration, home: &AgentHome) -> Result<Option<InstalledHook>> {
    let has_hook = |file: &ConfigFile| file.content.purposes().contains(&Purpose::Hook);
    let Some(ConfigFile { path, content, .. }) = agent.config_files(home).into_iter().find(has_hook) else {
        return Ok(None);
    };
    let found = disk::read(&path).and_then(|text| content.hook_in(&text.unwrap_or_default(), agent.name()));
    let found = found.with_context(|| path.display().to_string())?;
    Ok(found.map(|(invocation, listed)| InstalledHook { path, invocation, listed }))
}

impl AgentHome {
    /// One value of a settings file in JSON, which may have comments.
    pub(super) fn json_setting(&self, below_home: &str, pointer: &str) -> Option<Value> {
        json::JsonDocument::parse(self.settings_text(below_home).trim_start_matches('\u{feff}')).ok()?.get(pointer)
    }
}
