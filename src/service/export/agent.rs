//! Exports a session into an agent's home folder: its own files if it has them, or else a conversion.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::{ExportResult, ResumeCommand, read_back, redact};
use crate::agents::kit::{Amendment, Operand, Outgoing, Resume};
use crate::agents::{HomeFiles, Program, StagedFiles};
use crate::formats::input::Input;
use crate::formats::losses::Losses;
use crate::formats::output::write_failed;
use crate::model::attribute::{Attribute, key};
use crate::model::config::Config;
use crate::model::entry::{Entry, Item};
use crate::model::error::{Error, Result};
use crate::model::id::derived_uuid;
use crate::model::link::Link;
use crate::model::project;
use crate::model::record::{Op, Visibility};
use crate::model::redact::{Redaction, Redactor};
use crate::model::replay::{Providers, RepairKind, Replay};
use crate::model::session::Session;
use crate::model::source::{Coverage, SafePath, SourceInfo};
use crate::service::agents::resume::own_agent;
use crate::service::conversation::window::whole_window;
use crate::service::task::Task;
use crate::store::{Log, Reader, StoredSession, Writer};

/// Files that are ready to be put in place.
pub struct Prepared {
    files: HomeFiles,
    losses: Losses,
    program: &'static dyn Program,
    pub native_id: String,
    config: Config,
    is_native: bool,
    cwd: Option<String>,
    /// Present unless the agent gets its own files back as they were.
    pub link: Option<Link>,
}

/// Where a session is to go.
pub struct Target {
    pub program: &'static dyn Program,
    pub files: HomeFiles,
    /// The folder to resume in, if not the session's own.
    pub cwd: Option<String>,
    /// The agent has gone on in the session's own files, so a conversion has to go beside them.
    pub spares_original: bool,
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
    program: &'static dyn Program,
    is_native: bool,
    cwd: Option<String>,
    /// Present if credentials are to be masked.
    report: Option<&'a mut Vec<Redaction>>,
    task: &'a Task,
    files: HomeFiles,
    losses: Losses,
}

/// A kept main file, and what the session has gained since.
struct Original {
    main: SourceInfo,
    native_id: String,
    /// The entries that were appended.
    appended: Vec<Entry>,
    is_reconfigured: bool,
}

