//! Turns the tree of records in one transcript into the tree of entries that the agent would resume.

use std::collections::HashMap;

use super::{BOOKKEEPING, approval_of, message, permission_mode_of};
use crate::formats::input::Input;
use crate::formats::transcript::{Added, Transcript};
use crate::model::attribute::key;
use crate::model::config::Config;
use crate::model::entry::{Entry, Item, Kept, Role};
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::json::{Json, Node, Object};
use crate::model::time::Time;
use crate::model::usage::{Tokens, Usage, Usd};

/// Who writes a transcript's user messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Speaker {
    Person,
    Agent,
}

pub fn read(transcript: &mut Transcript<'_>, input: &Input, speaker: Speaker) -> Result<()> {
    let mut reader = Reader { is_subagent: speaker == Speaker::Agent, ..Reader::default() };
    transcript.read_lines(input, |transcript, record| reader.record(transcript, record))?;
    let mut gaps: Vec<_> = reader.awaited.into_values().filter_map(|gap| gap.unexplained_at).collect();
    gaps.sort_unstable();
    for line in gaps {
        let message = "the record's parent is not in the file, so it follows the record before it";
        transcript.problem_in(input.path.clone(), Some(line), message);
    }
    Ok(())
}

/// The uuid of a record that ends the active branch.
pub fn leaf(input: &Input) -> Result<Option<String>> {
    let (mut reader, mut ignore, mut uuids) = (Reader::default(), |_| Ok(()), Vec::new());
    let mut transcript = Transcript::new(&mut ignore, input.path.clone());
    transcript.read_lines(input, |transcript, record| {
        uuids.extend(record.get("uuid").string().filter(|_| record.member("parentUuid").is_some()));
        reader.record(transcript, record)
    })?;
    let end = |uuid: &String| reader.links.get(&Hash::of(uuid.as_bytes()).prefix()).and_then(|link| link.end);
    Ok(uuids.into_iter().rfind(|uuid| end(uuid) == transcript.tip()))
}

/// Stands for a uuid or a message id, of which a big file has too many to keep as text.
type Key = [u8; 8];

fn key_of(id: Node<'_>) -> Option<Key> {
    id.str().map(|id| Hash::of(id.as_bytes()).prefix())
}

/// A record that others can name as their parent.
#[derive(Clone, Copy, Default)]
struct Link {
    /// Its last entry. A record without any passes on its parent's.
    end: Option<Added>,
    /// How many entries it has.
    entries: u32,
    /// The reply that it is a part or a result of.
    reply: Option<u32>,
    /// Tells a repeated record from a rewritten one.
    content: Key,
}

/// One model reply. The agent writes each block as a record, and each result as a child of its own
/// call, so parallel calls fork the tree. The model saw them all in one row, and so they are joined.
#[derive(Default)]
struct Reply {
    id: Option<Key>,
    end: Option<Added>,
    has_calls: bool,
}

/// A parent that has been named but not seen.
struct Gap {
    child: Key,
    /// The child's line, unless a damaged line that was reported explains the gap.
    unexplained_at: Option<u64>,
}

/// What a compaction boundary says about the summary that follows it.
struct Boundary {
    kept: Vec<Added>,
    summary_last: bool,
    last_kept: Option<Key>,
}

#[derive(Default)]
struct Reader {
    is_subagent: bool,
    links: HashMap<Key, Link>,
    replies: Vec<Reply>,
    awaited: HashMap<Key, Gap>,
    boundary: Option<Boundary>,
    /// The agent puts kept records after their summary, so a child of the last one follows the summary.
    continued_by: HashMap<Key, Added>,
    /// Every block of a reply repeats its usage, and the last is the most complete.
    counted: HashMap<Key, Tokens>,
    problems_explained: u64,
    /// When the first prompt was queued. A fork starts with that, and then copies its older history.
    started_at: Option<Time>,
    model: Option<String>,
    permission_mode: Option<String>,
    /// The cost reported last, and that of earlier runs whose counter has started again.
    cost: (f64, f64),
}

