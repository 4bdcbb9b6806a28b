//! The formats that sessions are imported from and exported to: our own, and one for each agent.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::agent::{Confidence, Program};
use super::{AGENTS, Agent};
use crate::formats::bundle;
use crate::formats::page::{self, Markup};
use crate::model::json::Object;

#[derive(Clone, Copy)]
pub enum Format {
    Bundle,
    Markdown,
    Html,
    Agent(&'static dyn Agent),
}

impl Format {
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Bundle, Self::Markdown, Self::Html].into_iter().chain(AGENTS.iter().copied().map(Self::Agent))
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|format| format.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bundle => "bundle",
            Self::Markdown => "markdown",
            Self::Html => "html",
            Self::Agent(agent) => agent.name(),
        }
    }

    pub fn agent(self) -> Option<&'static dyn Agent> {
        if let Self::Agent(agent) = self { Some(agent) } else { None }
    }

    pub fn program(self) -> Option<&'static dyn Program> {
        self.agent()?.program()
    }

    pub fn can_import(self) -> bool {
        matches!(self, Self::Bundle | Self::Agent(_))
    }

    pub fn can_export(self) -> bool {
        self.agent().is_none_or(|agent| agent.program().is_some() || agent.document_writer().is_some())
    }

    /// The writer of a page in this format, if it is one for people to read.
    pub fn markup(self) -> Option<Box<dyn Markup>> {
        match self {
            Self::Markdown => Some(Box::new(page::Markdown::default())),
            Self::Html => Some(Box::new(page::Html::default())),
            Self::Bundle | Self::Agent(_) => None,
        }
    }

    pub(super) fn recognise(self, record: &Object<'_>) -> Confidence {
        match self {
            Self::Agent(agent) => agent.recognise(record),
            Self::Bundle if bundle::is_header(record) => Confidence::Sure,
            _ => Confidence::Foreign,
        }
    }

    /// Whether files of this format usually have such a name.
    pub(super) fn is_file_name(self, name: &str) -> bool {
        match self.agent() {
            Some(agent) => agent.is_transcript_name(name),
            None => bundle::is_file_name(name),
        }
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Debug for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Format {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Format {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let known = || Vec::from_iter(Self::all().map(Self::name)).join(", ");
        Self::named(&name).ok_or_else(|| D::Error::custom(format!("unknown format `{name}`: use one of {}", known())))
    }
}

impl JsonSchema for Format {
    fn schema_name() -> Cow<'static, str> {
        "Format".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let description = "A format that sessions are imported from or exported to.";
        schemars::json_schema!({"description": description, "type": "string", "enum": Vec::from_iter(Self::all())})
    }
}
