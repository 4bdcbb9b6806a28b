//! Reads one Claude Code transcript. Its records form a tree, and so do the entries made from them. The active branch
//! is the one that Claude Code would resume.

use serde::{Deserialize, Serialize};

use super::compaction::Boundary;
use super::early_records::{HeldRecords, can_wait};
use super::links::{Link, Links, key_of};
use super::usage::Counter;
use super::wrappers::{WRAPPERS, slash_command};
use super::{BOOKKEEPING, ClaudeCode, approval_of, message, permission_mode_of, spilled_output};
use crate::agents::kit::{AddedEntry, AgentCopy, BranchEdits, Input, Key, ReaderState, Table, Transcript, typed_text};
use crate::model::attribute::key;
use crate::model::config::Config;
use crate::model::entry::{Entry, Item, Kept, Role};
use crate::model::error::Result;
use crate::model::json::{Json, Node, Object};
use crate::model::problem::{FileProblem, ProblemCode};
use crate::model::time::Time;

pub fn read(transcript: &mut Transcript<'_>, copy: &AgentCopy) -> Result<()> {
    let (main, is_subagent) = (copy.main()?, copy.parent.is_some());
    let task_file = copy.sources.iter().find(|source| is_subagent && source.name.as_str().ends_with(".meta.json"));
    let task = transcript.read_side_file(task_file.map(|source| &source.input))?;
    let start = |transcript: &mut Transcript<'_>| {
        if let Some(task) = &task {
            describe_task(transcript, task);
        }
        Ok(Reader { is_subagent, ..Reader::default() })
    };
    let mut reader = transcript
        .read_main_file(main, start, |reader, transcript, record| reader.read_or_hold(transcript, copy, record))?;
    reader.release_held_reply(transcript, copy)?;
    if let Some(result) = reader.waiting.first() {
        let message = "the file ends before the call of this tool result, so the records from here on wait for that";
        transcript.report(FileProblem::new(&main.path, result.line, ProblemCode::Unfinished, message));
    }
    // The side file may be newer than the bookmark.
    if let Some(task) = &task {
        describe_task(transcript, task);
    }
    for line in reader.links.unexplained_gaps() {
        let message = "the record's parent is not in the file, so it follows the record before it";
        transcript.problem_in(main.path.clone(), Some(line), message);
    }
    if let Some(side_file) = transcript.read_side_file(copy.source(&format!("{}/custom-title.json", copy.native_id)))? {
        transcript.set_once(key::TITLE, &side_file.node().object().get("customTitle").string());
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
    let no_side_files = AgentCopy::new(&ClaudeCode, "", Vec::new());
    transcript.read_lines(input, |transcript, record| {
        if record.member("parentUuid").is_some() {
            uuids.extend(record.get("uuid").string());
        }
        reader.read_or_hold(transcript, &no_side_files, record)
    })?;
    reader.release_held_reply(&mut transcript, &no_side_files)?;
    let end = |uuid: &String| reader.links.get(Key::of(uuid)).and_then(|link| link.end);
    Ok(uuids.into_iter().rfind(|uuid| end(uuid) == transcript.tip()))
}

#[derive(Default, Serialize, Deserialize)]
struct Reader {
    is_subagent: bool,
    links: Links,
    waiting: HeldRecords,
    /// A compaction's boundary whose summary has not come yet.
    boundary: Option<Boundary>,
    counter: Counter,
    /// The last prompt or summary.
    turn_start: Option<AddedEntry>,
    /// Entries that Claude Code's chain of parents skips, although the user did not rewind. They stay on our branch,
    /// but are excluded from the window.
    bypassed: BranchEdits<AddedEntry>,
    /// The last message, if it is a slash command. It becomes a prompt if the model answers it.
    command: Option<(AddedEntry, Entry)>,
    /// When the first prompt was queued. A fork's file starts with that record, so all older records are copies.
    started_at: Option<Time>,
    model: Option<String>,
    permission_mode: Option<String>,
}

impl ReaderState for Reader {
    fn tables(&mut self) -> Vec<&mut dyn Table> {
        self.links.tables().into_iter().chain([self.counter.counted.table()]).collect()
    }
}

impl Reader {
    /// Reads `record`, or holds it back if it or an earlier record is waiting for its parent.
    fn read_or_hold(&mut self, transcript: &mut Transcript<'_>, copy: &AgentCopy, record: &Object<'_>) -> Result<()> {
        let is_early = self.links.awaits_parent(transcript, record) && can_wait(record);
        // A record without a uuid, such as a title, is not a part of the chain.
        if !is_early && (self.waiting.first().is_none() || !record.has("uuid")) {
            self.record(transcript, copy, record)
        } else if self.waiting.hold(transcript.line(), record, self.links.parent_key(record), is_early) {
            self.stop_waiting(transcript, copy)
        } else {
            Ok(())
        }
    }

