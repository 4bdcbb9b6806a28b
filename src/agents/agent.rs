//! The traits that each agent's module implements. `docs/adding-an-agent.md` walks through an example.
//!
//! To be imported, an agent needs only the five methods of [`Agent`] that have no default. An import calls three of
//! them, in this order:
//!
//! 1. [`Agent::recognise`], to tell which agent wrote a file;
//! 2. [`Agent::gather`], to group that agent's files into sessions;
//! 3. [`Agent::read`], to turn one session's files into entries.
//!
//! To be resumed in, an agent also implements [`Program`]. To be supported by `threadkeep setup`, it implements
//! [`Integration`].

use std::path::Path;
use std::time::Duration;

use rusqlite::Connection;

use super::home::{AgentHome, Layout};
use super::integration::{ConfigFile, EMPTY_REPLY, InstalledHook};
use super::kit::{
    AgentCopy, AgentSettings, Command, ConfigSource, Converted, DiskFile, Findings, Input, LaunchConfig, MovedFile,
    OutgoingSession, Output, Resume, ReturningSession, Tool, Transcript, WriteDocument,
};
use crate::model::config::Config;
use crate::model::content::Content;
use crate::model::entry::Entry;
use crate::model::error::Result;
use crate::model::json::Object;
use crate::model::source::SafePath;

/// A program whose sessions Threadkeep can read.
pub trait Agent: Sync {
    /// The agent's name in the protocol and on the command line, such as `claude-code`. Session ids are derived from
    /// it, so it must never change.
    fn name(&self) -> &'static str;

    /// The agent's name as its makers write it, such as `Claude Code`.
    fn display_name(&self) -> &'static str;

