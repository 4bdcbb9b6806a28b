//! Reads one pi transcript. Its records form a tree, and so do the entries made from them. The active branch is the one
//! that pi would resume.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{BOOKKEEPING, Header, Pi, base_name, context_edit, id_in_name, message, wrappers};
use crate::agents::Agent;
use crate::agents::kit::{AddedEntry, BranchEdits, Input, Key, List, Map, ReaderState, Table, Transcript};
use crate::formats::lines::Place;
use crate::model::attribute::{ForkOrigin, key};
use crate::model::config::{Approval, Config};
use crate::model::entry::{Entry, Item, Kept, Role};
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::{Json, Node, Object};
use crate::model::time::Time;

/// Who writes a transcript's user messages.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Speaker {
    #[default]
    Person,
    Agent,
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Model {
    provider: Option<Json>,
    id: Option<Json>,
}

impl Model {
    /// The model that two members of a record name, if they name any.
    pub fn named(provider: Node<'_>, id: Node<'_>) -> Option<Self> {
        let value = |node: Node<'_>| node.string().filter(|text| !text.is_empty()).map(|text| Json::of(&text));
        Some(Self { provider: value(provider), id: value(id) }).filter(|model| *model != Self::default())
    }

    /// The agent records no approval mode, which gives the strictest.
    pub fn config(&self) -> Config {
        let approval = Some(Json::of(&Approval::Interactive));
        Config { provider: self.provider.clone(), model: self.id.clone(), approval, ..Config::default() }
    }
}

pub fn read(transcript: &mut Transcript<'_>, input: &Input) -> Result<()> {
    let start = |_: &mut Transcript<'_>| Ok(Reader::default());
    transcript.read_main_file(input, start, |reader, transcript, record| reader.record(transcript, input, record))?;
    Ok(())
}

/// Reads only the conversation. It is for a program that runs pi and stores the attributes and the config itself, as
/// bobbit does. Returns the last model.
pub fn read_hosted(transcript: &mut Transcript<'_>, input: &Input, speaker: Speaker) -> Result<Model> {
    let mut reader = Reader { is_hosted: true, speaker, ..Reader::default() };
    transcript.read_lines(input, |transcript, record| reader.record(transcript, input, record))?;
    Ok(reader.models[reader.model(reader.tip)].clone())
}

/// Where a transcript ends.
pub struct End {
    pub has_header: bool,
    pub has_links: bool,
    /// The id of the record that ends the active branch.
    pub leaf: Option<String>,
}

pub fn end(input: &Input) -> Result<End> {
    let (mut reader, mut ignore, mut ids) = (Reader::default(), |_| Ok(()), Vec::new());
    Transcript::new(&mut ignore, input.path.clone()).read_lines(input, |transcript, record| {
        if record.tag("type") != "leaf" {
            ids.extend(record.get("id").string());
        }
        reader.record(transcript, input, record)
    })?;
    let leaf = ids.into_iter().rfind(|id| reader.tip.is_some() && reader.find(id) == reader.tip);
    Ok(End { has_header: reader.has_header, has_links: leaf.is_some() || reader.tip.is_none(), leaf })
}

/// What is remembered about a record, so that later records can follow it. It is known by its index in
/// [`Reader::links`].
#[derive(Default, Serialize, Deserialize)]
struct Link {
    parent: Option<usize>,
    /// The entry that its children follow: its last entry, or its parent's `end` if it has none.
    end: Option<AddedEntry>,
    /// The model on its branch, by its index in [`Reader::models`].
    model: usize,
    /// Tells a repeated record from another with the same id.
    content: Key,
    place: Place,
}

/// A `context_edit`: the link that it changes, and where its own record is.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Edit {
    target: usize,
    place: Place,
}

#[derive(Default, Serialize, Deserialize)]
struct Reader {
    is_hosted: bool,
    speaker: Speaker,
    has_header: bool,
    /// Whether the file began in version 1 of the format, without ids. pi adds random ids to such a file later, so our
    /// entry ids are made from positions instead.
    began_without_ids: bool,
    /// Version 1 names a model in its header.
    first_model: usize,
    /// Each change of model.
    models: List<Model>,
    /// When the file was made, if it is a fork. What is older was copied.
    forked_at: Option<Time>,
    links: List<Link>,
    by_id: Map<usize>,
    /// The link of each record in the order of the file, by which version 1 addresses them.
    by_position: List<Option<usize>>,
    tip: Option<usize>,
    edits: BranchEdits<Edit>,
    /// How many of the reported problems have been taken as the cause of a missing record.
    problems_explained: u64,
}

impl ReaderState for Reader {
    fn tables(&mut self) -> Vec<&mut dyn Table> {
        vec![self.models.table(), self.links.table(), self.by_id.table(), self.by_position.table()]
    }
}

