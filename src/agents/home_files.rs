//! Writes a session's files into an agent's home folder: all of them, or none.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use super::Program;
use super::home::AgentHome;
use super::kit::{FileOrFolder, Input, MainFile, walk};
use crate::formats::output::{PendingFile, refuse_existing, unwritable, write_failed};
use crate::formats::scratch::Scratch;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::source::SafePath;
use crate::os::paths;

/// The files of one session, on their way into an agent's home folder. They get there in three steps:
///
/// 1. `add_main` and `add` write each file into a *draft*, a temporary folder that is laid out like the home.
/// 2. [`Self::stage`] copies each to a temporary name beside its target.
/// 3. [`StagedFiles::commit`] renames them.
pub struct HomeFiles {
    home: AgentHome,
    _scratch: Scratch,
    draft: PathBuf,
    /// The main file first.
    paths: Vec<SafePath>,
    overwrite: bool,
}

impl HomeFiles {
    pub fn new(home: AgentHome, overwrite: bool) -> Result<Self> {
        let failed = |error: io::Error| unwritable(home.root(), error);
        let scratch = Scratch::inside(&std::env::temp_dir()).map_err(failed)?;
        let draft = scratch.path().join("home");
        std::fs::create_dir(&draft).map_err(failed)?;
        Ok(Self { home, _scratch: scratch, draft, paths: Vec::new(), overwrite })
    }

    /// Opens the draft of the main file.
    pub fn open_main(&self) -> Result<File> {
        let main = self.paths.first().map_or(self.draft.clone(), |path| self.draft.join(path.as_str()));
        File::open(&main).map_err(|error| unwritable(&main, error))
    }

    /// Opens the draft of each file.
    pub fn open_all(&self) -> impl Iterator<Item = Result<File>> {
        let drafts = self.paths.iter().map(|path| self.draft.join(path.as_str()));
        drafts.map(|draft| File::open(&draft).map_err(|error| unwritable(&draft, error)))
    }

    /// The draft of the main file.
    pub fn main(&self) -> Result<Input> {
        let main = self.paths.first().and_then(|main| input_at(&self.draft.join(main.as_str())));
        main.ok_or_else(|| Error::export("no file has been written"))
    }

    /// The first of the agent's existing files that would lose content if it were overwritten.
    pub fn endangered(&self, program: &dyn Program) -> Option<PathBuf> {
        let shared_files = program.layout().shared_files;
        let unshared_paths = self.paths.iter().filter(|path| !shared_files.contains(&path.as_str()));
        for (index, path) in unshared_paths.enumerate() {
            let is_main = index == 0;
            let (draft, target) = (self.draft.join(path.as_str()), self.home.locate(path.as_str()));
            let is_safe = target.symlink_metadata().is_err()
|| file_starts_with(&draft, &target)
// A side file that is there already, perhaps with more in it, is not written at all.
|| (!is_main && file_starts_with(&target, &draft))
|| input_at(&draft).zip(input_at(&target)).is_some_and(|(new, old)| program.contains_all_of(&new, &old));
            if !is_safe {
                return Some(target);
            }
        }
        None
    }

    pub fn add(&mut self, path: &SafePath, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let draft = self.new_draft(path)?;
        let failed = |error: io::Error| unwritable(&draft, error);
        create_parent_folder(&draft).map_err(failed)?;
        let mut file = BufWriter::new(File::create_new(&draft).map_err(failed)?);
        write(&mut file)?;
        self.paths.push(path.clone());
        file.flush().map_err(failed)
    }

    /// Adds the main file. `write` fills it, and returns its path together with a value that is passed on to the
    /// caller.
    pub fn add_main<T>(&mut self, write: impl FnOnce(&mut MainFile) -> Result<(SafePath, T)>) -> Result<T> {
        let unnamed = self.draft.with_file_name("main");
        let mut file = MainFile::new(File::create(&unnamed).map_err(|error| unwritable(&unnamed, error))?);
        let (path, more) = write(&mut file)?;
        file.finish()?;
        move_draft(&unnamed, &self.new_draft(&path)?)?;
        self.paths.insert(0, path);
        Ok(more)
    }

    /// Lets `relocate` choose other paths for the files, by what the home holds.
    pub fn relocate(&mut self, relocate: impl FnOnce(&Path, &mut [SafePath]) -> Result<()>) -> Result<()> {
        let before = self.paths.clone();
        relocate(self.home.root(), &mut self.paths)?;
        for (old, new) in before.iter().zip(&self.paths).filter(|(old, new)| old != new) {
            move_draft(&self.draft.join(old.as_str()), &self.new_draft(new)?)?;
        }
        Ok(())
    }

