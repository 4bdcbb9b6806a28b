//! Reads a bundle. All of it is verified first, so a cut or altered one is refused whole.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Line, Tally, VERSION};
use crate::formats::input::{Input, Source};
use crate::formats::lines::{Lines, Place};
use crate::model::attribute::{Attribute, Profile};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::{self, Object};
use crate::model::masking::Secrets;
use crate::model::record::{self, Record, Sink};
use crate::model::source::{SourceInfo, read_chunks};

/// A session as another Threadkeep store had it: in a bundle, a database or a backup.
#[derive(Clone)]
pub struct SavedSession {
    pub id: SessionId,
    /// The file to name in a report.
    pub path: String,
    pub profile: Profile,
    pub attributes: Vec<Attribute>,
    pub sources: Vec<Source>,
    /// Gives the same records each time that it is called.
    pub records: Arc<dyn Fn(Sink<'_>) -> Result<()> + Send + Sync>,
}

impl SavedSession {
    /// This session as a fork whose first `count` records were copied. Their usage is marked as inherited.
    pub fn inheriting(&self, count: usize) -> Self {
        let original = Arc::clone(&self.records);
        let records = Arc::new(move |sink: Sink<'_>| {
            let mut index = 0;
            original(&mut |record| {
                if index == count {
                    sink(Record::inherit())?;
                }
                index += 1;
                sink(record)
            })
        });
        Self { records, ..self.clone() }
    }

    pub fn without(&self, secrets: &Secrets) -> Self {
        let (original, known) = (Arc::clone(&self.records), secrets.clone());
        Self {
            records: Arc::new(move |sink: Sink<'_>| original(&mut |record| sink(record.without(&known)))),
            attributes: self.attributes.iter().map(|version| version.clone().without(secrets)).collect(),
            sources: self.sources.iter().map(|source| source.without(secrets)).collect(),
            ..self.clone()
        }
    }

    /// Its id in the agent that it came from, or else its own.
    pub fn native_id(&self) -> &str {
        self.profile.origin.as_ref().map_or(self.id.as_str(), |origin| &origin.native_id)
    }
}

/// The bundle's sessions, each after its parent.
pub fn open(input: &Input) -> Result<Vec<SavedSession>> {
    let mut parser = Parser::new(input, Place::default())?;
    if !matches!(parser.take()?, Line::ThreadkeepBundle { .. }) {
        return Err(parser.damage_error("it does not start with its header"));
    }
    let root = parser.session()?;
    let (mut ids, mut sessions) = (HashSet::from([root.id.clone()]), vec![root]);
    while matches!(parser.peek()?, Line::Session { .. }) {
        let subagent = parser.session()?;
        let has_known_parent = subagent.profile.parent.as_ref().is_some_and(|parent| ids.contains(parent));
        if !has_known_parent || !ids.insert(subagent.id.clone()) {
            return Err(parser.damage_error("its sessions do not form one tree"));
        }
        sessions.push(subagent);
    }
    match parser.take()? {
        Line::End { counts, checksum }
            if counts == parser.tally.counts && checksum == parser.tally.checksum.finalize().into() => {}
        _ => return Err(parser.damage_error("it does not match its trailer")),
    }
    if parser.lines.next_line()?.is_some() {
        return Err(parser.damage_error("something follows its trailer"));
    }
    Ok(sessions)
}

struct Parser {
    input: Input,
    lines: Lines,
    /// A line that has been peeked at, and the place where it starts.
    peeked: Option<(Line, Place)>,
    tally: Tally,
}

impl Parser {
    fn new(input: &Input, place: Place) -> Result<Self> {
        let lines = Lines::of_bundle(input, place)?;
        Ok(Self { input: input.clone(), lines, peeked: None, tally: Tally::default() })
    }