impl Reader {
    fn record(&mut self, transcript: &mut Transcript<'_>, input: &Input, record: &Object<'_>) -> Result<()> {
        if let Some(header) = Header::of(record) {
            if self.by_position.is_empty() {
                self.header(transcript, header, record);
            }
            self.by_position.push(None);
            return Ok(());
        }
        if self.by_position.is_empty() {
            if !self.follows_damage(transcript) {
                transcript.problem("the file does not start with a session header");
            }
            self.first_model = self.models.push(Model::default());
            self.by_position.push(None);
        }

        let link = match &*record.tag("type") {
            "leaf" => self.select_leaf(transcript, record),
            _ => self.link(transcript, input, record)?,
        };
        if let Some((id, link)) = record.get("id").str().zip(link) {
            self.by_id.insert(Key::of(&*id), link);
        }
        self.by_position.push(link);
        self.tip = link;
        self.configure(transcript, self.model(link), record)?;
        transcript.rewind(self.end(link))?;
        let changed: BTreeSet<_> = self.edits.update(transcript).into_iter().map(|(edit, _)| edit.target).collect();
        changed.into_iter().try_for_each(|target| self.apply_last_edit(transcript, input, target))
    }

    /// Of the edits of the record `target` on the active branch, the last one counts.
    fn apply_last_edit(&self, transcript: &mut Transcript<'_>, input: &Input, target: usize) -> Result<()> {
        let Link { parent, end, place, .. } = self.links[target];
        let count = transcript.branch(end).take_while(|&entry| Some(entry) > self.end(parent)).count();
        let edit = self.edits.in_force().rfind(|edit| edit.target == target);
        let edit = edit.map(|edit| context_edit::record_at(input, edit.place)).transpose()?;
        context_edit::apply(
            transcript,
            &transcript.last_entries(end, count),
            &context_edit::record_at(input, place)?.node().object(),
            edit.as_ref().map(|edit| edit.node().object()).as_ref(),
        )
    }

    fn header(&mut self, transcript: &mut Transcript<'_>, header: Header, record: &Object<'_>) {
        self.has_header = true;
        if let Some(version) = record.get("version").u64().filter(|&version| version > super::FILE_VERSION) {
            transcript.unknown(&format!("session of version {version}"));
        }
        self.began_without_ids = !record.has("version") || record.has("thinkingLevel");
        self.first_model =
            self.models.push(Model::named(record.get("provider"), record.get("modelId")).unwrap_or_default());
        self.forked_at = if header.original.is_some() { header.at.clone() } else { None };
        if !self.is_hosted {
            let origin = header.original.as_deref().map(base_name).and_then(id_in_name);
            let origin = origin.map(|id| SessionId::imported(Pi.name(), id, ""));
            transcript.set(key::CWD, &header.cwd);
            // A fork starts with its first entry, which is older than its header.
            let created_at = if self.forked_at.is_some() { None } else { header.at };
            transcript.set(key::CREATED_AT, &created_at.map(|at| at.normalized()));
            transcript.set(key::FORKED_FROM, &origin.map(|session_id| ForkOrigin { session_id, entry_id: None }));
        }
    }

