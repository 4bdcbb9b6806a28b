//! Bytes to model and back, one module a format. Nothing here touches the store.
//!
//! Every importer stands on the same parts: `discover` searches a path, `walk` opens files without following
//! links, `identify` finds out what they are, `lines` reads them past damage, and `transcript` turns them into
//! records. A format describes itself with an `Importer`, and an agent's with an `Exporter` too.

mod agentkit;
mod anthropic;
pub mod api;
pub mod blocks;
mod bobbit;
pub mod bundle;
mod claude_code;
mod cleveragents;
mod codex;
pub mod command;
mod database;
pub mod discover;
pub mod findings;
mod gemini_cli;
pub mod homes;
mod identify;
mod importer;
pub mod incoming;
pub mod input;
mod lines;
mod openai;
mod opencode;
pub mod outgoing;
pub mod output;
pub mod page;
mod pi;
pub mod scratch;
mod secrets;
mod transcript;
mod walk;

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::json::Json;
pub use claude_code::mirror;
use database::DatabaseImporter;
use importer::Importer;
use outgoing::Exporter;
use page::Markup;

/// A format that sessions are imported from or exported to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Bundle,
    ClaudeCode,
    Codex,
    GeminiCli,
    Pi,
    Agentkit,
    Bobbit,
    Cleveragents,
    Opencode,
    Markdown,
    Html,
}

/// In the order in which they are asked whether a record is theirs. bobbit has to follow pi.
const IMPORTERS: &[&Importer] = &[
    &bundle::IMPORTER,
    &claude_code::IMPORTER,
    &codex::IMPORTER,
    &gemini_cli::IMPORTER,
    &pi::IMPORTER,
    &agentkit::IMPORTER,
    &bobbit::IMPORTER,
    &cleveragents::IMPORTER,
    &opencode::IMPORTER,
];

const DATABASES: &[&DatabaseImporter] = &[&opencode::DATABASE];

const EXPORTERS: &[&Exporter] =
    &[&claude_code::EXPORTER, &codex::EXPORTER, &gemini_cli::EXPORTER, &pi::EXPORTER, &opencode::EXPORTER];

impl Format {
    /// How to hand a session to this agent, if the format is an agent's.
    pub fn exporter(self) -> Option<&'static Exporter> {
        EXPORTERS.iter().copied().find(|exporter| exporter.format == self)
    }

    /// How to spell a page, if the format is one for people to read.
    pub fn markup(self) -> Option<Box<dyn Markup>> {
        match self {
            Self::Markdown => Some(Box::new(page::Markdown::default())),
            Self::Html => Some(Box::new(page::Html::default())),
            _ => None,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Json::of(self).node().str().unwrap_or_default())
    }
}