    /// Says how likely it is that this agent wrote `record`, which is one line of a file or a whole JSON document. An
    /// import asks every agent, and gives the file to the surest.
    fn recognise(&self, record: &Object<'_>) -> Confidence;

    /// Groups the files that this agent has recognised into sessions, and adds those to `findings`. It also looks for
    /// the files that belong with them, such as a subagent's.
    fn gather(&self, files: Vec<DiskFile>, findings: &mut Findings);

    /// Whether [`Self::gather`] finds all of a session's files when it is given only one of them. If so, catching up
    /// gives it only the files that have changed. If not, it is given all files.
    fn finds_related_files(&self) -> bool {
        false
    }

    /// Reads one session, and adds its entries and attributes to `transcript`. It may use nothing but `copy`, so that
    /// the session can be read again after the agent has deleted its files.
    fn read(&self, copy: &AgentCopy, transcript: &mut Transcript<'_>) -> Result<()>;

    /// Raise this number with any change to what [`Self::read`] produces or saves in a bookmark. Threadkeep then reads
    /// the stored sessions again.
    fn reader_version(&self) -> u32 {
        1
    }

    /// Where the agent keeps its sessions. With the default, users can import them only by giving a path.
    fn layout(&self) -> Layout {
        Layout::default()
    }

    /// Whether the agent makes up titles, and stores them in the same field as the titles that a person gives.
    fn titles_itself(&self) -> bool {
        false
    }

    /// Whether the agent names its transcripts like this. If such a file has no record that we recognise, the import
    /// reports an error. Any other unrecognised file is only skipped.
    fn is_transcript_name(&self, _name: &str) -> bool {
        false
    }

    /// Whether a file's path alone shows that it belongs to one of this agent's sessions. The import then does not open
    /// the file to tell its format.
    fn recognises_by_path(&self, _file: &DiskFile) -> bool {
        false
    }

    /// Whether to give this agent a file in which no agent has recognised a conversation, such as a damaged one.
    /// `is_only_format` is true if the import looks for this agent's sessions alone.
    fn claims_unrecognised_file(&self, _file: &DiskFile, _is_only_format: bool) -> bool {
        false
    }

    /// Like [`Self::gather`], for an SQLite database. Returns false if the tables are not this agent's.
    fn gather_database(&self, _database: &Connection, _file: &DiskFile, _findings: &mut Findings) -> Result<bool> {
        Ok(false)
    }

    /// Says under which name and path `source/append` stores the transcript `key`. Only an agent that never changes a
    /// line once it has written it can support that method.
    fn transcript_file(&self, _key: &TranscriptKey<'_>, _first_line: &Object<'_>) -> Option<TranscriptFile> {
        None
    }

    /// The [`TranscriptKey::project`] of a session that works in the folder `cwd`, if the folder alone decides it.
    fn project_of(&self, _cwd: &str) -> Option<String> {
        None
    }

    /// Describes the agent's tools that change or read files, run commands, or keep a todo list. With this table,
    /// Threadkeep finds sessions by file and commit, and tells the next agent what work has been done.
    fn tools(&self) -> &'static [Tool] {
        &[]
    }

    /// Tells our MCP server which session is calling it, so that the server can leave that one out of its results.
    ///
    /// Agents put their id for the session into the call's `_meta`, or into the server's environment. `client` is the
    /// name by which the caller has introduced itself. Returns the native id, or [`AgentCopy::id`] for an agent whose
    /// native ids are not unique.
    fn calling_session(&self, _client: &str, _meta: &Object<'_>) -> Option<String> {
        None
    }

    /// Prepares a user message for being carried to another agent. It rewrites what only this agent would understand,
    /// or returns `None` to leave the message out. It is called with all agents' messages, so it must return those that
    /// it does not know unchanged.
    fn rewrite_for_other_agents(&self, message: Entry) -> Option<Entry> {
        Some(message)
    }

    /// The part of a user message that the person typed, without the text that this agent adds around it.
    fn typed_text(&self, _message: &Content) -> Option<String> {
        None
    }

    /// What a tool printed, without the text that this agent adds around it. `None` if `result` has no such text.
    fn unwrap_tool_output(&self, _result: &str) -> Option<String> {
        None
    }

    /// The same for a summary or a command's output that this agent has inserted into the conversation.
    fn unwrap_injected_text(&self, _injected: &str) -> Option<String> {
        None
    }

    /// Returns `Some(self)` if a session can be resumed in this agent.
    fn program(&self) -> Option<&dyn Program> {
        None
    }

    /// The function that exports a session as one file, for a format that no program resumes.
    fn document_writer(&self) -> Option<WriteDocument> {
        None
    }

    /// Returns `Some(self)` if `threadkeep setup` can install the hook and the MCP server in this agent.
    fn integration(&self) -> Option<&dyn Integration> {
        None
    }
}

/// An agent in which a session can be resumed: we can write the session in its format, and start it.
///
/// If the agent has had the session before, it gets its own files back, and [`Self::amend`] adds the turns that they
/// lack. Otherwise [`Self::convert`] writes a new session. Either way, [`Self::resume`] then gives the command.
pub trait Program: Agent {
    /// The name of the agent's command, such as `claude`.
    fn executable(&self) -> &'static str;

    /// Reads the agent's settings files in `home`. It fails if we cannot write sessions for the installed version.
    fn read_settings(&self, home: &AgentHome) -> Result<AgentSettings>;

    /// Whether to start the agent with the session's model, which is one of `provider`'s. If not, the agent uses its
    /// default model.
    fn can_use_provider(&self, provider: &str, settings: &AgentSettings, source: ConfigSource) -> bool;

    /// Whether the user may have an API key for `provider` in this agent. Return false only if the settings show
    /// plainly that they have none.
    fn may_have_key(&self, _provider: &str, _settings: &AgentSettings, _home: &AgentHome) -> bool {
        true
    }

    /// The provider to which the agent will send the session, if that is known. A provider refuses reasoning that
    /// another has signed, so a conversion includes only this provider's reasoning.
    fn provider(&self, launch: &LaunchConfig) -> Option<String>;

    /// The files in a project's folder from which the agent takes instructions, such as `AGENTS.md`.
    fn rules_files(&self) -> &'static [&'static str];

    /// Whether the agent's files say which approval mode a session used. If not, its reader only assumes one.
    fn records_approval(&self) -> bool {
        false
    }

    /// Whether the agent gives a new id to each session that we hand it. A resume then always calls [`Self::amend`],
    /// which has to put a mark into the file, so that a later import knows which session the new copy is.
    fn imports_under_new_id(&self) -> bool {
        false
    }