    /// Lets `program` change the files that name their own place, or the session's folder.
    pub fn rewrite_for_paths(&self, program: &dyn Program, cwd: Option<&str>) -> Result<()> {
        for (path, target) in self.paths.iter().zip(self.targets()) {
            let draft = self.draft.join(path.as_str());
            let place = std::path::absolute(&target).map_err(|error| unwritable(&target, error))?;
            if let Some(file) = input_at(&draft)
                && let Some(content) = program.rewrite_for_path(&file, &place, cwd)?
            {
                std::fs::write(&draft, content).map_err(|error| unwritable(&draft, error))?;
            }
        }
        Ok(())
    }

    /// Where to write the draft of a file. It fails for a name that this system does not allow, such as `NUL` on
    /// Windows.
    fn new_draft(&self, path: &SafePath) -> Result<PathBuf> {
        let draft = self.draft.join(path.as_str());
        if paths::is_taken_literally(&draft) {
            Ok(draft)
        } else {
            Err(Error::export(format!("cannot write {path}: this system allows no file of that name")))
        }
    }

    /// A home folder that holds just these files.
    pub fn draft(&self) -> &Path {
        &self.draft
    }

    /// Where the files go, the main one first.
    pub fn targets(&self) -> Vec<PathBuf> {
        self.paths.iter().map(|path| self.home.locate(path.as_str())).collect()
    }

    /// Copies each file to a temporary name beside its target, so that the commit has little left that can fail. It
    /// fails if a target exists and may not be overwritten.
    ///
    /// The `shared_files` are never overwritten. The commit adds the lines that they lack.
    pub fn stage(&self, shared_files: &[&str]) -> Result<StagedFiles> {
        let mut staged = StagedFiles { pending: Vec::new(), shared: Vec::new(), overwrite: self.overwrite };
        for (path, target) in self.paths.iter().zip(self.targets()) {
            let draft = self.draft.join(path.as_str());
            let failed = |error| unwritable(&draft, error);
            let open = || File::open(&draft).map_err(failed);
            if shared_files.contains(&path.as_str()) {
                staged.shared.push((std::fs::read(&draft).map_err(failed)?, target));
            } else {
                // A side file that sessions share, such as an ancestor's transcript, may be there and have grown since.
                let is_main = path == &self.paths[0];
                if !is_main && file_starts_with(&target, &draft) {
                    continue;
                }
                if !self.overwrite {
                    refuse_existing(&target)?;
                }
                let copy = |out: &mut dyn Write| io::copy(&mut open()?, out).map(drop).map_err(write_failed);
                staged.pending.push(PendingFile::write_among(&staged.pending, &target, copy)?);
            }
        }
        Ok(staged)
    }
}

/// Files that are on disk, and only have to be given their names.
pub struct StagedFiles {
    pending: Vec<PendingFile>,
    /// The lines for each shared file.
    shared: Vec<(Vec<u8>, PathBuf)>,
    overwrite: bool,
}

impl StagedFiles {
    pub fn commit(self) -> Result<()> {
        for (lines, target) in self.shared {
            add_missing_lines(&lines, &target).map_err(|error| unwritable(&target, error))?;
        }
        // The agent finds a session by its main file, so that comes last.
        self.pending.into_iter().rev().try_for_each(|file| file.commit(self.overwrite).map(drop))
    }
}

/// The bytes of the regular file at `path`. `None` for a link or anything else.
fn input_at(path: &Path) -> Option<Input> {
    match walk::open(path) {
        Ok(FileOrFolder::File(file)) if !path.is_symlink() => Some(file.input()),
        _ => None,
    }
}

fn move_draft(from: &Path, to: &Path) -> Result<()> {
    create_parent_folder(to).and_then(|()| std::fs::rename(from, to)).map_err(|error| unwritable(to, error))
}

fn create_parent_folder(file: &Path) -> io::Result<()> {
    match file.parent() {
        Some(folder) => std::fs::create_dir_all(folder),
        None => Ok(()),
    }
}

/// Appends in place, as the agent does, so that a line which it adds meanwhile is not lost.
fn add_missing_lines(wanted: &[u8], target: &Path) -> io::Result<()> {
    create_parent_folder(target)?;
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.read(true).append(true).create(true).open(target)?;
    let mut present = Vec::new();
    file.read_to_end(&mut present)?;
    let known: HashSet<_> = present.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).collect();
    let lines = wanted.split_inclusive(|&byte| byte == b'\n');
    let mut missing: Vec<u8> = lines.filter(|line| !known.contains(line.trim_ascii())).flatten().copied().collect();
    if !missing.is_empty() && present.last().is_some_and(|&last| last != b'\n') {
        missing.insert(0, b'\n');
    }
    file.write_all(&missing).and_then(|()| file.sync_all())
}

/// Whether `whole` is a regular file that starts with all the bytes of the file `start`.
fn file_starts_with(whole: &Path, start: &Path) -> bool {
    let compare = || -> io::Result<bool> {
        let start = File::open(start)?;
        let length = start.metadata()?.len();
        Ok(whole.symlink_metadata()?.is_file()
            && Hash::of_reader(File::open(whole)?.take(length))? == Hash::of_reader(&start)?)
    };
    compare().unwrap_or(false)
}
