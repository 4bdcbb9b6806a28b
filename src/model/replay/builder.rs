//! Folds a window's entries into turns, and notes each repair.

use std::collections::{HashMap, HashSet};
use std::iter::Peekable;

use super::provider_fields::{NAMESPACE, Recipient, namespace_in};
use super::{
    Api, Call, INTERRUPTED, InputSource, PendingApproval, Place, ProviderFields, Providers, Repair, RepairKind, Replay,
    Turn, TurnBody,
};
use crate::model::content::{Block, Content, Part};
use crate::model::entry::{Decision, Entry, Item, Role};
use crate::model::id::EntryId;
use crate::model::json::Json;
use crate::model::time::Time;

const CUT_OFF: &str = "The tool call was interrupted, so this output is not whole.";
const DENIED: &str = "The tool call was denied, and did not run.";
const WAITING: &str = "The tool call waits for approval, and has not run.";
/// OpenAI's limit for call ids, which is the strictest.
const CALL_ID_CHARACTERS: usize = 40;
const TOOL_NAME_CHARACTERS: usize = 64;

/// A call that has had no result so far.
struct Unanswered {
    turn: usize,
    index: usize,
    entry: Option<EntryId>,
    /// The call as the log has it, with the latest word on its approval.
    approval: PendingApproval,
    status: Status,
}

#[derive(Clone, Copy)]
enum Status {
    Running,
    Waiting,
    Denied,
}

pub struct Builder<'a> {
    replay: Replay,
    providers: Providers<'a>,
    api: Option<Api<'a>>,
    /// The last turn is a reply that has had no result yet, so it can take more.
    is_replying: bool,
    /// By the id that the log gives them. Some agents use one id again and again.
    unanswered: HashMap<String, Vec<Unanswered>>,
    call_ids: HashSet<String>,
}

impl<'a> Builder<'a> {
    pub fn new(providers: Providers<'a>, api: Option<Api<'a>>) -> Self {
        let (unanswered, call_ids) = Default::default();
        Self { replay: Replay::default(), providers, api, is_replying: false, unanswered, call_ids }
    }

    pub fn build(mut self, window: impl IntoIterator<Item = Entry>) -> Replay {
        for entry in window {
            self.add(entry);
        }
        self.take_replay()
    }

    /// Takes some megabytes of `window`. A part ends where no call waits for its result, unless it grows too long so.
    pub fn build_part(&mut self, window: &mut Peekable<impl Iterator<Item = Entry>>) -> Replay {
        const USUAL_BYTES: usize = 1 << 20;
        const MOST_BYTES: usize = 16 << 20;
        let mut bytes = 0;
        while let Some(entry) = window.next_if(|next| {
            let starts_turn =
                !self.is_replying && !matches!(next.item, Item::ToolResult { .. } | Item::Approval { .. });
            let most = if self.unanswered.is_empty() { USUAL_BYTES } else { MOST_BYTES };
            !starts_turn || bytes < most
        }) {
            bytes += entry.item.weight();
            self.add(entry);
        }
        self.take_replay()
    }

    fn take_replay(&mut self) -> Replay {
        let mut unanswered: Vec<_> = std::mem::take(&mut self.unanswered).into_values().flatten().collect();
        unanswered.sort_by_key(|call| (call.turn, call.index));
        for call in unanswered {
            self.close(call);
        }
        std::mem::take(&mut self.replay)
    }