    /// Whether the agent keeps session files at `path`, which is relative to a home folder. A bundle can name any path
    /// for a source, so an export writes a source back only to a path that this method accepts.
    fn is_session_path(&self, path: &SafePath) -> bool;

    /// Writes the turns in `out` as the main file of a new session.
    fn convert(&self, session: &OutgoingSession<'_>, out: Output<'_>) -> Result<Converted>;

    /// Copies `main`, a file that the agent wrote, to `out`. It adds the config, and the turns in `out` if there are
    /// any.
    fn amend(&self, session: &OutgoingSession<'_>, main: &Input, out: Output<'_>) -> Result<()>;

    /// Whether the agent would be able to resume from the files that it wrote itself. If not, it gets a conversion.
    fn can_resume_from_native_files(&self, _session: &ReturningSession<'_>) -> bool {
        true
    }

    /// The new path and content of one of a session's files, when the session moves to the project folder `cwd`.
    fn move_file(&self, path: &SafePath, _cwd: &str) -> Result<MovedFile> {
        Ok(MovedFile { path: path.clone(), content: None })
    }

    /// The environment variables to start the agent with, for the parts of `config` that it has no flag for.
    fn variables(&self, _config: &Config) -> Vec<(&'static str, &'static str)> {
        Vec::new()
    }

    /// For a file that names its own path or the session's folder: returns the content that it needs if it is written
    /// to `path`, for a session in `cwd`. `None` means that the file can stay as it is.
    fn rewrite_for_path(&self, _file: &Input, _path: &Path, _cwd: Option<&str>) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// Whether nothing is lost if `new` overwrites `old`. An export sees by itself that a file has only grown, so only
    /// an agent that rewrites its files whole needs this.
    fn contains_all_of(&self, _new: &Input, _old: &Input) -> bool {
        false
    }

    /// The commands that resume the session, to be run in order in its folder.
    fn resume(&self, session: &Resume<'_>) -> Vec<Command>;

    /// Changes the `paths` of a session's files, for an agent that picks a project's folder name by what `home` already
    /// holds.
    fn relocate(&self, _home: &Path, _cwd: &str, _paths: &mut [SafePath]) -> Result<()> {
        Ok(())
    }
}

/// An agent that can run a hook at the end of each turn, and start an MCP server.
pub trait Integration: Agent {
    /// The agent's folder below a home, such as `.claude`. If it exists, the agent is in use on this machine.
    fn own_folder(&self) -> &'static str;

    /// Every file that setup may change, whichever version is installed, so that an undo finds them all.
    fn config_files(&self, home: &AgentHome) -> Vec<ConfigFile>;

    /// Why the agent will not run the installed hook, and what the user can do about it.
    fn obstacle(&self, _home: &AgentHome, _hook: &InstalledHook) -> Option<String> {
        None
    }

    /// How long after the hook has started the agent may still be saving the turn.
    fn time_to_save(&self) -> Duration {
        Duration::ZERO
    }

    /// What the hook prints to tell this agent that it should simply go on.
    fn empty_reply(&self) -> &'static str {
        EMPTY_REPLY
    }

    /// What a user should know once the agent is set up.
    fn advice(&self) -> Option<&'static str> {
        None
    }
}

/// How sure one record makes us that an agent wrote its file, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    /// The agent writes no such record.
    Foreign,
    /// The agent writes such records, but they hold no conversation. A file with nothing else is no session.
    Bookkeeping,
    /// The agent writes its conversation like this, but so do other programs.
    Likely,
    /// Only this agent writes such a record.
    Sure,
}

/// How a caller of `source/append` names a transcript.
pub struct TranscriptKey<'a> {
    pub project: &'a str,
    pub native_id: &'a str,
    /// Present for a subagent's transcript.
    pub subpath: Option<&'a str>,
}

/// Where the agent would keep a transcript. Only `path` and `recorded_id` may depend on the transcript's first line.
pub struct TranscriptFile {
    /// The folder below a home that holds the project's transcripts.
    pub project_folder: String,
    /// The source's name. It must be the one that [`Agent::gather`] gives the same file.
    pub name: String,
    /// The file's path below a home folder.
    pub path: String,
    /// The session's id according to the first line.
    pub recorded_id: Option<String>,
}
