//! Makes copies of records and attributes with their credentials masked, and keeps count.

mod by_name;
mod findings;
mod library;
mod names;
mod patterns;
mod rules;
mod scan;
mod secret;
mod values;
mod walk;

use std::collections::BTreeMap;

pub use findings::{Findings, Place, Redaction, SecretCount};
pub use patterns::UserPatterns;

use super::attribute::{Attribute, key};
use super::checkpoint;
use super::config::Config;
use super::content::CUT_MARK;
use super::entry::Entry;
use super::error::{Error, Result};
use super::id::{EntryId, SessionId};
use super::json::{Json, Node};
use super::partial;
use super::record::{Op, Record};
use findings::FoundAt;
use walk::{Masker, Shape};

/// Masks the parts of one session, and notes what it finds in them.
pub struct Redactor<'a> {
    session: &'a SessionId,
    findings: &'a mut Findings,
}

impl<'a> Redactor<'a> {
    pub fn new(session: &'a SessionId, findings: &'a mut Findings) -> Self {
        Self { session, findings }
    }

    pub fn record(&mut self, record: Record) -> Result<Record> {
        // Even an unchanged record is made anew, so that its hash is that of the body which is exported.
        let body = self.body_of(&record).map_or_else(|| Ok(record.body().clone()), parse)?;
        Record::decode(record.header().clone(), body).map_err(failed)
    }

    /// The masked body, or `None` if it has no secret.
    fn body_of(&mut self, record: &Record) -> Option<String> {
        match &record.header().op {
            Op::Entry { id, .. } | Op::Revise { id, .. } => self.entry_fields(Some(id), record.body()),
            Op::Config => self.field(None, "config", record.body().node(), Shape::Free),
            _ => self.field(None, "usage", record.body().node(), Shape::Free),
        }
    }

    /// `text` masked, or `None` if it has no secret. What is found is noted under `field`.
    pub fn text(&mut self, field: &str, text: &str) -> Option<String> {
        self.mask_and_report(None, field, |masker| masker.text(None, text))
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
        current.remove(key::DOCUMENT_VERSION);
        // They name the user's other folders and repositories, which the conversation may never have shown.
        current.remove(key::SIGHTINGS);
        current.extend([by_key(Attribute { key: key::REDACTED.into(), counter: 1, at: None, value: Json::of(&true) })]);
        let masked = current.into_values().map(|attribute| self.attribute(attribute).map(by_key));
        Ok(masked.collect::<Result<BTreeMap<_, _>>>()?.into_values().collect())
    }

    fn attribute(&mut self, attribute: Attribute) -> Result<Attribute> {
        if attribute.key == key::PARENT {
            let parent: Option<SessionId> = attribute.value.decode().map_err(failed)?;
            return Ok(Attribute { value: Json::of(&parent.as_ref().map(SessionId::redacted)), ..attribute });
        }
        let (key, masked) = self.key_and_value_of(&attribute);
        let value = masked.map_or(Ok(attribute.value), parse)?;
        if key == key::AUTO_TITLE
            && let Some(title) = value.node().str()
            && let Some(shorter) = without_cut_word(&title)
        {
            return Ok(Attribute { key, value: Json::of(&shorter), ..attribute });
        }
        Ok(Attribute { key, value, ..attribute })
    }

    /// The masked key, and the masked value if that has a secret.
    fn key_and_value_of(&mut self, Attribute { key, value, .. }: &Attribute) -> (String, Option<String>) {
        if let Some(entry) = partial::entry_of(key) {
            return (key.clone(), self.entry_fields(Some(&entry), value));
        }
        let shape = match key.as_str() {
            key::PARENT | key::ORIGIN | key::FORKED_FROM => Shape::Opaque,
            key if key == key::BINDINGS || key.starts_with(checkpoint::KEY_PREFIX) => Shape::Named,
            _ => Shape::Free,
        };
        // A checkpoint's key repeats its name, which is counted with its value.
        let key = Masker::new(&self.findings.patterns).text(None, key).unwrap_or_else(|| key.clone());
        let masked = self.field(None, &key, value.node(), shape);
        (key, masked)
    }

    fn entry_fields(&mut self, id: Option<&EntryId>, entry: &Json) -> Option<String> {
        let fields = entry.node().object();
        walk::rewrite(&fields, |field, value| (None, self.field(id, field, value, Shape::of_entry_field(field))))
    }

    fn field(&mut self, entry: Option<&EntryId>, field: &str, value: Node<'_>, shape: Shape) -> Option<String> {
        self.mask_and_report(entry, field, |masker| masker.value(value, None, shape))
    }

    fn mask_and_report(
        &mut self,
        entry: Option<&EntryId>,
        field: &str,
        mask: impl FnOnce(&mut Masker<'_>) -> Option<String>,
    ) -> Option<String> {
        let mut masker = Masker::new(&self.findings.patterns);
        let masked = mask(&mut masker)?;
        let place = Place { entry_id: entry.cloned(), field: field.to_owned() };
        let secrets = masker.found;
        self.findings.places.push(FoundAt { session: self.session.clone(), place, secrets });
        Some(masked)
    }
}

/// These only note what they find, so they cannot fail.
impl Redactor<'_> {
    pub fn search_record(&mut self, record: &Record) {
        self.body_of(record);
    }

    pub fn search_entry(&mut self, entry: &Entry) {
        self.entry_fields(entry.id.as_ref(), &Json::of(entry));
    }

    pub fn search_attribute(&mut self, attribute: &Attribute) {
        self.key_and_value_of(attribute);
    }

    pub fn search_text(&mut self, field: &str, text: &str) {
        self.text(field, text);
    }

    /// `value` is in an agent's own format.
    pub fn search_foreign(&mut self, field: &str, value: Node<'_>) {
        self.field(None, field, value, Shape::Meta);
    }
}

/// A title may have been cut inside a secret, where no rule would know it. None if it is whole, or ends in a mask.
fn without_cut_word(title: &str) -> Option<String> {
    let kept = title.strip_suffix(CUT_MARK).filter(|kept| !kept.ends_with(']'))?;
    Some(format!("{}{CUT_MARK}", kept.trim_end_matches(|each: char| each.is_ascii_graphic()).trim_end()))
}

fn parse(masked: String) -> Result<Json> {
    Json::from_compact(masked).map_err(failed)
}

fn failed(why: impl std::fmt::Display) -> Error {
    Error::export(format!("the session cannot be redacted: {why}"))
}
