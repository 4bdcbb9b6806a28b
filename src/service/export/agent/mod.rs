//! Exports a session into an agent's home folder: its own files if they can say it all, or else a conversion.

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
    /// That of the model which will be used.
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
    /// The agent is about to start. A file of its own is replaced only by one that starts with it.
    Resume {
        copies: &'a [FoundCopy],
    },
    /// An SDK is to see the window and nothing else, so it is always converted, and gets no note.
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

/// What one way of giving the session to the agent comes to.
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
pub struct Ready(StagedFiles, Option<Link>);

impl Ready {
    /// The files come last, so that a failure to place them undoes the whole transaction.
    pub fn commit(self, writer: &Writer<'_>) -> Result<()> {
        self.1.iter().try_for_each(|link| writer.save_link(link))?;
        self.0.commit()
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

/// `session` describes the first of `tree`, with the config that it is to be resumed with. With a `report`,
/// credentials are masked.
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
        super::redact::mark_title(&mut session);
    }
    let export = Export { reader, tree, session, target: &target, task };
    let recipient = export.recipient();
    let (window, unreadable) = readable_window(reader, export.log(), None, recipient.provider.as_deref())?;
    let window = Fitted::measure(reader, export.log(), window, recipient)?;

    let given_back = if report.is_some() { None } else { export.reuse_native_files(&window)? };
    let mut draft = match given_back {
        Some(draft) => draft,
        None => export.convert(window, unreadable.is_some(), report)?,
    };
    if let Some(path) = export.endangered(&draft) {
        return Err(in_the_way(&path, target.purpose));
    }
    let Target { program, choice, cwd, purpose, .. } = target;
    // An agent's own files stay as they are, whatever they name.
    if let Some(why) =
        choice.objection.as_ref().filter(|_| draft.link.is_some() || !matches!(purpose, Purpose::Export { .. }))
    {
        draft.losses.add_notable(why);
    }
    Ok(Prepared { program, choice, cwd, draft })
}

/// A copy of the session is in the way if it has turns that were not imported, which a dry run never does.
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
fn folder(given: Option<String>, own: Option<&str>) -> Result<Option<String>> {
    given.as_deref().map(require_absolute).transpose()?;
    let is_other = |given: &&str| own.is_none_or(|own| project::key(own) != project::key(given));
    Ok(given.as_deref().filter(is_other).or(own).map(|folder| project::trimmed(folder).to_owned()))
}

fn require_absolute(folder: &str) -> Result<()> {
    match project::is_absolute(folder) {
        true => Ok(()),
        false => {
            Err(Error::invalid_param("cwd", format!("an agent needs an absolute folder, and {folder:?} is not one")))
        }
    }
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

    /// The first file of the agent's that a resume would take something from. An inbox holds only our own exports.
    fn endangered(&self, draft: &Draft) -> Option<PathBuf> {
        let layout = self.target.program.layout();
        let is_guarded = matches!(self.target.purpose, Purpose::Resume { .. }) && layout.inbox.is_none();
        is_guarded.then(|| draft.files.endangered(self.target.program)).flatten()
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
        let in_place = present.iter().filter(|_| program.layout().inbox.is_none()).map(|main| Path::new(&main.path));
        let session = Resume {
            native_id: Operand::new(native_id).ok_or_else(|| Error::export("the session's id would read as a flag"))?,
            files: &Vec::from_iter(written.iter().map(PathBuf::as_path).chain(in_place)),
            main: &present.clone().map_or_else(|| files.main(), Ok)?,
            choice,
            moved_to: cwd.as_deref().filter(|_| *was_moved),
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
            Ok(Ready(staging.join().unwrap_or_else(|panic| resume_unwind(panic))?, link?))
        })
    }

    /// The agent's id for the session and the link to it, for a caller that puts no file in place.
    pub fn into_link(self, reader: &Reader<'_>) -> Result<(String, Option<Link>)> {
        Ok((self.draft.native_id, self.draft.link.map(|link| link.read_back(reader)).transpose()?))
    }
}