    fn select_leaf(&self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Option<usize> {
        self.find(&record.get("targetId").str()?).or_else(|| {
            transcript.problem("the record selects a leaf that is not in the file, so the branch stays");
            self.tip
        })
    }

    /// Adds a record's entries to the tree.
    fn link(&mut self, transcript: &mut Transcript<'_>, input: &Input, record: &Object<'_>) -> Result<Option<usize>> {
        let id = record.get("id").string();
        let content =
            Key::of(Hash::of_parts(&["type", "timestamp", "message"].map(|key| record.get(key).text().as_bytes())).0);
        // On resuming a file without a reply, the agent appends all of it again.
        if let Some(first) = id.as_ref().and_then(|id| self.find(id)).filter(|&at| self.links[at].content == content) {
            return Ok(Some(first));
        }
        let name = match id {
            Some(id) if !self.began_without_ids => id,
            _ => format!("#{}", self.by_position.len()),
        };
        let at = record.get("timestamp").time();
        let is_before_fork =
            at.as_ref().zip(self.forked_at.as_ref()).is_some_and(|(at, fork)| at.instant() < fork.instant());
        transcript.set_inheriting(is_before_fork);

        let parent = self.parent(transcript, record, &name)?;
        let message = record.get("message").object();
        let model = self.model_after(parent, record, &message);
        self.configure(transcript, model, record)?;

        let mut entries = self.entries(transcript, record, parent);
        let edited = if record.tag("type") == "context_edit" { self.find(&record.tag("targetId")) } else { None };
        if let Some(target) = edited {
            let target = context_edit::record_at(input, self.links[target].place)?;
            entries.push(context_edit::event(transcript, record, &target.node().object()));
        }
        match (message::usage(&message).or_else(|| message::usage(record)), entries.first_mut()) {
            (usage, Some(entry)) => entry.usage = usage,
            (Some(usage), None) => transcript.usage(usage, at.clone())?,
            (None, None) => {}
        }
        let mut end = self.end(parent);
        for mut entry in entries {
            if let Item::Message { role: Role::User, synthetic, .. } = &mut entry.item {
                *synthetic |= self.speaker == Speaker::Agent;
            }
            if let Some(prompt) = entry.item.as_prompt() {
                transcript.title_from_prompt(prompt, &wrappers::typed(prompt).unwrap_or_default());
            }
            end = Some(transcript.add(end, &name, Entry { at: at.clone(), ..entry })?);
        }
        let place = transcript.line_start();
        if let Some((target, event)) = edited.zip(end) {
            self.edits.add(Edit { target, place }, event);
            self.apply_last_edit(transcript, input, target)?;
        }
        Ok(Some(self.links.push(Link { parent, end, model, content, place })))
    }

    fn entries(&self, transcript: &mut Transcript<'_>, record: &Object<'_>, parent: Option<usize>) -> Vec<Entry> {
        let text = |key| record.get(key).string().filter(|text| !text.trim().is_empty());
        match &*record.tag("type") {
            "message" | "custom_message" => return message::of_record(transcript, record),
            "compaction" => {
                let kept = self.kept(transcript, record, parent);
                return vec![Item::handoff(text("summary").unwrap_or_default(), kept).into()];
            }
            "branch_summary" => {
                return Vec::from_iter(text("summary").map(|summary| Item::synthetic(Role::User, summary).into()));
            }
            "session_info" if !self.is_hosted => transcript.set(key::TITLE, &text("name")),
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => transcript.unknown(kind),
        }
        Vec::new()
    }

    /// What a record follows. A parent that is missing is replaced by a gap after the tip.
    fn parent(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>, name: &str) -> Result<Option<usize>> {
        let Some(named) = record.member("parentId") else { return Ok(self.tip) };
        let Some(id) = named.str().filter(|id| !id.is_empty()) else { return Ok(None) };
        if let Some(parent) = self.find(&id) {
            return Ok(Some(parent));
        }
        if !self.follows_damage(transcript) {
            transcript.problem("the record's parent is not in the file, so it follows the record before it");
        }
        let end = transcript.tip().map(|_| transcript.bridge_gap(name)).transpose()?;
        self.by_id.insert(Key::of(&*id), self.links.len());
        Ok(Some(self.links.push(Link { parent: self.tip, end, model: self.model(self.tip), ..Link::default() })))
    }

    /// Whether a damaged line that has been reported explains one more missing record.
    fn follows_damage(&mut self, transcript: &Transcript<'_>) -> bool {
        let count = transcript.problem_count();
        let is_explained = count > self.problems_explained;
        // If it is not, the caller reports a problem, which explains nothing further.
        self.problems_explained += 1;
        is_explained
    }

    /// What a compaction that follows `parent` keeps. The record that it names may have no entry of its own.
    fn kept(&self, transcript: &Transcript<'_>, record: &Object<'_>, parent: Option<usize>) -> Kept {
        let first = match record.get("firstKeptEntryIndex").u64() {
            Some(position) => usize::try_from(position).ok().and_then(|position| self.by_position[position]),
            None => self.find(&record.tag("firstKeptEntryId")),
        };
        let mut branch = std::iter::successors(parent, |&link| self.links[link].parent);
        let Some(first) = first.filter(|&first| branch.find(|&link| link <= first) == Some(first)) else {
            return Kept::Nothing {};
        };
        transcript.keep_after(self.end(self.links[first].parent), self.end(parent))
    }

    fn model_after(&mut self, parent: Option<usize>, record: &Object<'_>, message: &Object<'_>) -> usize {
        let named = match (&*record.tag("type"), &*message.tag("role")) {
            ("model_change", _) => Model::named(record.get("provider"), record.get("modelId")),
            ("message", "assistant") => Model::named(message.get("provider"), message.get("model")),
            _ => None,
        };
        let before = self.model(parent);
        named.filter(|named| *named != self.models[before]).map_or(before, |named| self.models.push(named))
    }

    fn configure(&self, transcript: &mut Transcript<'_>, model: usize, record: &Object<'_>) -> Result<()> {
        if self.is_hosted {
            Ok(())
        } else {
            transcript.configure(self.models[model].config(), record.get("timestamp").time())
        }
    }

    fn find(&self, id: &str) -> Option<usize> {
        self.by_id.get(Key::of(id)).copied()
    }

    fn end(&self, link: Option<usize>) -> Option<AddedEntry> {
        self.links[link?].end
    }

    fn model(&self, link: Option<usize>) -> usize {
        link.map_or(self.first_model, |link| self.links[link].model)
    }
}