    /// Gives a call that has no result one that says why.
    fn close(&mut self, unanswered: Unanswered) {
        let Unanswered { turn, index, entry, approval, status } = unanswered;
        let (text, repair) = match (status, &approval.reason) {
            (Status::Running, _) => (INTERRUPTED.to_owned(), RepairKind::InterruptedCall),
            (Status::Waiting, _) => (WAITING.to_owned(), RepairKind::WaitingCall),
            (Status::Denied, None) => (DENIED.to_owned(), RepairKind::DeniedCall),
            (Status::Denied, Some(reason)) => (format!("{DENIED} Reason: {reason}"), RepairKind::DeniedCall),
        };
        let waits = matches!(status, Status::Waiting);
        let is_open = waits && self.api.is_some() && turn + 1 == self.replay.turns.len();
        let call = self.call_at(turn, index);
        (call.result, call.is_error, call.is_open) = (vec![Block::text(text)], true, is_open);
        if !is_open {
            self.repair(repair, &entry);
        }
        if waits {
            self.replay.pending_approvals.push(approval);
        }
    }

    fn add(&mut self, entry: Entry) {
        let is_summary = entry.item.as_handoff().is_some();
        let Entry { id, at, item, partial, provider_options, .. } = entry;
        let options = provider_options.as_ref();
        let (source, content) = match item {
            Item::Event { .. } => return,
            Item::Approval { call_id, decision, reason } => return self.approval(id, &call_id, decision, reason),
            Item::ToolCall { call_id, name, input } => {
                let fields = self.fields_of_entry(&id, options);
                let name = match namespace_in(options) {
                    Some(namespace) if !fields.contains_key(NAMESPACE) => qualified(&namespace, name),
                    _ => name,
                };
                return self.call(id, at, (call_id, name, input), fields);
            }
            Item::ToolResult { call_id, content, .. } if partial => {
                let blocks = content.blocks().iter().cloned().chain([Block::text(CUT_OFF)]).collect();
                self.repair(RepairKind::InterruptedCall, &id);
                return self.result(id, (&call_id, Content::Blocks(blocks), Some(true)), ProviderFields::default());
            }
            Item::ToolResult { call_id, content, is_error } => {
                let fields = self.fields_of_entry(&id, options);
                return self.result(id, (&call_id, content, is_error), fields);
            }
            Item::Message { role: Role::Assistant, content, .. } => {
                let said = self.message(&id, content, Place::Reply, options);
                if !said.is_empty() {
                    self.reply(id, at).0.extend(said);
                }
                return;
            }
            Item::Message { role: Role::User, content, synthetic: false } => (InputSource::Prompt, content),
            Item::Message { role: Role::User, content, synthetic: true } => (InputSource::Synthetic, content),
            Item::Anchor { content, .. } if is_summary => (InputSource::Summary, content),
            Item::Message { content, .. } | Item::Anchor { content, .. } => (InputSource::System, content),
        };
        let blocks = self.message(&id, content, source.place(), options);
        if !blocks.is_empty() {
            self.is_replying = false;
            self.replay.turns.push(Turn { id, at, body: TurnBody::Input { source, blocks } });
        }
    }

    fn approval(&mut self, entry: Option<EntryId>, call_id: &str, decision: Option<Decision>, reason: Option<String>) {
        let Some(call) = self.unanswered.get_mut(call_id).and_then(|calls| calls.last_mut()) else { return };
        (call.approval.entry_id, call.approval.reason) = (entry, reason);
        call.status = match decision {
            None => Status::Waiting,
            Some(Decision::Allow) => Status::Running,
            Some(Decision::Deny) => Status::Denied,
        };
    }

