//! What an agent's folder has to provide. `docs/adding-an-agent.md` walks through an example.

use std::path::Path;

use rusqlite::Connection;

use super::home::AgentHome;
use super::home::Layout;
use super::integration::Integration;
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
    /// Its name on the wire and the command line. Session ids are derived from it, so it never changes.
    fn name(&self) -> &'static str;

    /// Its name as its makers write it.
    fn display_name(&self) -> &'static str;

    /// How sure one record makes us that its file is this agent's.
    fn recognise(&self, record: &Object<'_>) -> Confidence;

    /// Groups the files that were recognised into sessions, and finds whatever else belongs to them.
    fn gather(&self, files: Vec<DiskFile>, findings: &mut Findings);

    /// Whether [`Self::gather`] looks for the rest of a session's files itself. Catching up then gives it only the files
    /// that have changed, and otherwise all.
    fn finds_related_files(&self) -> bool {
        false
    }

    /// Reads one session from its sources alone, so that it can be read again once the agent has deleted its files.
    fn read(&self, copy: &AgentCopy, transcript: &mut Transcript<'_>) -> Result<()>;

    /// Raise it with any change to what [`Self::read`] yields or remembers. Stored sessions are then read again.
    fn reader_version(&self) -> u32 {
        1
    }

    /// Where it keeps its sessions. Without any such place, they are imported by their path only.
    fn layout(&self) -> Layout {
        Layout::default()
    }

    /// Whether it makes up titles, and records them as it does those that a person gives.
    fn titles_itself(&self) -> bool {
        false
    }

    /// Whether it gives transcripts this name. Such a file is an error if nothing in it is recognised.
    fn is_transcript_name(&self, _name: &str) -> bool {
        false
    }

    /// Whether a file's name and place show that it is one of a session's. It is then not opened to tell its format.
    fn recognises_by_path(&self, _file: &DiskFile) -> bool {
        false
    }

    /// Whether it wants a file although nothing in it is recognised.
    fn claims_unrecognised_file(&self, _file: &DiskFile, _is_only_format: bool) -> bool {
        false
    }

    /// Gathers the sessions of an SQLite database, and returns whether its tables are this agent's.
    fn gather_database(&self, _database: &Connection, _file: &DiskFile, _findings: &mut Findings) -> Result<bool> {
        Ok(false)
    }

    /// For an agent that only ever adds lines to a transcript: the file that `source/append` keeps for `key`.
    fn transcript_file(&self, _key: &TranscriptKey<'_>, _first_line: &Object<'_>) -> Option<TranscriptFile> {
        None
    }

    /// The `project` of the key for a session in the folder `cwd`, if that follows from the folder alone.
    fn project_of(&self, _cwd: &str) -> Option<String> {
        None
    }

    /// Its tools that change or read files, run commands, or keep a todo list.
    fn tools(&self) -> &'static [Tool] {
        &[]
    }

    /// Its own id for the session that calls an MCP tool, if it says that in the call's `_meta` or in the environment
    /// that it gives the server. `client` is the name that the server's client has given itself. An agent whose ids
    /// repeat answers with [`AgentCopy::id`].
    fn calling_session(&self, _client: &str, _meta: &Object<'_>) -> Option<String> {
        None
    }

    /// Rewrites a user message that only this agent would understand, or leaves it out. It is given the messages of
    /// all agents, and passes on those that it does not know.
    fn rewrite_for_other_agents(&self, message: Entry) -> Option<Entry> {
        Some(message)
    }

    /// What the person typed of a user message, without what this agent puts around that.
    fn typed_text(&self, _message: &Content) -> Option<String> {
        None
    }

    /// What a tool printed, if `result` is the report that this agent makes of it.
    fn unwrap_tool_output(&self, _result: &str) -> Option<String> {
        None
    }

    /// The summary or the command's output in `injected`, without the words that this agent always puts around it.
    fn unwrap_injected_text(&self, _injected: &str) -> Option<String> {
        None
    }

    /// Present if a session can be resumed in it.
    fn program(&self) -> Option<&dyn Program> {
        None
    }

    /// Present if a session can be exported as one file in its format, which no program resumes.
    fn document_writer(&self) -> Option<WriteDocument> {
        None
    }

    /// Present if setup can give it the hook and the MCP server.
    fn integration(&self) -> Option<&dyn Integration> {
        None
    }
}