/// `session` describes the first of `tree`, with the config that it is to be resumed with.
pub fn prepare(
    reader: &Reader<'_>,
    tree: &[StoredSession],
    session: Session,
    target: Target,
    report: Option<&mut Vec<Redaction>>,
    task: &Task,
) -> Result<Prepared> {
    let Target { program, files, cwd, spares_original } = target;
    let cwd = folder(cwd, session.cwd.as_deref())?;
    let is_native = own_agent(reader, &tree[0].id)?.is_some_and(|own| own.name() == program.name());
    let mut export =
        Export { reader, tree, session, program, is_native, cwd, report, task, files, losses: Losses::default() };
    let original = if spares_original { None } else { export.original()? };
    let (native_id, is_changed) = match original {
        Some(original) => (original.native_id.clone(), export.give_back(original)?),
        // What an agent adds to a redacted copy must not continue the original.
        None => (export.convert()?, export.report.is_none()),
    };
    let Export { session, mut files, losses, cwd, .. } = export;
    if let Some(cwd) = &cwd {
        files.relocate(|home, paths| program.relocate(home, cwd, paths))?;
    }
    let read_back = || read_back::link(reader, &tree[0], session.config.as_ref(), &files, (program, &native_id));
    let link = is_changed.then(read_back).transpose()?;
    Ok(Prepared { files, losses, program, native_id, config: session.config.unwrap_or_default(), is_native, cwd, link })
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

impl Prepared {
    /// The first file that would lose something by being overwritten.
    pub fn endangered(&self) -> Option<PathBuf> {
        self.files.endangered(self.program.layout().shared_files)
    }

    pub fn open_main_file(&self) -> Result<File> {
        self.files.open_main()
    }

    pub fn describe(&self) -> Result<ExportResult> {
        let Self { files, losses, program, native_id, config, is_native, cwd, .. } = self;
        let files = files.targets();
        let paths: Vec<&Path> = files.iter().map(PathBuf::as_path).collect();
        let operand = Operand::new(native_id).ok_or_else(|| Error::export("the session's id would read as a flag"))?;
        let session =
            Resume { native_id: operand, files: &paths, main: &self.files.main()?, config, is_native: *is_native };
        Ok(ExportResult {
            files: files.iter().map(|path| path.to_string_lossy().into_owned()).collect(),
            losses: losses.clone().into_list(),
            native_id: Some(native_id.clone()),
            resume: Some(ResumeCommand::of(*program, &session, cwd.clone())),
            ..ExportResult::default()
        })
    }

    pub fn stage(self) -> Result<Ready> {
        Ok(Ready(self.files.stage(self.program.layout().shared_files)?, self.link))
    }
}

impl Export<'_> {
    fn log(&self) -> &Log {
        &self.tree[0].log
    }

    /// The agent's own file, if it can say all that the session does with no more than turns added to it.
    fn original(&self) -> Result<Option<Original>> {
        let Some(origin) = self.session.origin.as_ref().filter(|_| self.is_native && self.report.is_none()) else {
            return Ok(None);
        };
        if Operand::new(&origin.native_id).is_none() {
            return Ok(None);
        }
        // The agent may have moved the session itself. A value that a reader gave has no time.
        let attributes = self.reader.attributes(&self.session.session_id)?;
        let own_cwd = attributes.into_iter().rfind(|each| each.key == key::CWD && each.at.is_none());
        let wanted = self.cwd.as_deref().map(project::key);
        let is_moved = own_cwd.is_some_and(|own| own.value.node().str().as_deref().map(project::key) != wanted);
        let main = self.own_sources(self.log())?.into_iter().find_map(|source| Some((source.covers?, source)));
        let Some((covers, main)) = main.filter(|_| !is_moved) else { return Ok(None) };
        let is_reconfigured = covers.config != self.session.config.as_ref().map(Config::hash);
        let native_id = origin.native_id.clone();
        Ok(self.appended_since(covers)?.map(|appended| Original { main, native_id, appended, is_reconfigured }))
    }

    /// The entries after those that the sources yield, or `None` if anything else has happened to the conversation.
    fn appended_since(&self, covers: Coverage) -> Result<Option<Vec<Entry>>> {
        let fingerprints = self.reader.fingerprints(self.log())?;
        let mut conversation = (1..).zip(fingerprints).filter(|(_, record)| record.is_conversation);
        let Some((first, _)) = conversation.nth(covers.records as usize) else { return Ok(Some(Vec::new())) };
        let (mut appended, mut is_plain) = (Vec::new(), true);
        self.reader.each_record(self.log(), first..=self.log().state.records, |stored| {
            match &stored.record.header().op {
                Op::Entry { id, .. } => appended.push(id.clone()),
                Op::Revise { id, .. } if appended.contains(id) => {}
                op => is_plain &= !op.is_conversation(),
            }
            Ok(())
        })?;
        // They have to be the end of the active branch, one after the other.
        let start = self.log().state.tip.length.checked_sub(appended.len() as u64);
        let Some(start) = start.filter(|_| is_plain) else { return Ok(None) };
        let entries =
            (start..).zip(&appended).map(|(position, _)| self.reader.entry_at(self.log(), position)?.decode());
        let entries = entries.collect::<Result<Vec<_>>>()?;
        let fits = |(entry, id): (&Entry, _)| entry.id.as_ref() == Some(id) && entry.item.as_handoff().is_none();
        let is_addition = entries.iter().zip(&appended).all(fits) && !self.answers_earlier_call(&entries)?;
        Ok(is_addition.then_some(entries))
    }

    /// Whether `appended` has the result of a call that was made before it. A turn holds a call together with
    /// its result, so that one cannot be added to a file.
    fn answers_earlier_call(&self, appended: &[Entry]) -> Result<bool> {
        let (mut open, mut foreign) = (HashSet::new(), HashSet::new());
        for entry in appended.iter().filter(|entry| !entry.excluded) {
            match &entry.item {
                Item::ToolCall { call_id, .. } => drop(open.insert(call_id)),
                Item::ToolResult { call_id, .. } if !open.contains(call_id) => drop(foreign.insert(call_id)),
                _ => {}
            }
        }
        let is_answered =
            |entry: &Entry| matches!(&entry.item, Item::ToolCall { call_id, .. } if foreign.contains(call_id));
        Ok(!foreign.is_empty() && whole_window(self.reader, self.log())?.iter().any(is_answered))
    }

    /// Writes the kept files of the whole tree. Returns whether the main file had to be amended.
    fn give_back(&mut self, original: Original) -> Result<bool> {
        let mut sources = BTreeMap::<SafePath, (&Log, SourceInfo)>::new();
        for (index, member) in self.tree.iter().enumerate() {
            let own = self.own_sources(&member.log)?;
            let covers = own.iter().find_map(|source| source.covers);
            if index > 0 && covers.is_none_or(|covers| covers.records != member.log.state.conversation_length) {
                self.losses.add("what was added to a subagent here is left out");
            }
            for source in own.into_iter().filter(|source| source.path != original.main.path) {
                // Members may have kept one shared file at different lengths.
                if sources.get(&source.path).is_none_or(|(_, other)| other.size < source.size) {
                    sources.insert(source.path.clone(), (&member.log, source));
                }
            }
        }

        let is_changed = original.is_reconfigured || !original.appended.is_empty();
        let (reader, log, main) = (self.reader, &self.tree[0].log, &original.main);
        let amendment = is_changed.then(|| self.amend(&original)).transpose()?;
        self.files.add(&main.path, |out| match &amendment {
            Some((kept, amendment)) => amendment.write(kept, out),
            None => copy(reader.open_source(log, main), out),
        })?;
        for (path, (log, source)) in sources {
            self.task.check()?;
            self.files.add(&path, |out| copy(reader.open_source(log, &source), out))?;
        }
        if self
            .reader
            .attributes(&self.session.session_id)?
            .iter()
            .any(|each| each.key == key::TITLE && each.at.is_some())
        {
            self.losses.add("the title given here is not in the agent's own files");
        }
        Ok(is_changed)
    }

    fn amend(&mut self, original: &Original) -> Result<(Input, Amendment)> {
        let kept = Input::spool(original.main.path.as_str(), self.reader.open_source(self.log(), &original.main))?;
        let appended = original.appended.iter().filter(|entry| !entry.excluded).cloned();
        let amendment = self.render(appended, |program, outgoing, losses| program.amend(outgoing, &kept, losses))?;
        Ok((kept, amendment))
    }

    /// Writes the window as a new session, and returns its native id.
    fn convert(&mut self) -> Result<String> {
        let Some(cwd) = &self.cwd else {
            return Err(Error::invalid_param("cwd", "the session has no folder, and an agent needs one"));
        };
        require_absolute(cwd)?;
        let mut window = whole_window(self.reader, self.log())?;
        let seen = window.iter().filter(|entry| Visibility::of(&entry.item) != Visibility::Never).count();
        let left_out = self.reader.entry_count(self.log())? - seen as u64;
        self.losses
            .add_many("an entry outside the window (compacted, rewound, excluded, or an event) is left out", left_out);
        self.losses.add_many("a subagent's own conversation is left out", self.tree.len() as u64 - 1);
        self.note_unwritten_fields();
        if let Some(report) = &mut self.report {
            window = redact::window(window, Redactor::new(&self.tree[0].id, report), &mut self.losses)?;
            redact::mark_title(&mut self.session);
        }

        let converted = self.render(window, |program, outgoing, losses| match outgoing.turns {
            [] => Err(Error::export("the session's window is empty, so there is nothing for an agent to resume")),
            _ => program.convert(outgoing, losses),
        })?;
        for (path, bytes) in &converted.files {
            self.files.add(path, |out| out.write_all(bytes).map_err(write_failed))?;
        }
        Ok(converted.native_id)
    }

    fn note_unwritten_fields(&mut self) {
        let (session, config) = (&self.session, self.session.config.clone().unwrap_or_default());
        let fields = [
            ("persona", session.persona.is_some()),
            ("bindings", !session.bindings.as_map().is_empty()),
            ("plans", !session.plans.is_empty()),
            ("tags", !session.tags.is_empty()),
            ("metadata", session.metadata.is_some()),
            ("usage", !session.usage.tokens.is_zero()),
            ("baseUrl", config.base_url.is_some()),
            ("maxSteps", config.max_steps.is_some()),
        ];
        let unwritten: Vec<_> = fields.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| *name).collect();
        self.losses.add_many(format!("these are not written: {}", unwritten.join(", ")), unwritten.len().min(1) as u64);
    }

    /// Repairs `entries` as for a model, and hands them to `write`.
    fn render<T>(
        &mut self,
        entries: impl IntoIterator<Item = Entry>,
        write: impl FnOnce(&dyn Program, &Outgoing<'_>, &mut Losses) -> Result<T>,
    ) -> Result<T> {
        let (session, config) = (&self.session, self.session.config.clone().unwrap_or_default());
        let (target, own) = (self.program.provider(&config), config.provider());
        let replay = Replay::of(entries, Providers { target: target.as_deref(), session: own.as_deref() });
        replay.repairs.iter().for_each(|repair| self.losses.add(describe(repair.kind)));

        let (cwd, format) = (self.cwd.as_deref().unwrap_or_default(), self.program.name());
        let title = session.title.as_deref();
        let identity = [session.session_id.as_str(), format, cwd, title.unwrap_or_default()].map(str::as_bytes);
        let auto_title = self.reader.profile(&session.session_id)?.auto_title;
        // A config that is not in the log yet is not in the head either.
        let unsaved = session
            .config
            .as_ref()
            .filter(|_| self.report.is_none() && session.config != self.log().state.config)
            .map(Config::hash);
        // Nor is the state of a partial entry.
        let partial: Vec<_> = self.reader.partial_states(&session.session_id)?.iter().map(Attribute::hash).collect();
        let state: Vec<&[u8]> =
            [&session.head].into_iter().chain(&unsaved).chain(&partial).map(|hash| &hash.0[..]).collect();
        let outgoing = Outgoing {
            auto_title: auto_title.as_deref(),
            seed: &derived_uuid(&[&identity[..], &state].concat()),
            cwd,
            title,
            display_title: session.display_title.as_deref(),
            config: &config,
            is_native: self.is_native,
            created_at: &session.created_at,
            updated_at: &session.updated_at,
            turns: &replay.turns,
        };
        write(self.program, &outgoing, &mut self.losses)
    }

    /// The kept files that may be written for this agent.
    fn own_sources(&self, log: &Log) -> Result<Vec<SourceInfo>> {
        let mut sources = self.reader.sources(log)?;
        sources.retain(|source| self.program.owns(&source.path) && source.name.is_original());
        Ok(sources)
    }
}

