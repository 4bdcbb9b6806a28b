//! Turns one session's ACP messages into entries, and collects them in a batch for the next commit.

use super::chunks::{Chunk, JoinedChunks, SurrogateHalves};
use super::draft::{Draft, MessageKind};
use super::settings::{Choice, OfferedSettings};
use super::tools::{CallMessage, ToolCalls};
use super::{UPDATE_EVENT, content, event, is_transient, turn};
use crate::model::entry::{Decision, Entry, Item, Kept};
use crate::model::json::{Json, Node, Object, nests_too_deep, object};
use crate::model::recording::{AcpLink, Batch, Memory, Start, live_entry};
use crate::model::usage::Usd;

/// How much traffic may wait for the next commit.
const BATCH_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Compaction {
    id: String,
    is_complete: bool,
    summary: JoinedChunks,
    anchor: Option<Entry>,
}

pub struct Recorder {
    link: AcpLink,
    offer: OfferedSettings,
    batch: Batch,
    batch_bytes: usize,
    /// True until the user adds to an opened session. Nothing is committed until then, so that looking at a session
    /// in another agent does not replace its link to the agent that remembers it.
    is_untouched: bool,
    /// Marks what has been lost since the last commit that succeeded.
    gap: Option<Entry>,
    draft: Option<Draft>,
    tools: ToolCalls,
    compaction: Compaction,
    open_turns: usize,
    /// Until the agent has answered, a user's message from it is its echo of the prompt.
    expects_echo: bool,
    /// How full the model's context was at the agent's last report.
    context_usage: Option<Json>,
    total_cost: f64,
    reports_cost: bool,
}

impl Recorder {
    pub fn starting(start: Start, agent: &str, agent_session_id: &str, offer: OfferedSettings) -> Self {
        let (agent, agent_session_id) = (agent.to_owned(), agent_session_id.to_owned());
        let link = AcpLink { agent, agent_session_id, memory: Memory::Native, cost_before: 0.0 };
        let mut recorder = Self { is_untouched: false, ..Self::continuing(link, offer, 0.0) };
        recorder.batch.start = Some(start.clone());
        recorder.with_directories(start.directories)
    }

    pub fn continuing(link: AcpLink, offer: OfferedSettings, total_cost: f64) -> Self {
        Self {
            batch: Batch { link: Some(link.clone()), config: offer.config(&link.agent), ..Batch::default() },
            link,
            offer,
            batch_bytes: 0,
            is_untouched: true,
            gap: None,
            draft: None,
            tools: ToolCalls::default(),
            compaction: Compaction::default(),
            open_turns: 0,
            expects_echo: false,
            context_usage: None,
            total_cost,
            reports_cost: false,
        }
    }

    pub fn link(&self) -> &AcpLink {
        &self.link
    }

    pub fn offer(&self) -> &OfferedSettings {
        &self.offer
    }

    pub fn is_in_turn(&self) -> bool {
        self.open_turns > 0
    }

    pub fn is_full(&self) -> bool {
        self.batch_bytes >= BATCH_BYTES
    }

