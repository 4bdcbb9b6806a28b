//! Writes a session into an agent's home folder, so that the agent can resume it.
//!
//! If the session came from this agent, `native_files` gives it its own files back, with any later turns added.
//! Otherwise `conversion` writes the window in the agent's format. Either way the files are first written beside their
//! places. `read_back` then checks them, and [`Ready::commit`] moves them into place.

mod additions;
mod conversion;
mod native_files;
mod note_for_model;
mod read_back;
mod render;

use std::fs::File;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};

use self::read_back::PendingLink;
use super::{ExportResult, ResumeCommand};
use crate::agents::kit::{Input, LaunchConfig, Operand, Resume, Tree};
use crate::agents::{AgentHome, HomeFiles, Program, StagedFiles};
use crate::formats::losses::Losses;
use crate::model::error::{Error, Result};
use crate::model::fit::Size;
use crate::model::link::Link;
use crate::model::project;
use crate::model::redact::Findings;
use crate::model::session::Session;
use crate::service::conversation::window::{Fitted, readable_window};
use crate::service::import::copy::CopyState;
use crate::service::task::Task;
use crate::store::{Log, Reader, StoredSession, Writer};

/// How much of a model's context a conversation may take. Gemini CLI compacts at half, and each agent adds its own
/// instructions. An agent's own session has had that room already.
const CARRIED_PERCENT: u64 = 45;
const SAME_AGENT_PERCENT: u64 = 80;

/// Where a session is to go.
pub struct Target<'a> {
    pub program: &'static dyn Program,
    pub choice: LaunchConfig,
    pub home: AgentHome,
    /// The folder to resume in, if not the session's own.
    pub cwd: Option<String>,
    pub purpose: Purpose<'a>,
    /// As the caller gave it.
    pub max_tokens: Option<u64>,
    /// How many tokens a request to the chosen model can have.
    pub context: u64,
}

impl Target<'_> {
    fn share_of_context(&self, percent: u64) -> u64 {
        self.context.saturating_mul(percent) / 100
    }
}

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Export {
        overwrite: bool,
    },
    /// The agent is about to start. One of its files may be replaced only by a file that starts with the same bytes.
    Resume {
        copies: &'a [FoundCopy],
    },
    /// For `source/window`: an SDK is to see the window and nothing else, so it is always converted, and gets no note.
    Lines,
}

/// A copy of the session that the agent has on this machine.
pub struct FoundCopy {
    pub tree: Tree,
    /// None if it has gone another way than the session, or holds something that was erased.
    pub state: Option<CopyState>,
}

/// Files that are ready to be put in place.
pub struct Prepared {
    program: &'static dyn Program,
    choice: LaunchConfig,
    cwd: Option<String>,
    draft: Draft,
}

/// The files and the facts that a conversion, or a reuse of the agent's native files, has produced.
struct Draft {
    files: HomeFiles,
    /// Present if the agent has the session as it is, and `files` is empty.
    present: Option<Input>,
    losses: Losses,
    size: Size,
    /// Whether the agent first had the session in another folder.
    was_moved: bool,
    native_id: String,
    /// Present unless the agent gets its own files back as they were.
    link: Option<PendingLink>,
}

/// An export that only has to be committed.
pub struct Ready {
    files: StagedFiles,
    link: Option<Link>,
}

impl Ready {
    /// The files come last, so that a failure to place them undoes the whole transaction.
    pub fn commit(self, writer: &Writer<'_>) -> Result<()> {
        if let Some(link) = &self.link {
            writer.save_link(link)?;
        }
        self.files.commit()
    }
}

struct Export<'a> {
    reader: &'a Reader<'a>,
    tree: &'a [StoredSession],
    session: Session,
    /// Its `cwd` is the folder that the session is resumed in.
    target: &'a Target<'a>,
    task: &'a Task,
}

/// Writes the export's files to a scratch place.
///
/// `session` describes the first of `tree`, with the config that it is to be resumed with. With a `report`, credentials
/// are masked.
pub fn prepare(
    reader: &Reader<'_>,
    tree: &[StoredSession],
    mut session: Session,
    mut target: Target<'_>,
    report: Option<&mut Findings>,
    task: &Task,
) -> Result<Prepared> {
    target.cwd = folder(target.cwd, session.cwd.as_deref())?;
    if report.is_some() {
        crate::service::redact::mark_title(&mut session);
    }
    let export = Export { reader, tree, session, target: &target, task };
    let recipient = export.recipient();
    let (window, unreadable) = readable_window(reader, export.log(), None, recipient.provider.as_deref())?;
    let window = Fitted::measure(reader, export.log(), window, recipient)?;

    let reused = if report.is_some() { None } else { export.reuse_native_files(&window)? };
    let mut draft = match reused {
        Some(draft) => draft,
        None => export.convert(window, unreadable.is_some(), report)?,
    };
    if let Some(path) = export.endangered(&draft) {
        return Err(in_the_way(&path, target.purpose));
    }
    let Target { program, choice, cwd, purpose, .. } = target;
    // An export of an agent's unchanged files does not use the chosen config, so it has nothing to warn of.
    let uses_config = draft.link.is_some() || !matches!(purpose, Purpose::Export { .. });
    if uses_config && let Some(why) = &choice.objection {
        draft.losses.add_notable(why);
    }
    Ok(Prepared { program, choice, cwd, draft })
}

