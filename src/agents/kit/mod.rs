//! The tools that agents share, under one name.
//!
//! `walk` opens files without following links, `findings` collects the sessions in them, `transcript` turns what
//! a reader understood into records, and `setup`, `outgoing`, `document`, `work` and `command` serve the way back.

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
mod outgoing;
mod providers;
mod setup;
mod table;
mod tokens;
mod transcript;
pub mod walk;
mod work;
mod wrappers;
pub mod yaml;

pub use branch_edits::BranchEdits;
pub use command::{Command, Operand};
pub use copy::{AgentCopy, Detail, Reading, Tree};
pub use credentials::is_named_like_credentials;
pub use document::{EntryContext, ExportedSessions, History, Member, WriteDocument};
pub use embedded_json::embedded_json;
pub use family::{tree, trees};
pub use findings::{Findings, MemberList, SearchScope, UnreadData};
pub use outgoing::{
    Converted, MainFile, MovedFile, OutgoingSession, Output, Resume, ReturningSession, TurnWriter, dashed_path,
};
pub use providers::ProviderNames;
pub use setup::{AgentSettings, ConfigSource, LaunchConfig};
pub use table::{ChangedPages, Key, List, Map, ReaderState, SavedPages, Table, changed_pages};
pub use tokens::TokenKeys;
pub use transcript::{AddedEntry, Bookmark, SkimmedRecord, Transcript};
pub use walk::{COMPRESSED, DiskFile, FileOrFolder, Folder, Listing};
pub use work::{CallIntent, Tool, WorkSummary};
pub use wrappers::{Wrapper, is_one_element, text_of_tag, typed_text};

pub use crate::formats::input::{Input, Source};
pub use crate::formats::losses::Losses;
