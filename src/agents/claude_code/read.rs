//! Turns the tree of records in one transcript into the tree of entries that the agent would resume.

use serde::{Deserialize, Serialize};

use super::compaction::Boundary;
use super::early_results::{Waiting, is_result};
use super::links::{Link, Links, key_of};
use super::usage::Counter;
use super::{BOOKKEEPING, approval_of, message, permission_mode_of};
use crate::agents::kit::{AgentCopy, Input, Key, Resumable, Table, Transcript};
use crate::model::attribute::key;
use crate::model::config::Config;
use crate::model::entry::{Entry, Item, Kept, Role};
use crate::model::error::Result;
use crate::model::json::{Json, Node, Object};
use crate::model::problem::{FileProblem, ProblemCode};
use crate::model::time::Time;

pub fn read(transcript: &mut Transcript<'_>, copy: &AgentCopy) -> Result<()> {
    let (main, is_subagent) = (copy.main()?, copy.parent.is_some());
    let task = copy.sources.iter().find(|source| is_subagent && source.name.as_str().ends_with(".meta.json"));
    let task = transcript.read_sidecar(task.map(|source| &source.input))?;
    let start = |transcript: &mut Transcript<'_>| {
        task.iter().for_each(|task| describe_task(transcript, task));
        Ok(Reader { is_subagent, ..Reader::default() })
    };
    let reader = transcript.follow(main, start, Reader::take)?;
    if let Some(result) = reader.waiting.first() {
        let message = "the file ends before the call of this tool result, so the records from here on wait for that";
        transcript.report(FileProblem::new(&main.path, result.line, ProblemCode::Unfinished, message));
    }
    // The sidecar may be newer than the bookmark.
    task.iter().for_each(|task| describe_task(transcript, task));
    for line in reader.links.unexplained_gaps() {
        let message = "the record's parent is not in the file, so it follows the record before it";
        transcript.problem_in(main.path.clone(), Some(line), message);
    }
    if let Some(sidecar) = transcript.read_sidecar(copy.source(&format!("{}/custom-title.json", copy.native_id)))? {
        transcript.set_once(key::TITLE, &sidecar.node().object().get("customTitle").string());
    }
    Ok(())
}

/// Takes a subagent's attributes from what the agent noted about its task.
fn describe_task(transcript: &mut Transcript<'_>, task: &Json) {
    let fields = task.node().object();
    transcript.set(key::PERSONA, &fields.get("agentType").string());
    if let Some(description) = fields.get("description").string() {
        transcript.set(key::AUTO_TITLE, &description);
    }
    transcript.set(key::METADATA, task);
}

/// The uuid of a record that ends the active branch.
pub fn leaf(input: &Input) -> Result<Option<String>> {
    let (mut reader, mut ignore, mut uuids) = (Reader::default(), |_| Ok(()), Vec::new());
    let mut transcript = Transcript::new(&mut ignore, input.path.clone());
    transcript.read_lines(input, |transcript, record| {
        uuids.extend(record.get("uuid").string().filter(|_| record.member("parentUuid").is_some()));
        reader.take(transcript, record)
    })?;
    let end = |uuid: &String| reader.links.get(Key::of(uuid)).and_then(|link| link.end);
    Ok(uuids.into_iter().rfind(|uuid| end(uuid) == transcript.tip()))
}

#[derive(Default, Serialize, Deserialize)]
struct Reader {
    is_subagent: bool,
    links: Links,
    waiting: Waiting,
    boundary: Option<Boundary>,
    counter: Counter,
    /// When the first prompt was queued. A fork starts with that, and then copies its older history.
    started_at: Option<Time>,
    model: Option<String>,
    permission_mode: Option<String>,
}

impl Resumable for Reader {
    fn tables(&mut self) -> Vec<&mut dyn Table> {
        self.links.tables().into_iter().chain([self.counter.counted.table()]).collect()
    }
}