impl Reader {
    fn record(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<()> {
        let text = |key| record.get(key).string().filter(|text| !text.trim().is_empty());
        match &*record.tag("type") {
            "user" | "assistant" => return self.message(transcript, record),
            "attachment" if record.get("attachment").object().tag("type") == "queued_command" => {
                return self.message(transcript, record);
            }
            "system" if record.tag("subtype") == "compact_boundary" => {
                return self.compact_boundary(transcript, record);
            }
            "custom-title" => transcript.set(key::TITLE, &text("customTitle")),
            "ai-title" => transcript.set(key::AUTO_TITLE, &text("aiTitle")),
            "tag" => transcript.set(key::TAGS, &text("tag").map(|tag| [tag])),
            "permission-mode" => {
                self.permission_mode = text("permissionMode");
                self.configure(transcript, None)?;
            }
            "queue-operation" if self.links.is_empty() && self.started_at.is_none() => {
                self.started_at = record.get("timestamp").time();
            }
            "last-prompt" => self.select_leaf(transcript, record)?,
            "cost-state" => self.cost_state(transcript, record)?,
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => transcript.unknown(kind),
        }
        // It adds no entry, so it cannot choose the branch, but the chain may run through it.
        if let Some(own) = key_of(record.get("uuid")).filter(|own| !self.links.contains_key(own)) {
            let parent = self.parent(transcript, record, own)?;
            self.link(own, Link { entries: 0, ..parent });
        }
        Ok(())
    }

    fn message(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<()> {
        let message = record.get("message").object();
        let is_reply = record.tag("type") == "assistant";
        let content = message.member("content").unwrap_or_else(|| record.get("attachment").object().get("prompt"));
        if content.is_null() {
            transcript.problem("the record has no content");
        }
        let uuid = record.get("uuid").string().unwrap_or_else(|| "without uuid".to_owned());
        let own = key_of(record.get("uuid")).unwrap_or_default();
        let at = record.get("timestamp").time();
        let is_sidechain = record.get("isSidechain").is_true();
        self.is_subagent |= is_sidechain && transcript.tip().is_none();
        let mut entries = self.entries(transcript, record, content, at.as_ref());

        let fingerprint = Hash::of(content.text().as_bytes()).prefix();
        if let Some(&first) = self.links.get(&own).filter(|_| record.has("uuid")) {
            self.link(own, Link { content: fingerprint, ..first });
            return if first.content == fingerprint { Ok(()) } else { rewrite(transcript, first, entries) };
        }

        let is_older = matches!((&at, &self.started_at), (Some(at), Some(start)) if at.instant() < start.instant());
        transcript.inheriting =
            record.has("forkedFrom") || is_older && (transcript.inheriting || transcript.tip().is_none());
        transcript.set_once(key::CWD, &record.get("cwd").string().filter(|cwd| !cwd.is_empty()));
        let model = message.get("model").string().filter(|model| model != "<synthetic>");
        let is_aside = is_sidechain && !self.is_subagent;
        if !is_aside {
            self.model = model.clone().or(self.model.take());
            self.permission_mode = record.get("permissionMode").string().or(self.permission_mode.take());
            self.configure(transcript, at.clone())?;
        }
        if let Some(usage) = self.uncounted_usage(&message, model) {
            match entries.first_mut() {
                Some(entry) => entry.usage = Some(usage),
                None => transcript.usage(usage, at)?,
            }
        }

        let parent = self.parent(transcript, record, own)?;
        let tip = transcript.tip();
        let is_meta = record.get("isMeta").is_true();
        let reply = self.reply_of(parent, is_reply.then(|| key_of(message.get("id"))), is_meta, &entries);
        let mut link = Link { end: parent.end, entries: entries.len() as u32, reply, content: fingerprint };
        for mut entry in entries {
            let mut last_kept = None;
            if let Item::Anchor { kept, .. } = &mut entry.item
                && let Some(boundary) = self.boundary.take()
            {
                *kept = boundary.kept(transcript, link.end, &uuid);
                last_kept = boundary.last_kept;
            }
            link.end = Some(transcript.add(link.end, &uuid, entry)?);
            self.continued_by.extend(last_kept.zip(link.end));
        }
        if let Some(reply) = reply {
            self.replies[reply as usize].end = link.end;
        }
        self.link(own, link);
        if is_aside || is_meta && parent.end != tip { transcript.rewind(tip) } else { Ok(()) }
    }

    fn entries(
        &self,
        transcript: &mut Transcript<'_>,
        record: &Object<'_>,
        content: Node<'_>,
        at: Option<&Time>,
    ) -> Vec<Entry> {
        let role = if record.tag("type") == "assistant" { Role::Assistant } else { Role::User };
        let mut items = match content {
            _ if record.get("isCompactSummary").is_true() => {
                vec![Item::handoff(message::content(transcript, content), Kept::Nothing {})]
            }
            _ => message::items(transcript, role, content),
        };
        let is_not_a_person = self.is_subagent
            || ["isMeta", "isSidechain"].iter().any(|flag| record.get(flag).is_true())
            || record.get("promptSource").str().is_some_and(|source| source == "system")
            || items.iter().any(|item| matches!(item, Item::ToolResult { .. }));
        for item in &mut items {
            if let Item::Message { role: Role::User, content, synthetic } = item {
                *synthetic = is_not_a_person || message::is_injected(content);
                if self.is_subagent {
                    transcript.set_once(key::AUTO_TITLE, &content.excerpt());
                }
            }
        }
        let meta = message::meta(record);
        items.into_iter().map(|item| Entry { at: at.cloned(), meta: meta.clone(), ..item.into() }).collect()
    }

    /// What a record follows.
    fn parent(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>, own: Key) -> Result<Link> {
        let at_tip = Link { end: transcript.tip(), ..Link::default() };
        let Some(named) = record.member("parentUuid").filter(|_| !self.awaited.contains_key(&own)) else {
            return Ok(at_tip);
        };
        let Some(parent) = key_of(named) else { return Ok(Link::default()) };
        if let Some(link) = self.resolve(parent) {
            return Ok(link);
        }
        if at_tip.end.is_none() {
            return Ok(at_tip);
        }
        let follows_damage = transcript.problem_count() > self.problems_explained;
        self.problems_explained += u64::from(follows_damage);
        self.awaited
            .entry(parent)
            .or_insert(Gap { child: own, unexplained_at: transcript.line().filter(|_| !follows_damage) });
        let end = Some(transcript.bridge_gap(&record.tag("uuid"))?);
        // What was lost may be a part of the reply at the tip, whose other parts must stay in one row.
        let Some(open) = self.replies.last_mut().filter(|reply| reply.end == at_tip.end) else {
            return Ok(Link { end, ..at_tip });
        };
        open.end = end;
        Ok(Link { end, reply: Some(self.replies.len() as u32 - 1), ..at_tip })
    }

    /// The record `key`, taking what follows any part of a reply to follow all of it.
    fn resolve(&self, key: Key) -> Option<Link> {
        if let Some(&summary) = self.continued_by.get(&key) {
            return Some(Link { end: Some(summary), ..Link::default() });
        }
        let link = *self.links.get(&key)?;
        Some(Link { end: link.reply.map_or(link.end, |reply| self.replies[reply as usize].end), ..link })
    }

    fn link(&mut self, own: Key, link: Link) {
        self.links.insert(own, link);
        // A parent written after its child has been put after it, so the child's children follow both.
        if let Some(gap) = self.awaited.remove(&own) {
            self.links.insert(gap.child, Link { entries: 0, ..link });
        }
    }

    /// The reply that a record belongs to. `message_id` is given for an assistant's record.
    fn reply_of(
        &mut self,
        parent: Link,
        message_id: Option<Option<Key>>,
        is_meta: bool,
        entries: &[Entry],
    ) -> Option<u32> {
        let has = |test: fn(&Item) -> bool| entries.iter().any(|entry| test(&entry.item));
        let current = parent.reply.map(|index| (index, &self.replies[index as usize]));
        let Some(id) = message_id else {
            let is_result = has(|item| matches!(item, Item::ToolResult { .. }));
            return current.filter(|(_, reply)| is_result || is_meta && reply.has_calls).map(|(index, _)| index);
        };
        let index = current.filter(|(_, reply)| id.is_some() && reply.id == id).map(|(index, _)| index);
        let index = index.unwrap_or_else(|| {
            self.replies.push(Reply { id, ..Reply::default() });
            self.replies.len() as u32 - 1
        });
        self.replies[index as usize].has_calls |= has(|item| matches!(item, Item::ToolCall { .. }));
        Some(index)
    }

    fn compact_boundary(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<()> {
        let metadata = record.get("compactMetadata").object();
        let (listed, segment) = (metadata.get("preservedMessages").object(), metadata.get("preservedSegment").object());
        let entries_of = |uuid: Node<'_>| {
            let link = key_of(uuid).and_then(|key| self.links.get(&key)).copied().unwrap_or_default();
            transcript.last_entries(link.end, link.entries as usize)
        };
        let uuids = listed.get("uuids").array();
        let last_kept = uuids.last().copied().or(segment.member("tailUuid")).and_then(key_of);
        let mut kept: Vec<_> = uuids.into_iter().flat_map(entries_of).collect();
        if !listed.has("uuids")
            && let Some(&head) = entries_of(segment.get("headUuid")).first()
            && let Some(tail) = last_kept.and_then(|key| self.resolve(key))
        {
            kept = transcript.branch(tail.end).take_while(|&entry| entry >= head).collect();
            kept.reverse();
        }

        let logical_parent = key_of(record.get("logicalParentUuid")).and_then(|key| self.resolve(key));
        let end = logical_parent.map_or(transcript.tip(), |link| link.end).max(kept.iter().copied().max());
        let anchor = listed.member("anchorUuid").or(segment.member("anchorUuid")).and_then(key_of);
        let own = key_of(record.get("uuid"));
        self.boundary = Some(Boundary { kept, summary_last: anchor.is_some() && anchor == own, last_kept });
        self.link(own.unwrap_or_default(), Link { end, ..Link::default() });
        Ok(())
    }

    /// Another branch's record selects that branch. An ancestor cuts the history only if that is explicit.
    fn select_leaf(&self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<()> {
        match key_of(record.get("leafUuid")).and_then(|leaf| self.resolve(leaf)?.end) {
            Some(leaf) if record.get("explicit").is_true() || !transcript.leads_to(leaf, transcript.tip()) => {
                transcript.rewind(Some(leaf))
            }
            _ => Ok(()),
        }
    }

    fn configure(&self, transcript: &mut Transcript<'_>, at: Option<Time>) -> Result<()> {
        let approval = approval_of(self.permission_mode.as_deref().unwrap_or_default());
        let finer_mode = self.permission_mode.as_ref().filter(|mode| *mode != permission_mode_of(approval));
        let config = Config {
            provider: Some(Json::of("anthropic")),
            model: self.model.as_ref().map(Json::of),
            approval: Some(Json::of(&approval)),
            settings: finer_mode.map(|mode| Json::of(&serde_json::json!({ "permissionMode": mode }))),
            ..Config::default()
        };
        transcript.configure(config, at)
    }

    fn uncounted_usage(&mut self, message: &Object<'_>, model: Option<String>) -> Option<Usage> {
        let mut tokens = message::tokens(&message.get("usage").as_object()?);
        if let Some(id) = key_of(message.get("id")) {
            let counted = self.counted.entry(id).or_default();
            tokens = tokens.beyond(*counted);
            *counted = counted.plus(tokens);
        }
        (!tokens.is_zero()).then(|| Usage { model, ..tokens.into() })
    }

    fn cost_state(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<()> {
        let (last, earlier_runs) = self.cost;
        let reported = record.get("totalCostUSD").f64().filter(|&usd| usd > 0.0 && usd != last);
        let Some(reported) = reported.filter(|_| !record.get("hasUnknownModelCost").is_true()) else { return Ok(()) };
        self.cost = (reported, if reported < last { earlier_runs + last } else { earlier_runs });
        Usd::new(reported + self.cost.1).map_or(Ok(()), |total| transcript.total_cost(total))
    }
}

/// Of two records with one uuid, the agent uses the later.
fn rewrite(transcript: &mut Transcript<'_>, first: Link, entries: Vec<Entry>) -> Result<()> {
    let old = transcript.last_entries(first.end, first.entries as usize);
    if old.len() != entries.len() {
        transcript.problem("the record repeats a uuid with other blocks; the first is used");
        return Ok(());
    }
    old.into_iter().zip(entries).try_for_each(|(old, new)| transcript.revise(old, new))
}

impl Boundary {
    /// What the summary that follows `parent`, and is made from `uuid`, keeps.
    fn kept(&self, transcript: &Transcript<'_>, parent: Option<Added>, uuid: &str) -> Kept {
        let on_branch = self.kept.iter().filter(|&&entry| transcript.leads_to(entry, parent));
        let mut keep: Vec<_> = on_branch.map(|&entry| transcript.id(entry)).collect();
        if keep.is_empty() {
            return Kept::Nothing {};
        }
        keep.extend(self.summary_last.then(|| transcript.next_id(uuid)));
        Kept::Listed { keep }
    }
}
