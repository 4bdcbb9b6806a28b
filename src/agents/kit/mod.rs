//! The code that agents' modules share. They import all of it from here.
//!
//! For finding sessions:
//!
//! - `walk` lists and opens files without following links, and `database` opens another program's SQLite file.
//! - `copy` describes one session's files as an [`AgentCopy`], and `findings` collects those.
//!
//! For reading a session:
//!
//! - `transcript` has [`Transcript`], to which a reader adds entries.
//! - `table` has the [`List`] and the [`Map`] for what a reader remembers about earlier lines.
//! - `wrappers` tells what a person typed from what the agent added, and `work` tells what tool calls did.
//!
//! For writing a session back:
//!
//! - `outgoing` has what a writer is given, and `document` the same for a format that no program resumes.
//! - `launch` decides which model the agent is started with, and `command` builds the command line.
//!
//! The rest are small helpers that two or more agents need.

mod branch_edits;
mod command;
mod copy;
mod credentials;
pub mod database;
mod document;
pub mod editor;
mod embedded_json;
mod family;
mod findings;
pub mod gemini_parts;
mod launch;
mod outgoing;
pub mod pattern;
mod providers;
mod search_context;
mod table;
mod tokens;
mod transcript;
pub mod walk;
mod work;
mod wrappers;
pub mod yaml;

pub use branch_edits::BranchEdits;
pub use command::{Command, Operand};
pub use copy::{AgentCopy, Tree};
pub use credentials::is_named_like_credentials;
pub use document::{EntryContext, ExportedSessions, History, Member, WriteDocument};
pub use embedded_json::embedded_json;
pub use family::{tree, trees};
pub use findings::{Findings, MemberList, SearchScope, UnreadData};
pub use launch::{AgentSettings, ConfigSource, LaunchConfig};
pub use outgoing::{
    Converted, MainFile, MovedFile, OutgoingSession, Output, Resume, ReturningSession, TurnWriter, dashed_path,
};
pub use providers::ProviderNames;
pub use search_context::Detail;
pub use table::{ChangedPages, Key, List, Map, ReaderState, SavedPages, Table, changed_pages};
pub use tokens::TokenKeys;
pub use transcript::{AddedEntry, Bookmark, Reading, SkimmedRecord, Transcript};
pub use walk::{COMPRESSED, DiskFile, FileOrFolder, Folder, Listing};
pub use work::{CallIntent, Tool, WorkSummary};
pub use wrappers::{Wrapper, is_one_element, text_of_tag, typed_text};

pub use crate::formats::input::{Input, Source};
pub use crate::formats::losses::Losses;