    fn session(&mut self) -> Result<SavedSession> {
        let Line::Session { id, head } = self.take()? else { return Err(self.damage_error("a session was expected")) };
        let (attributes, profile) = self.attributes()?;
        let (input, start) = (self.input.clone(), self.place());
        // This pass only verifies the records. Whoever wants them parses them again from `start`.
        self.records(head, &mut |_| Ok(()))?;

        let mut sources: Vec<Source> = Vec::new();
        while let Some(Line::Source(info)) = self.take_if(|line| matches!(line, Line::Source(_)))? {
            if sources.last().is_some_and(|previous| previous.name >= info.name) {
                return Err(self.damage_error("its sources are out of order"));
            }
            sources.push(self.source(info)?);
        }
        let records = Arc::new(move |sink: Sink<'_>| Parser::new(&input, start)?.records(head, sink));
        Ok(SavedSession { id, path: self.input.path.clone(), profile, attributes, sources, records })
    }

    fn attributes(&mut self) -> Result<(Vec<Attribute>, Profile)> {
        let (mut attributes, mut profile) = (Vec::<Attribute>::new(), Profile::default());
        let order = |attribute: &Attribute| (attribute.key.clone(), attribute.counter, attribute.hash());
        while let Some(Line::Attribute(next)) = self.take_if(|line| matches!(line, Line::Attribute(_)))? {
            if attributes.last().is_some_and(|previous| order(previous) >= order(&next)) {
                return Err(self.damage_error("its attributes are out of order"));
            }
            profile.absorb(&next).map_err(|why| self.damage_error(format!("attribute `{}`: {why}", next.key)))?;
            attributes.push(next);
        }
        Ok((attributes, profile))
    }

    fn records(&mut self, head: Hash, sink: Sink<'_>) -> Result<()> {
        let mut chain = Hash::default();
        while let Some(Line::Record { header, body, hash, erased, masked }) =
            self.take_if(|line| matches!(line, Line::Record { .. }))?
        {
            let mut record = Record::from_stored(header, body, erased).map_err(|why| self.damage_error(why))?;
            if let Some(original) = masked {
                record = record.masked_from(original).map_err(|why| self.damage_error(why))?;
            }
            chain = record::chain(chain, record.digest());
            if chain != hash {
                return Err(self.damage_error("a record does not match its hash"));
            }
            sink(record)?;
        }
        if chain == head { Ok(()) } else { Err(self.damage_error("a session's records do not end at its head")) }
    }

    fn source(&mut self, info: SourceInfo) -> Result<Source> {
        let (bundle, start) = (self.input.clone(), self.place());
        let mut hasher = blake3::Hasher::new();
        while let Some(chunk) = self.chunk()? {
            hasher.update(&chunk);
        }
        if (hasher.count(), hasher.finalize().into()) != (info.size, info.hash) {
            return Err(self.damage_error(format!("the source {} does not match its hash", info.name)));
        }
        let input = Input::sequential(self.input.path.clone(), info.size, move || {
            let mut parser = Parser::new(&bundle, start).map_err(io::Error::other)?;
            Ok(Box::new(read_chunks(0, move |_| parser.chunk().map(Option::unwrap_or_default))))
        });
        Ok(Source { name: info.name, path: info.path, covers: info.covers, input })
    }

    fn chunk(&mut self) -> Result<Option<Vec<u8>>> {
        let Some(Line::Chunk(encoded)) = self.take_if(|line| matches!(line, Line::Chunk(_)))? else { return Ok(None) };
        let bytes = BASE64_STANDARD.decode(encoded).ok().filter(|bytes| !bytes.is_empty());
        bytes.map(Some).ok_or_else(|| self.damage_error("a chunk is not base64"))
    }

    fn place(&self) -> Place {
        self.peeked.as_ref().map_or(self.lines.place(), |(_, place)| *place)
    }

    fn peek(&mut self) -> Result<&Line> {
        let (place, line) = (self.place(), self.take()?);
        Ok(&self.peeked.insert((line, place)).0)
    }

    /// Takes the next line, if it is of the kind that is `wanted`.
    fn take_if(&mut self, wanted: fn(&Line) -> bool) -> Result<Option<Line>> {
        if wanted(self.peek()?) { self.take().map(Some) } else { Ok(None) }
    }

    fn take(&mut self) -> Result<Line> {
        if let Some((line, _)) = self.peeked.take() {
            return Ok(line);
        }
        let Some((number, text)) = self.lines.next_line()? else {
            return Err(self.damage_error("its trailer is missing"));
        };
        // A later version may add to the header, so its number is looked at before its shape.
        if self.tally.checksum.count() == 0
            && let Ok(header) = serde_json::from_slice::<Object<'_>>(text)
            && let Some(version) = header.get("threadkeepBundle").object().get("version").u64()
            && version != u64::from(VERSION)
        {
            let why = format!("the bundle has version {version}, and this Threadkeep reads {VERSION}; upgrade it");
            return Err(self.input.refuse(Some(number), why));
        }
        match serde_json::from_slice(text) {
            Ok(line) => {
                self.tally.add(&line, text);
                Ok(line)
            }
            Err(error) => Err(self.damage_error(json::without_position(&error))),
        }
    }

    fn damage_error(&self, how: impl std::fmt::Display) -> Error {
        let why = format!("the bundle is cut short or altered ({how}); export it again");
        self.input.refuse(Some(self.lines.place().line), why)
    }
}