impl Reader {
    fn take(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<()> {
        let is_early_result = self.links.awaits_parent(transcript, record) && is_result(record);
        // A record without a uuid, such as a title, is not a part of the chain.
        if !is_early_result && (self.waiting.first().is_none() || !record.has("uuid")) {
            self.record(transcript, record)
        } else if self.waiting.hold(transcript.line(), record, is_early_result) {
            self.stop_waiting(transcript)
        } else {
            Ok(())
        }
    }

    fn stop_waiting(&mut self, transcript: &mut Transcript<'_>) -> Result<()> {
        while let Some(held) = self.waiting.release() {
            transcript.at_line(held.line, |transcript| self.record(transcript, &held.record.node().object()))?;
        }
        Ok(())
    }

    fn record(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<()> {
        let text = |key| record.get(key).string().filter(|text| !text.trim().is_empty());
        match &*record.tag("type") {
            "user" | "assistant" => return self.message(transcript, record),
            "attachment" if record.get("attachment").object().tag("type") == "queued_command" => {
                return self.message(transcript, record);
            }
            "system" if record.tag("subtype") == "compact_boundary" => {
                self.boundary = Some(Boundary::read(transcript, &mut self.links, record));
                return Ok(());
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
            // The SDK sends what a subagent's sidecar file holds as one more line, to which it adds a type.
            "agent_metadata" if self.is_subagent => describe_task(transcript, &record.keeping(|key| key != "type")),
            "last-prompt" => self.select_leaf(transcript, record)?,
            "cost-state" => self.counter.total_cost(record).map_or(Ok(()), |total| transcript.total_cost(total))?,
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => transcript.unknown(kind),
        }
        // It adds no entry, so it cannot choose the branch, but the chain may run through it.
        if let Some(own) = key_of(record.get("uuid")).filter(|&own| self.links.get(own).is_none()) {
            let parent = self.links.parent(transcript, record, own)?;
            self.links.insert(own, Link { entries: 0, ..parent });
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

        let fingerprint = Key::of(content.text());
        if let Some(first) = self.links.get(own).filter(|_| record.has("uuid")) {
            self.links.insert(own, Link { content: fingerprint, ..first });
            return if first.content == fingerprint { Ok(()) } else { rewrite(transcript, first, entries) };
        }

        let is_older = matches!((&at, &self.started_at), (Some(at), Some(start)) if at.instant() < start.instant());
        transcript.set_inheriting(
            record.has("forkedFrom") || is_older && (transcript.is_inheriting() || transcript.tip().is_none()),
        );
        transcript.set_once(key::CWD, &record.get("cwd").string().filter(|cwd| !cwd.is_empty()));
        let model = message.get("model").string().filter(|model| model != "<synthetic>");
        let is_aside = is_sidechain && !self.is_subagent;
        if !is_aside {
            self.model = model.clone().or(self.model.take());
            self.permission_mode = record.get("permissionMode").string().or(self.permission_mode.take());
            self.configure(transcript, at.clone())?;
        }
        if let Some(usage) = self.counter.message(&message, model) {
            match entries.first_mut() {
                Some(entry) => entry.usage = Some(usage),
                None => transcript.usage(usage, at)?,
            }
        }

        let parent = self.links.parent(transcript, record, own)?;
        let tip = transcript.tip();
        let is_meta = record.get("isMeta").is_true();
        let reply = self.links.reply_of(parent, is_reply.then(|| key_of(message.get("id"))), is_meta, &entries);
        let mut link = Link { end: parent.end, entries: entries.len() as u32, reply, content: fingerprint };
        for mut entry in entries {
            let mut last_kept = None;
            if let Item::Anchor { kept, .. } = &mut entry.item
                && let Some(boundary) = self.boundary.take()
            {
                *kept = boundary.kept(transcript, link.end, &uuid);
                last_kept = boundary.last_kept;
            }
            let added = transcript.add(link.end, &uuid, entry)?;
            link.end = Some(added);
            if let Some(last_kept) = last_kept {
                self.links.continue_after(last_kept, added);
            }
        }
        if let Some(reply) = reply {
            self.links.extend_reply(reply, link.end);
        }
        self.links.insert(own, link);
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

    /// Another branch's record selects that branch. An ancestor cuts the history only if that is explicit.
    fn select_leaf(&self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<()> {
        match key_of(record.get("leafUuid")).and_then(|leaf| self.links.resolve(leaf)?.end) {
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