    fn call(
        &mut self,
        entry: Option<EntryId>,
        at: Option<Time>,
        (call_id, given_name, mut input): (String, String, Json),
        call_fields: ProviderFields,
    ) {
        let approval = PendingApproval {
            call_id: call_id.clone(),
            entry_id: None,
            name: given_name.clone(),
            input: input.clone(),
            reason: None,
        };
        let name = plain(&given_name, TOOL_NAME_CHARACTERS);
        let numbered = |number: usize| format!("{}_{number}", plain(&call_id, CALL_ID_CHARACTERS - 10));
        let mut candidates =
            std::iter::once(plain(&call_id, CALL_ID_CHARACTERS)).chain((self.call_ids.len()..).map(numbered));
        let id = candidates.find(|id| self.call_ids.insert(id.clone())).unwrap_or_default();
        if id != call_id || name != given_name {
            self.repair(RepairKind::RenamedCall, &entry);
        }
        if !input.text().starts_with('{') {
            input = Json::of(&HashMap::from([("input", input)]));
            self.repair(RepairKind::WrappedInput, &entry);
        }
        let (blocks, calls) = self.reply(entry.clone(), at);
        let (blocks_before, index) = (blocks.len(), calls.len());
        let (result, result_fields) = Default::default();
        calls.push(Call {
            id,
            name,
            input,
            result,
            is_error: false,
            result_json: None,
            is_open: false,
            call_fields,
            result_fields,
            blocks_before,
        });
        let call = Unanswered { turn: self.replay.turns.len() - 1, index, entry, approval, status: Status::Running };
        self.unanswered.entry(call_id).or_default().push(call);
    }

    fn result(
        &mut self,
        entry: Option<EntryId>,
        (call_id, content, is_error): (&str, Content, Option<bool>),
        fields: ProviderFields,
    ) {
        // It answers the first call with its id in the latest reply that has one.
        let open = self.unanswered.get_mut(call_id).and_then(|calls| {
            let turn = calls.last()?.turn;
            Some(calls.remove(calls.iter().position(|call| call.turn == turn)?))
        });
        if self.unanswered.get(call_id).is_some_and(Vec::is_empty) {
            self.unanswered.remove(call_id);
        }
        let Some(open) = open else { return self.repair(RepairKind::StrayResult, &entry) };
        if open.turn + 1 == self.replay.turns.len() {
            self.is_replying = false;
        } else {
            self.repair(RepairKind::MovedResult, &entry);
        }
        let is_silent = matches!(&content, Content::Text(text) if text.is_empty());
        let json = match &content {
            Content::Object(value) => Some(value.clone()),
            Content::Blocks(blocks) if let [Block { part: Part::Json { value }, .. }] = &blocks[..] => {
                Some(value.clone())
            }
            _ => None,
        };
        let place = if is_error == Some(true) { Place::Failure } else { Place::Result };
        let result = if is_silent { Vec::new() } else { self.blocks(&entry, content, place) };
        let call = self.call_at(open.turn, open.index);
        (call.result, call.result_json, call.result_fields) = (result, json, fields);
        call.is_error = is_error == Some(true);
    }

    fn call_at(&mut self, turn: usize, index: usize) -> &mut Call {
        match &mut self.replay.turns[turn].body {
            TurnBody::Reply { calls, .. } => &mut calls[index],
            TurnBody::Input { .. } => unreachable!("only replies have calls"),
        }
    }

    /// The reply that is under way, or a new one.
    fn reply(&mut self, id: Option<EntryId>, at: Option<Time>) -> (&mut Vec<Block>, &mut Vec<Call>) {
        if !self.is_replying {
            self.is_replying = true;
            self.replay.turns.push(Turn { id, at, body: TurnBody::Reply { blocks: Vec::new(), calls: Vec::new() } });
        }
        match self.replay.turns.last_mut().map(|turn| &mut turn.body) {
            Some(TurnBody::Reply { blocks, calls }) => (blocks, calls),
            _ => unreachable!("`is_replying` is set only while the last turn is a reply"),
        }
    }

    /// The blocks of a message. Its provider options go with the last block that is not reasoning, since a cache mark
    /// belongs there.
    fn message(
        &mut self,
        entry: &Option<EntryId>,
        content: Content,
        place: Place,
        options: Option<&Json>,
    ) -> Vec<Block> {
        let fields = self.fields_of_entry(entry, options);
        let mut blocks = self.blocks(entry, content, place);
        match blocks.iter_mut().rfind(|block| !matches!(block.part, Part::Thinking(_))) {
            Some(last) => last.extra.extend(fields),
            None if fields.is_empty() => {}
            None => self.repair(RepairKind::DroppedProviderData, entry),
        }
        blocks
    }