fn copy(mut bytes: impl Read, out: &mut dyn Write) -> Result<()> {
    io::copy(&mut bytes, out).map(drop).map_err(write_failed)
}

fn describe(repair: RepairKind) -> &'static str {
    match repair {
        RepairKind::InterruptedCall => "a call without a result is given one that says it was interrupted",
        RepairKind::StrayResult => "a result without a call is left out",
        RepairKind::MovedResult => "a late result is moved up to its call",
        RepairKind::EmptyBlock => "an empty block is left out",
        RepairKind::DroppedReasoning => "reasoning that the agent's provider did not sign is left out",
        RepairKind::MovedReasoning => "reasoning is moved to the start of its reply",
        RepairKind::AddedPrompt => "a user message is put before the first reply",
        RepairKind::RenamedCall => "a call's id or name is changed to one that APIs accept",
        RepairKind::WrappedInput => "a call's input is wrapped in an object",
        RepairKind::DeniedCall => "a call that was denied is given a result that says so",
        RepairKind::WaitingCall => "a call that waits for approval is given a result that says it has not run",
        RepairKind::DroppedProviderData => "a provider's own blocks, options, citations or cache marks are left out",
        RepairKind::DroppedSystemMessage => "a system message before the window is left out",
        RepairKind::ReplacedMedia => "an image or a file is replaced by a note",
    }
}