/// An agent that we can write a session for, and start.
pub trait Program: Agent {
    fn executable(&self) -> &'static str;

    /// What the agent's own settings in `home` say. It fails for a version that we cannot write for.
    fn read_settings(&self, home: &AgentHome) -> Result<AgentSettings>;

    /// Whether to ask the agent for a model of `provider`. If not, it uses its default.
    fn can_use_provider(&self, provider: &str, setup: &AgentSettings, source: ConfigSource) -> bool;

    /// False if the agent has been set up on this machine, and plainly not for `provider`.
    fn may_have_key(&self, _provider: &str, _setup: &AgentSettings, _home: &AgentHome) -> bool {
        true
    }

    /// The provider that the agent will send a session to, if that can be told. Only its reasoning is written.
    fn provider(&self, choice: &LaunchConfig) -> Option<String>;

    /// The files in a project's folder from which it takes instructions.
    fn rules_files(&self) -> &'static [&'static str];

    /// Whether its files say which approval mode was used, and not only what is usual for it.
    fn records_approval(&self) -> bool {
        false
    }

    /// Whether each session that it is given becomes a new one there, under an id that it chooses. A resume then always
    /// calls [`Self::amend`], which has to mark the file so that the new copy is known again.
    fn imports_under_new_id(&self) -> bool {
        false
    }

    /// Whether the agent keeps sessions at this path below a home. Kept sources come from outside, and
    /// are written nowhere else.
    fn is_session_path(&self, path: &SafePath) -> bool;

    /// Writes turns as the main file of a new session.
    fn convert(&self, session: &OutgoingSession<'_>, out: Output<'_>) -> Result<Converted>;

    /// Writes a main file of the agent's anew, with turns, which may be none, and the config added.
    fn amend(&self, session: &OutgoingSession<'_>, main: &Input, out: Output<'_>) -> Result<()>;

    /// Whether the agent could go on with files of its own. If not, it gets a conversion.
    fn can_resume_from_native_files(&self, _with: &ReturningSession<'_>) -> bool {
        true
    }

    /// What becomes of one of a session's files when the session moves to the folder `cwd`.
    fn move_file(&self, path: &SafePath, _cwd: &str) -> Result<MovedFile> {
        Ok(MovedFile { path: path.clone(), content: None })
    }

    /// The environment variables that [`Self::resume`] needs, for what the agent has no flag for.
    fn variables(&self, _config: &Config) -> Vec<(&'static str, &'static str)> {
        Vec::new()
    }

    /// The content that `file` has to have at `place`, for a session in the folder `cwd`, if it names either and so
    /// cannot stay as it is.
    fn rewrite_for_path(&self, _file: &Input, _place: &Path, _cwd: Option<&str>) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// For an agent that rewrites its files whole: whether `new` can replace `old` although it does not start with it.
    fn contains_all_of(&self, _new: &Input, _old: &Input) -> bool {
        false
    }

    /// The commands that resume the session, to be run in order in its folder.
    fn resume(&self, session: &Resume<'_>) -> Vec<Command>;

    /// Changes the paths of a session's files, where the folder for a project depends on what else the home holds.
    fn relocate(&self, _home: &Path, _cwd: &str, _paths: &mut [SafePath]) -> Result<()> {
        Ok(())
    }
}

/// What one record says about its file, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    Foreign,
    /// The agent writes such records, but they alone make no session.
    Bookkeeping,
    /// It is conversation as this agent writes it, but other programs write the like.
    Likely,
    Sure,
}

/// Names a transcript as a caller of `source/append` does.
pub struct TranscriptKey<'a> {
    pub project: &'a str,
    pub native_id: &'a str,
    pub subpath: Option<&'a str>,
}

/// Where a transcript is kept. Only `path` and `recorded_id` may depend on its first line.
pub struct TranscriptFile {
    /// The folder below a home that holds the project's transcripts.
    pub project_folder: String,
    /// The name that [`Agent::gather`] gives its source.
    pub name: String,
    pub path: String,
    /// The session's id according to the first line.
    pub recorded_id: Option<String>,
}