    fn fields_of_entry(&mut self, entry: &Option<EntryId>, options: Option<&Json>) -> ProviderFields {
        let selection = self.recipient().select_options(options);
        if selection.has_dropped {
            self.repair(RepairKind::DroppedProviderData, entry);
        }
        selection.fields
    }

    fn recipient(&self) -> Recipient<'a> {
        Recipient { providers: self.providers, api: self.api }
    }

    /// The blocks that can be sent.
    fn blocks(&mut self, entry: &Option<EntryId>, content: Content, place: Place) -> Vec<Block> {
        let mut blocks = match content {
            Content::Text(text) => vec![Block::text(text)],
            Content::Blocks(blocks) => blocks,
            Content::Object(value) => vec![Block::text(value.text())],
        };
        if blocks.is_empty() {
            self.repair(RepairKind::EmptyBlock, entry);
        }
        blocks.retain_mut(|block| {
            match &mut block.part {
                Part::Image(media) | Part::File(media) => media.settle_source(),
                Part::Json { value } => block.part = Part::Text { text: value.to_string() },
                _ => {}
            }
            let selection = self.recipient().select_block_keys(&block.extra);
            // Gemini may send a reply's signature in a last part that has no text.
            let is_signature =
                matches!(block.part, Part::Text { .. }) && selection.fields.contains_key("thoughtSignature");
            let fault = if is_signature { None } else { self.fault(&block.part, place) };
            let Some(fault) = fault else {
                if selection.has_dropped {
                    self.repair(RepairKind::DroppedProviderData, entry);
                }
                block.extra = selection.fields;
                return true;
            };
            self.repair(fault, entry);
            let (RepairKind::ReplacedMedia, Part::Image(media) | Part::File(media)) = (fault, &block.part) else {
                return false;
            };
            *block = Block::text(media.note());
            true
        });
        blocks
    }

    /// Why `part` cannot be sent in this place, or `None` if it can.
    fn fault(&self, part: &Part, place: Place) -> Option<RepairKind> {
        // An agent may send the history to Anthropic, which takes only text in an error.
        let is_carried = || self.api.map_or(place != Place::Failure, |api| (api.carries)(place, part));
        match part {
            Part::Json { .. } => None,
            Part::Opaque { provider, .. } => {
                let is_for_target =
                    (self.api.is_some() || place == Place::Summary) && self.providers.target == Some(provider);
                (!(is_for_target && is_carried())).then_some(RepairKind::DroppedProviderData)
            }
            Part::Text { text } => text.trim().is_empty().then_some(RepairKind::EmptyBlock),
            Part::Image(media) | Part::File(media) if media.data.is_none() && media.uri.is_none() => {
                Some(RepairKind::EmptyBlock)
            }
            Part::Image(_) | Part::File(_) => (!is_carried()).then_some(RepairKind::ReplacedMedia),
            Part::Thinking(thinking) => {
                let Providers { target, session } = self.providers;
                let is_for_target = target.is_some() && thinking.provider.as_deref().or(session) == target;
                let is_signed = thinking.signature.as_ref().is_some_and(|signature| !signature.is_empty());
                let is_sent = place == Place::Reply && is_for_target && is_signed && is_carried();
                (!is_sent).then_some(RepairKind::DroppedReasoning)
            }
        }
    }

    fn repair(&mut self, kind: RepairKind, entry: &Option<EntryId>) {
        self.replay.repairs.push(Repair { kind, entry_id: entry.clone() });
    }
}

/// The name of an MCP server's tool for a recipient that has no namespaces. Two servers may use one name.
fn qualified(namespace: &str, name: String) -> String {
    if namespace.starts_with("mcp__") { format!("{}__{name}", namespace.trim_end_matches('_')) } else { name }
}

fn plain(text: &str, longest: usize) -> String {
    let plain: String =
        text.chars().take(longest).map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
    if plain.is_empty() { "_".to_owned() } else { plain }
}