    pub fn begin_turn(&mut self, prompt: &[Node<'_>]) {
        self.end_message();
        self.tools.begin_turn();
        self.batch.put(turn::prompt(prompt));
        self.open_turns += 1;
        self.expects_echo = true;
    }

    pub fn end_turn(&mut self, outcome: Result<&Json, &Json>) {
        let mut end = turn::end(outcome, self.context_usage.take());
        // The agent's own total covers these tokens, so they need no estimate.
        if self.reports_cost
            && let Some(usage) = &mut end.usage
        {
            usage.cost_usd = Usd::new(0.0);
        }
        self.open_turns = self.open_turns.saturating_sub(1);
        self.finish_with(end);
    }

    pub fn close(&mut self) {
        self.end_message();
        self.batch.put_all(self.tools.settle_all());
        if self.is_in_turn() {
            self.open_turns = 0;
            self.finish_with(turn::interruption());
        }
    }

    pub fn update(&mut self, update: Node<'_>, halves: SurrogateHalves) {
        self.batch_bytes += update.text().len();
        if nests_too_deep(update.text().as_bytes()) {
            return self.note_gap("an update nests too deeply");
        }
        let members = update.object();
        match &*members.tag("sessionUpdate") {
            "user_message_chunk" if self.expects_echo => {}
            "user_message_chunk" => self.record_chunk(MessageKind::User, &members, halves),
            "agent_message_chunk" => self.record_chunk(MessageKind::Reply, &members, halves),
            "agent_thought_chunk" => self.record_chunk(MessageKind::Thought, &members, halves),
            "tool_call" => self.record_tool_call(&members, CallMessage::Announcement),
            "tool_call_update" => self.record_tool_call(&members, CallMessage::Change),
            "compaction_update" | "compaction_summary_chunk" => self.record_compaction(update, &members, halves),
            "usage_update" => self.record_usage(&members),
            "session_info_update" => self.set_title(&members),
            kind if is_transient(kind) => {}
            _ if self.offer.update(&members) => self.batch.config = self.offer.config(&self.link.agent),
            kind => {
                if kind.starts_with("plan") {
                    self.end_message();
                }
                self.add_beside_draft(event(format!("{UPDATE_EVENT}{kind}"), &update.to_json()));
            }
        }
    }

    pub fn note_gap(&mut self, reason: &str) {
        self.add_beside_draft(event(turn::GAP, &object! {"reason": reason}));
    }

    pub fn forget_finished_calls(&mut self) {
        self.tools.forget_finished();
    }

    pub fn permission_asked(&mut self, request: &Object<'_>) {
        let call = request.get("toolCall");
        // Some agents tell of a call only by asking permission for it.
        if let Some(members) = call.as_object()
            && !nests_too_deep(call.text().as_bytes())
        {
            self.record_tool_call(&members, CallMessage::Change);
            self.batch.put_all(self.tools.settle(&members.tag("toolCallId")));
        }
        self.add_beside_draft(approval(request, None));
    }

    /// `outcome` is null if the editor answered with an error.
    pub fn permission_answered(&mut self, request: &Object<'_>, outcome: Node<'_>) {
        let (outcome, options) = (outcome.object(), request.get("options").array());
        let chosen_id = outcome.tag("optionId");
        let chosen = options.iter().map(|option| option.object()).find(|option| option.tag("optionId") == chosen_id);
        let kind = chosen.and_then(|option| option.get("kind").string()).or(outcome.get("outcome").string());
        let is_allowed = kind.as_ref().is_some_and(|kind| kind.starts_with("allow"));
        let answer = approval(request, Some(if is_allowed { Decision::Allow } else { Decision::Deny }));
        self.add_beside_draft(Entry { meta: Some(Json::of(&object! {"acp": object! {"outcome": kind}})), ..answer });
    }

    pub fn terminal_output(&mut self, terminal_id: String, output: String) {
        self.tools.terminal_output(terminal_id, output);
    }

    pub fn chosen(&mut self, choice: &Choice, result: &Object<'_>) {
        self.offer.chosen(choice, result);
        self.batch.config = self.offer.config(&self.link.agent);
        self.is_untouched = false;
    }

    /// Takes the `title` of `update`, if it has one. Null clears it.
    pub fn set_title(&mut self, update: &Object<'_>) {
        // An agent that began with a transcript may make its title of our introduction to that.
        if let Some(title) = update.member("title")
            && self.link.memory == Memory::Native
        {
            self.batch.title = Some(title.string());
        }
    }

    /// Notes the folders beside its own that the editor has opened the session with.
    pub fn with_directories(mut self, directories: Vec<String>) -> Self {
        self.batch.directories = Some(directories);
        self
    }

    pub fn transcript_given(&mut self) {
        self.link.memory = Memory::Transcript;
        self.batch.link = Some(self.link.clone());
    }

    /// Puts the unfinished entries into the batch.
    ///
    /// Outside a turn, as in a subagent or a replayed history, it also finishes them, since no later event would.
    pub fn save_unfinished(&mut self) {
        if self.is_in_turn() {
            self.save_draft();
        } else {
            self.end_message();
            self.batch.put_all(self.tools.settle_all());
        }
    }

    pub fn save_draft(&mut self) {
        if let Some(entry) = self.draft.as_mut().and_then(Draft::save) {
            self.batch.put(entry);
        }
    }

    /// Takes what there is to commit. The caller then calls `committed` or `commit_failed`.
    pub fn take_batch(&mut self) -> Option<Batch> {
        self.batch_bytes = 0;
        if !self.batch.entries.is_empty() {
            self.is_untouched = false;
        }
        if self.is_untouched || (self.gap.is_none() && self.batch == Batch::default()) {
            return None;
        }
        let mut batch = std::mem::take(&mut self.batch);
        batch.entries.splice(..0, self.gap.clone());
        Some(batch)
    }

    /// Leaves what has been recorded for a later commit, and makes room for more.
    pub fn postpone(&mut self) {
        self.batch_bytes = 0;
    }

    pub fn committed(&mut self) {
        self.gap = None;
    }

    /// Drops the entries of `batch`, and keeps the rest of it for the next try. Returns whether this begins a gap.
    pub fn commit_failed(&mut self, batch: Batch, reason: &str) -> bool {
        let Batch { start, link, config, title, directories, entries: _, total_cost } = batch;
        let next = &mut self.batch;
        next.start = start;
        next.directories = next.directories.take().or(directories);
        next.link = next.link.take().or(link);
        next.config = next.config.take().or(config);
        next.title = next.title.take().or(title);
        next.total_cost = next.total_cost.or(total_cost);
        let is_new = self.gap.is_none();
        self.gap.get_or_insert_with(|| event(turn::GAP, &object! {"reason": reason}));
        is_new
    }

    /// Adds an entry without ending the message in progress. That message is saved first, so that it stays in front.
    fn add_beside_draft(&mut self, entry: Entry) {
        if self.draft.as_ref().is_some_and(Draft::is_unsaved) {
            self.save_draft();
        }
        self.batch.put(entry);
    }

    fn end_message(&mut self) {
        if let Some(entry) = self.draft.take().and_then(Draft::finish) {
            self.batch.put(entry);
        }
    }

    fn finish_with(&mut self, last: Entry) {
        self.end_message();
        self.expects_echo = false;
        if !self.is_in_turn() {
            self.batch.put_all(self.tools.interrupt());
        }
        self.batch.put(last);
    }

    fn record_chunk(&mut self, kind: MessageKind, update: &Object<'_>, halves: SurrogateHalves) {
        self.expects_echo = false;
        let (message_id, chunk) = (update.get("messageId").str(), Chunk::new(update.get("content"), halves));
        let not_taken = match &mut self.draft {
            Some(draft) => draft.add(kind, message_id.as_deref(), chunk),
            None => Some(chunk),
        };
        if let Some(first) = not_taken {
            self.end_message();
            self.draft = Some(Draft::new(kind, message_id.map(String::from), first));
        }
    }

    fn record_tool_call(&mut self, update: &Object<'_>, message: CallMessage) {
        self.expects_echo = false;
        let is_new = message == CallMessage::Announcement || !self.tools.knows(&update.tag("toolCallId"));
        let changed = self.tools.update(update, message);
        if is_new || changed.iter().any(|entry| matches!(entry.item, Item::ToolResult { .. })) {
            self.end_message();
        }
        self.batch.put_all(changed);
    }

    fn record_compaction(&mut self, update: Node<'_>, members: &Object<'_>, halves: SurrogateHalves) {
        self.end_message();
        let (id, compaction) = (members.tag("compactionId"), &mut self.compaction);
        if compaction.id != id {
            *compaction = Compaction { id: id.into_owned(), ..Compaction::default() };
        }
        if let Some(summary) = members.member("summary") {
            compaction.summary = JoinedChunks::of(summary.array().into_iter().map(content::block).collect());
        }
        if members.has("content") {
            let mut chunk = Chunk::new(members.get("content"), halves);
            compaction.summary.complete_character(&mut chunk);
            compaction.summary.push(chunk);
        }
        let status = members.tag("status");
        compaction.is_complete |= status == "completed";

        // A handoff without a summary would leave the next model with nothing.
        if compaction.is_complete && !compaction.summary.blocks.is_empty() {
            let item = Item::handoff(content::content(compaction.summary.blocks.clone()), Kept::Nothing {});
            let anchor = compaction.anchor.get_or_insert_with(|| live_entry(item.clone()));
            anchor.item = item;
            self.batch.put(anchor.clone());
        } else if !matches!(&*status, "" | "in_progress") {
            self.batch.put(event(format!("{UPDATE_EVENT}compaction_update"), &update.to_json()));
        }
    }

    fn record_usage(&mut self, update: &Object<'_>) {
        self.context_usage =
            Some(Json::of(&object! {"used": update.get("used").u64(), "size": update.get("size").u64()}));
        let cost = update.get("cost").object();
        if cost.tag("currency") != "USD" {
            return;
        }
        let Some(amount) = cost.get("amount").f64().and_then(Usd::new) else { return };
        // A running total falls only when the agent has begun to count anew. The margin is for rounding.
        if self.link.cost_before + amount.amount() < self.total_cost - 1e-9 {
            self.link.cost_before = self.total_cost;
            self.batch.link = Some(self.link.clone());
        }
        self.total_cost = self.link.cost_before + amount.amount();
        self.batch.total_cost = Usd::new(self.total_cost);
        self.reports_cost = true;
    }
}

fn approval(request: &Object<'_>, decision: Option<Decision>) -> Entry {
    let call_id = request.get("toolCall").object().tag("toolCallId").into_owned();
    live_entry(Item::Approval { call_id, decision, reason: None })
}
