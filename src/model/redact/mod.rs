//! Makes copies of records and attributes with their credentials masked, and keeps count.

pub mod rules;
mod scan;
mod walk;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::attribute::{Attribute, key};
use super::checkpoint;
use super::config::Config;
use super::entry::Entry;
use super::error::{Error, Result};
use super::id::{EntryId, SessionId};
use super::json::{Json, Node};
use super::partial;
use super::record::{Op, Record};
use walk::Shape;

/// Credentials of one kind that were masked in one place.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Redaction {
    pub rule: String,
    pub count: u64,
    /// The stored session that holds them.
    pub session_id: SessionId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry_id: Option<EntryId>,
    /// The field of that entry, or else of the session.
    pub field: String,
}

/// Masks the parts of one session.
pub struct Redactor<'a> {
    session: &'a SessionId,
    report: &'a mut Vec<Redaction>,
}

impl<'a> Redactor<'a> {
    pub fn new(session: &'a SessionId, report: &'a mut Vec<Redaction>) -> Self {
        Self { session, report }
    }

    pub fn record(&mut self, record: Record) -> Result<Record> {
        let masked = match &record.header().op {
            Op::Entry { id, .. } | Op::Revise { id, .. } => self.entry_fields(Some(id), record.body()),
            Op::Config => self.field(None, "config", record.body().node(), Shape::Free),
            _ => self.field(None, "usage", record.body().node(), Shape::Free),
        };
        // Even an unchanged record is made anew, so that its hash is that of the body which is exported.
        let body = masked.map_or_else(|| Ok(record.body().clone()), parse)?;
        Record::decode(record.header().clone(), body).map_err(failed)
    }

    pub fn entry(&mut self, entry: Entry) -> Result<Entry> {
        let masked = self.entry_fields(entry.id.as_ref(), &Json::of(&entry));
        masked.map_or(Ok(entry), |masked| parse(masked)?.decode().map_err(failed))
    }

    pub fn config(&mut self, config: Config) -> Result<Config> {
        let masked = self.field(None, "config", Json::of(&config).node(), Shape::Free);
        masked.map_or(Ok(config), |masked| parse(masked)?.decode().map_err(failed))
    }

    /// The redacted copy's attributes, by key: the current one of `versions`, which are in a bundle's order.
    ///
    /// Earlier versions are left out, because masking changes the hashes that decide between them.
    pub fn attributes(&mut self, versions: Vec<Attribute>) -> Result<Vec<Attribute>> {
        let by_key = |attribute: Attribute| (attribute.key.clone(), attribute);
        let mut current: BTreeMap<_, _> = versions.into_iter().map(by_key).collect();
        // Its hashes would confirm a guess at what was masked.
        current.remove(key::EDITION);
        current.extend([by_key(Attribute { key: key::REDACTED.into(), counter: 1, at: None, value: Json::of(&true) })]);
        let masked = current.into_values().map(|attribute| self.attribute(attribute).map(by_key));
        Ok(masked.collect::<Result<BTreeMap<_, _>>>()?.into_values().collect())
    }

    fn attribute(&mut self, mut attribute: Attribute) -> Result<Attribute> {
        if let Some(entry) = partial::entry_of(&attribute.key) {
            let masked = self.entry_fields(Some(&entry), &attribute.value);
            return Ok(Attribute { value: masked.map_or(Ok(attribute.value), parse)?, ..attribute });
        }
        let shape = match attribute.key.as_str() {
            key::PARENT => {
                let parent: Option<SessionId> = attribute.value.decode().map_err(failed)?;
                return Ok(Attribute { value: Json::of(&parent.as_ref().map(SessionId::redacted)), ..attribute });
            }
            key::ORIGIN | key::FORKED_FROM => Shape::Opaque,
            key if key == key::BINDINGS || key.starts_with(checkpoint::KEY_PREFIX) => Shape::Named,
            _ => Shape::Free,
        };
        // A checkpoint's key repeats its name, which is counted with its value.
        attribute.key = scan::mask(None, &attribute.key, drop).unwrap_or(attribute.key);
        if let Some(masked) = self.field(None, &attribute.key, attribute.value.node(), shape) {
            attribute.value = parse(masked)?;
        }
        Ok(attribute)
    }

    fn entry_fields(&mut self, id: Option<&EntryId>, entry: &Json) -> Option<String> {
        let fields = entry.node().object();
        walk::rewrite(&fields, |field, value| (None, self.field(id, field, value, Shape::of_entry_field(field))))
    }

    fn field(&mut self, entry: Option<&EntryId>, field: &str, value: Node<'_>, shape: Shape) -> Option<String> {
        let mut counts = BTreeMap::<&str, u64>::new();
        let masked = walk::mask(value, None, shape, &mut |rule| *counts.entry(rule).or_default() += 1);
        self.report.extend(counts.into_iter().map(|(rule, count)| Redaction {
            rule: rule.to_owned(),
            count,
            session_id: self.session.clone(),
            entry_id: entry.cloned(),
            field: field.to_owned(),
        }));
        masked
    }
}

fn parse(masked: String) -> Result<Json> {
    Json::from_compact(masked).map_err(failed)
}

fn failed(why: impl std::fmt::Display) -> Error {
    Error::export(format!("the session cannot be redacted: {why}"))
}