/// The error for a file that a resume must not overwrite. It may be a copy of this session with turns that were not
/// imported, since a dry run imports nothing.
fn in_the_way(path: &Path, purpose: Purpose<'_>) -> Error {
    let is_at_path = |copy: &FoundCopy| Path::new(copy.tree.root.path()) == path;
    match purpose {
        Purpose::Resume { copies } if copies.iter().any(is_at_path) => {
            Error::conflict(format!("{} has changed since it was imported; import it again", path.display()))
        }
        _ => Error::export(format!("{} is in the way; move it elsewhere", path.display())),
    }
}

/// The folder to resume in. Agents derive paths from its spelling, so the session's own spelling is preferred.
fn folder(given: Option<String>, session_folder: Option<&str>) -> Result<Option<String>> {
    given.as_deref().map(require_absolute).transpose()?;
    let is_other =
        |given: &&str| session_folder.is_none_or(|session_folder| project::key(session_folder) != project::key(given));
    Ok(given.as_deref().filter(is_other).or(session_folder).map(|folder| project::trimmed(folder).to_owned()))
}

fn require_absolute(folder: &str) -> Result<()> {
    if !project::is_absolute(folder) {
        return Err(Error::invalid_param(
            "cwd",
            format!("an agent needs an absolute folder, and {folder:?} is not one"),
        ));
    }
    Ok(())
}

impl Export<'_> {
    fn log(&self) -> &Log {
        &self.tree[0].log
    }

    fn new_files(&self) -> Result<HomeFiles> {
        HomeFiles::new(self.target.home.clone(), !matches!(self.target.purpose, Purpose::Export { overwrite: false }))
    }

    /// Puts the files where the agent will look for them in this home.
    fn relocate(&self, files: &mut HomeFiles) -> Result<()> {
        let Target { program, cwd, .. } = self.target;
        if let Some(cwd) = cwd {
            files.relocate(|home, paths| program.relocate(home, cwd, paths))?;
        }
        files.rewrite_for_paths(*program, cwd.as_deref())
    }

    /// The first of the agent's files that would lose something if a resume wrote `draft`. An inbox is safe, since it
    /// holds only our own exports.
    fn endangered(&self, draft: &Draft) -> Option<PathBuf> {
        let layout = self.target.program.layout();
        let is_guarded = matches!(self.target.purpose, Purpose::Resume { .. }) && layout.inbox.is_none();
        if is_guarded { draft.files.endangered(self.target.program) } else { None }
    }
}

impl Prepared {
    pub fn open_main_file(&self) -> Result<File> {
        self.draft.files.open_main()
    }

    pub fn open_files(&self) -> impl Iterator<Item = Result<File>> {
        self.draft.files.open_all()
    }

    pub fn describe(&self) -> Result<ExportResult> {
        let Self { program, choice, cwd, draft: Draft { files, present, losses, size, native_id, was_moved, .. } } =
            self;
        let written = files.targets();
        let in_place = match present {
            Some(main) if program.layout().inbox.is_none() => Some(Path::new(&main.path)),
            _ => None,
        };
        let session = Resume {
            native_id: Operand::new(native_id).ok_or_else(|| Error::export("the session's id would read as a flag"))?,
            files: &Vec::from_iter(written.iter().map(PathBuf::as_path).chain(in_place)),
            main: &present.clone().map_or_else(|| files.main(), Ok)?,
            launch: choice,
            moved_to: if *was_moved { cwd.as_deref() } else { None },
        };
        Ok(ExportResult {
            files: written.iter().map(|path| path.to_string_lossy().into_owned()).collect(),
            losses: losses.clone().into_list(),
            notable_losses: Some(losses.notable()),
            size: Some(*size),
            native_id: Some(native_id.clone()),
            resume: Some(ResumeCommand::of(*program, &session, cwd.clone())),
            ..ExportResult::default()
        })
    }

    /// Writes the files beside their places, and reads them back while the disk is busy with that.
    pub fn stage(self, reader: &Reader<'_>) -> Result<Ready> {
        let Draft { files, link, .. } = self.draft;
        let shared_files = self.program.layout().shared_files;
        std::thread::scope(|threads| {
            let staging = threads.spawn(|| files.stage(shared_files));
            let link = link.map(|link| link.read_back(reader)).transpose();
            let files = staging.join().unwrap_or_else(|panic| resume_unwind(panic))?;
            Ok(Ready { files, link: link? })
        })
    }

    /// The agent's id for the session and the link to it, for a caller that puts no file in place.
    pub fn into_link(self, reader: &Reader<'_>) -> Result<(String, Option<Link>)> {
        Ok((self.draft.native_id, self.draft.link.map(|link| link.read_back(reader)).transpose()?))
    }
}