    /// Call this at the end of the file. It stops waiting for a reply's parent, because the reply makes sense without
    /// that, and may be the session's last answer.
    fn release_held_reply(&mut self, transcript: &mut Transcript<'_>, copy: &AgentCopy) -> Result<()> {
        let is_reply = self.waiting.first().is_some_and(|first| first.is_reply);
        if is_reply { self.stop_waiting(transcript, copy) } else { Ok(()) }
    }

    fn stop_waiting(&mut self, transcript: &mut Transcript<'_>, copy: &AgentCopy) -> Result<()> {
        while let Some(held) = self.waiting.release() {
            transcript.at_line(held.line, |transcript| self.record(transcript, copy, &held.record.node().object()))?;
        }
        Ok(())
    }

    fn record(&mut self, transcript: &mut Transcript<'_>, copy: &AgentCopy, record: &Object<'_>) -> Result<()> {
        match &*record.tag("type") {
            "user" | "assistant" => self.message(transcript, copy, record)?,
            "attachment" if record.get("attachment").object().tag("type") == "queued_command" => {
                self.message(transcript, copy, record)?;
            }
            "system" if record.tag("subtype") == "compact_boundary" => {
                // A boundary that is written again has had its summary.
                if key_of(record.get("uuid")).is_none_or(|uuid_key| self.links.get(uuid_key).is_none()) {
                    self.boundary = Some(Boundary::read(transcript, &mut self.links, record));
                }
            }
            _ => self.bookkeeping(transcript, record)?,
        }
        for (entry, is_bypassed) in self.bypassed.update(transcript) {
            transcript.exclude(entry, is_bypassed)?;
        }
        Ok(())
    }

    fn bookkeeping(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>) -> Result<()> {
        let text = |key| record.get(key).string().filter(|text| !text.trim().is_empty());
        match &*record.tag("type") {
            "custom-title" => transcript.set(key::TITLE, &text("customTitle")),
            "ai-title" => transcript.set(key::AUTO_TITLE, &text("aiTitle")),
            "tag" => transcript.set(key::TAGS, &text("tag").map(|tag| [tag])),
            "relocated" if text("relocatedCwd").is_some() => transcript.set(key::CWD, &text("relocatedCwd")),
            "permission-mode" => {
                self.permission_mode = text("permissionMode");
                self.configure(transcript, None)?;
            }
            "queue-operation" if self.links.is_empty() && self.started_at.is_none() => {
                self.started_at = record.get("timestamp").time();
            }
            "system" if record.tag("subtype") == "local_command" => self.command = None,
            // The SDK sends what a subagent's side file holds as one more line, to which it adds a type.
            "agent_metadata" if self.is_subagent => describe_task(transcript, &record.keeping(|key| key != "type")),
            "last-prompt" => self.select_leaf(transcript, record)?,
            "cost-state" => {
                if let Some(total) = self.counter.total_cost(record) {
                    transcript.total_cost(total)?;
                }
            }
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => transcript.unknown(kind),
        }
        let Some(uuid_key) = key_of(record.get("uuid")) else { return Ok(()) };
        match self.links.get(uuid_key) {
            Some(first) => self.links.insert(uuid_key, Link { is_out_of_order: true, ..first }),
            None => self.links.pass_through(transcript, record, uuid_key)?,
        }
        Ok(())
    }

    /// Reads a record that holds conversation, and adds its entries to the tree.
    fn message(&mut self, transcript: &mut Transcript<'_>, copy: &AgentCopy, record: &Object<'_>) -> Result<()> {
        let message = record.get("message").object();
        let is_reply = record.tag("type") == "assistant";
        let content = message.member("content").unwrap_or_else(|| record.get("attachment").object().get("prompt"));
        if content.is_null() {
            transcript.problem("the record has no content");
        }
        let uuid = record.get("uuid").string().unwrap_or_else(|| "without uuid".to_owned());
        let uuid_key = key_of(record.get("uuid")).unwrap_or_default();
        let at = record.get("timestamp").time();
        let is_sidechain = record.get("isSidechain").is_true();
        self.is_subagent |= is_sidechain && transcript.tip().is_none();
        let mut entries = self.entries(transcript, record, content, at.as_ref());

        let fingerprint = Key::of(content.text());
        // The agent sometimes writes a record again, with the same content or with new.
        if record.has("uuid")
            && let Some(first) = self.links.get(uuid_key)
        {
            self.links.insert(uuid_key, Link { content: fingerprint, is_out_of_order: true, ..first });
            return if first.content == fingerprint {
                Ok(())
            } else {
                revise_repeated_record(transcript, first, entries)
            };
        }

        let is_older = matches!((&at, &self.started_at), (Some(at), Some(start)) if at.instant() < start.instant());
        transcript.set_inheriting(
            record.has("forkedFrom") || is_older && (transcript.is_inheriting() || transcript.tip().is_none()),
        );
        transcript.set_once(key::CWD, &record.get("cwd").string().filter(|cwd| !cwd.is_empty()));
        let model = message.get("model").string().filter(|model| model != "<synthetic>");
        // Old versions wrote a subagent's records into its session's file. They become a side branch.
        let is_inline_subagent = is_sidechain && !self.is_subagent;
        let is_meta = record.get("isMeta").is_true();
        if !is_inline_subagent {
            self.model = model.clone().or(self.model.take());
            self.permission_mode = record.get("permissionMode").string().or(self.permission_mode.take());
            self.configure(transcript, at.clone())?;
        }
        if !is_meta && !is_inline_subagent {
            let is_answer =
                is_reply && (message.tag("model") != "<synthetic>" || record.get("isApiErrorMessage").is_true());
            // After a slash command and its expansion comes either the model's answer or the command's own output.
            if let Some((added, entry)) = self.command.take()
                && is_answer
            {
                make_prompt(transcript, added, entry)?;
                self.turn_start = Some(added);
            }
        }
        for usage in self.counter.message(&message, model) {
            match entries.first_mut().filter(|entry| entry.usage.is_none()) {
                Some(entry) => entry.usage = Some(usage),
                None => transcript.usage(usage, at.clone())?,
            }
        }

        let mut parent = self.links.parent(transcript, record, uuid_key)?;
        let tip = transcript.tip();
        let mut bypassed = Vec::new();
        if !is_inline_subagent && !entries.is_empty() && self.bypasses_turn(transcript, parent) {
            bypassed.extend(transcript.branch(tip).take_while(|&entry| Some(entry) != parent.end));
            parent = Link { end: tip, ..Link::default() };
        } else if !is_inline_subagent && parent.end.is_none() && tip.is_some() {
            parent.end = self.clear_context(transcript, &uuid, &entries)?;
        }
        let reply = if is_reply {
            Some(self.links.reply_of_assistant_record(parent, key_of(message.get("id")), &entries))
        } else {
            self.links.reply_of_user_record(parent, is_meta, &entries)
        };
        let mut link = Link { end: parent.end, entries: 0, reply, content: fingerprint, is_out_of_order: false };
        let may_be_command = !is_reply && !is_meta && !is_sidechain && !self.is_subagent;
        for entry in entries {
            let is_command = may_be_command && entry.item.content().and_then(slash_command).is_some();
            let command = is_command.then(|| entry.clone());
            let spilled = spilled_output::file_of(&entry);
            let mut added = self.add(transcript, link.end, &uuid, entry)?;
            if let Some(command) = command {
                self.command = Some((added, command));
            }
            if let Some(name) = spilled {
                added = spilled_output::add(transcript, copy, added, &name)?;
                link.entries += 1;
            }
            for entry in bypassed.drain(..).rev() {
                self.bypassed.add(entry, added);
                transcript.exclude(entry, true)?;
            }
            link.end = Some(added);
            link.entries += 1;
        }
        if let Some(reply) = reply {
            self.links.extend_reply(reply, link.end);
        }
        self.links.insert(uuid_key, link);
        // Neither a subagent's record nor injected context changes which branch is active.
        if is_inline_subagent || (is_meta && parent.end != tip) {
            transcript.rewind(tip)?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        transcript: &mut Transcript<'_>,
        parent: Option<AddedEntry>,
        uuid: &str,
        mut entry: Entry,
    ) -> Result<AddedEntry> {
        let mut last_kept = None;
        if let Item::Anchor { kept, .. } = &mut entry.item
            && let Some(boundary) = self.boundary.take()
        {
            *kept = boundary.kept(transcript, parent, uuid);
            last_kept = boundary.last_kept;
        }
        let starts_turn = entry.item.as_prompt().is_some() || entry.item.as_handoff().is_some();
        let added = transcript.add(parent, uuid, entry)?;
        if starts_turn {
            self.turn_start = Some(added);
        }
        if let Some(last_kept) = last_kept {
            self.links.continue_after(last_kept, added);
        }
        Ok(added)
    }

    /// Whether following `parent` would cut off the end of the current turn by accident. That happens when a record is
    /// written late, as after a retried request. A real rewind cuts off a prompt too.
    fn bypasses_turn(&self, transcript: &Transcript<'_>, parent: Link) -> bool {
        let is_passed = |end| parent.end != transcript.tip() && transcript.leads_to(end, transcript.tip());
        let is_in_last_turn = |end| self.turn_start.is_none_or(|start| end >= start);
        parent.is_out_of_order && parent.end.is_some_and(|end| is_in_last_turn(end) && is_passed(end))
    }

    /// Handles a record without a parent in the middle of a file, as when the user accepts a plan and clears the
    /// context. An empty handoff is added, so that earlier entries stay in the history but leave the window. Returns
    /// the entry that the record's `entries` follow.
    fn clear_context(
        &self,
        transcript: &mut Transcript<'_>,
        uuid: &str,
        entries: &[Entry],
    ) -> Result<Option<AddedEntry>> {
        let tip = transcript.tip();
        match entries.first() {
            Some(first) if first.item.as_handoff().is_none() => {
                let anchor = Entry { at: first.at.clone(), ..Item::handoff(String::new(), Kept::Nothing {}).into() };
                transcript.add(tip, &format!("cleared before {uuid}"), anchor).map(Some)
            }
            Some(_) => Ok(tip),
            None => Ok(None),
        }
    }

    fn entries(
        &self,
        transcript: &mut Transcript<'_>,
        record: &Object<'_>,
        content: Node<'_>,
        at: Option<&Time>,
    ) -> Vec<Entry> {
        let role = if record.tag("type") == "assistant" { Role::Assistant } else { Role::User };
        let mut items = if record.get("isCompactSummary").is_true() {
            vec![Item::handoff(message::content(transcript, content), Kept::Nothing {})]
        } else {
            message::items(transcript, role, content)
        };
        let is_not_a_person = self.is_subagent
            || ["isMeta", "isSidechain"].iter().any(|flag| record.get(flag).is_true())
            || record.get("promptSource").str().is_some_and(|source| source == "system")
            || record.get("origin").object().get("kind").str().is_some_and(|kind| kind != "human")
            || items.iter().any(|item| matches!(item, Item::ToolResult { .. }));
        for item in &mut items {
            if let Item::Message { role: Role::User, content, synthetic } = item {
                let typed = if is_not_a_person { None } else { typed_text(content, WRAPPERS) };
                *synthetic = typed.is_none();
                if let Some(typed) = typed {
                    transcript.title_from_prompt(content, &typed);
                } else if self.is_subagent {
                    transcript.set_once(key::AUTO_TITLE, &content.excerpt());
                }
            }
        }
        // The agent shows its own notice of an error as a reply, but never sends it.
        let (meta, excluded) = (message::meta(record), record.get("isApiErrorMessage").is_true());
        items.into_iter().map(|item| Entry { at: at.cloned(), meta: meta.clone(), excluded, ..item.into() }).collect()
    }

    /// Handles a `last-prompt` record. If the leaf that it names is on another branch, that branch becomes active. If
    /// it is earlier on the active branch, it is a rewind only if the record says `explicit`.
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

/// Replaces the entries of the `first` record with this uuid, because the agent uses the later record.
fn revise_repeated_record(transcript: &mut Transcript<'_>, first: Link, entries: Vec<Entry>) -> Result<()> {
    let old = transcript.last_entries(first.end, first.entries as usize);
    let has_spilled = entries.iter().any(|entry| spilled_output::file_of(entry).is_some());
    if old.len() != entries.len() + usize::from(has_spilled) {
        transcript.problem("the record repeats a uuid with other blocks; the first is used");
        return Ok(());
    }
    old.into_iter().zip(entries).try_for_each(|(old, new)| transcript.revise(old, new))
}

/// Turns a slash command into a prompt, once the model has answered it.
fn make_prompt(transcript: &mut Transcript<'_>, added: AddedEntry, mut entry: Entry) -> Result<()> {
    let Item::Message { content, synthetic, .. } = &mut entry.item else { return Ok(()) };
    *synthetic = false;
    transcript.title_from_prompt(content, &slash_command(content).unwrap_or_default());
    transcript.reclassify(added, entry)
}
