//! Records tool calls. ACP announces a call and then sends changes to it, and we keep a call entry and a result entry.

use std::collections::{BTreeSet, HashSet};

use super::{UPDATE_EVENT, content, event, turn};
use crate::model::content::Block;
use crate::model::entry::{Entry, Item};
use crate::model::json::{Json, Object, object, with_member};
use crate::model::recording::live_entry;

/// How much is kept of the calls, since a late update may revise one. Terminals' output gets as much again.
const KEPT_BYTES: usize = 2 << 20;
/// What a call takes beside its fields.
const CALL_BYTES: usize = 1 << 10;
/// So many calls without a result are kept however large they are. Some agents never finish theirs.
const KEPT_OPEN_CALLS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallMessage {
    /// It starts a call, even if a finished one had the same id.
    Announcement,
    Change,
}

#[derive(Default)]
pub struct ToolCalls {
    calls: Vec<Call>,
    /// The ids of the calls that were dropped to bound memory.
    forgotten_finished: HashSet<String>,
    forgotten_open: BTreeSet<String>,
    /// A terminal ends with the connection, so its output is kept as text. The oldest comes first.
    terminals: Vec<Terminal>,
}

struct Terminal {
    id: String,
    output: String,
}

struct Call {
    id: String,
    /// The latest value of each of ACP's fields.
    fields: Json,
    /// The terminals that `fields` names.
    terminal_ids: Vec<String>,
    size: usize,
    /// Whether the input is final. Until then the entry is partial, so that the log does not keep each streamed state.
    is_settled: bool,
    call: Option<Entry>,
    result: Option<Entry>,
}

impl ToolCalls {
    pub fn knows(&self, id: &str) -> bool {
        self.is_forgotten(id) || self.calls.iter().any(|call| call.id == id)
    }

    /// Takes in a call or a change to one, and gives the entries that are new or revised.
    pub fn update(&mut self, update: &Object<'_>, message: CallMessage) -> Vec<Entry> {
        let id = update.tag("toolCallId");
        // Some agents use an id again.
        if message == CallMessage::Announcement {
            self.calls.retain(|call| !(call.id == id && call.result.is_some()));
            self.forgotten_finished.remove(&*id);
        }
        if self.is_forgotten(&id) {
            return self.update_forgotten(&id, update);
        }
        let at = self.calls.iter().position(|call| call.id == id).unwrap_or_else(|| {
            self.calls.push(Call::new(&id));
            self.calls.len() - 1
        });
        let mut changed = self.calls[at].update(update, &self.terminals);
        changed.extend(self.make_room(&id));
        changed
    }

    pub fn terminal_output(&mut self, id: String, output: String) {
        self.terminals.retain(|terminal| terminal.id != id);
        let mut size: usize = self.terminals.iter().map(Terminal::size).sum();
        self.terminals.retain(|terminal| {
            let is_kept = size <= KEPT_BYTES || self.calls.iter().any(|call| call.terminal_ids.contains(&terminal.id));
            if !is_kept {
                size -= terminal.size();
            }
            is_kept
        });
        self.terminals.push(Terminal { id, output });
    }

    /// The finished entry of the call `id`, if that was still partial.
    pub fn settle(&mut self, id: &str) -> Option<Entry> {
        self.calls.iter_mut().find(|call| call.id == id)?.settle()
    }

    pub fn settle_all(&mut self) -> Vec<Entry> {
        self.calls.iter_mut().filter_map(Call::settle).collect()
    }

    /// Gives each call that has no result one that says so. A late update still replaces it.
    pub fn interrupt(&mut self) -> Vec<Entry> {
        let mut changed = self.settle_all();
        for id in std::mem::take(&mut self.forgotten_open) {
            changed.push(turn::interrupted_result(&id));
            self.forgotten_finished.insert(id);
        }
        let unanswered = self.calls.iter_mut().filter(|call| call.result.is_none());
        changed.extend(unanswered.map(|call| call.result.insert(turn::interrupted_result(&call.id)).clone()));
        changed
    }

    pub fn forget_finished(&mut self) {
        let finished = self.calls.extract_if(.., |call| is_finished(&call.fields.node().object()));
        self.forgotten_finished.extend(finished.map(|call| call.id));
    }

    pub fn begin_turn(&mut self) {
        self.forget_finished();
        self.forgotten_finished.clear();
        self.terminals.clear();
    }

    fn is_forgotten(&self, id: &str) -> bool {
        self.forgotten_finished.contains(id) || self.forgotten_open.contains(id)
    }

    /// Forgets the oldest calls, except `current`, until the rest fit. Returns their entries that are not recorded yet.
    fn make_room(&mut self, current: &str) -> Vec<Entry> {
        let mut last_entries = Vec::new();
        while self.calls.iter().map(|call| call.size).sum::<usize>() > KEPT_BYTES {
            let mut others = self.calls.iter().enumerate().filter(|(_, call)| call.id != current);
            let finished = others.clone().find(|(_, call)| call.result.is_some());
            let open = if self.calls.len() > KEPT_OPEN_CALLS { others.next() } else { None };
            let Some((at, _)) = finished.or(open) else { break };
            let mut call = self.calls.remove(at);
            if call.result.is_some() {
                self.forgotten_finished.insert(call.id);
                continue;
            }
            last_entries.extend(call.settle());
            let fields = call.fields.node().object();
            if fields.has("content") || fields.has("rawOutput") {
                last_entries.push(as_event(&fields.keeping(|key| key != "rawInput")));
            }
            self.forgotten_open.insert(call.id);
        }
        last_entries
    }

    /// Records an update to a forgotten call, whose entries we can no longer revise. The call's first result becomes
    /// an entry, and anything else an event.
    fn update_forgotten(&mut self, id: &str, update: &Object<'_>) -> Vec<Entry> {
        let is_result = is_finished(update) && self.forgotten_open.remove(id);
        let mut entries = Vec::new();
        if !is_result || update.has("rawInput") {
            entries.push(as_event(&update.keeping(|_| true)));
        }
        if is_result {
            self.forgotten_finished.insert(id.to_owned());
            entries.push(result_entry(id, update, &self.terminals));
        }
        entries
    }
}

impl Terminal {
    fn size(&self) -> usize {
        CALL_BYTES + self.output.len()
    }
}

impl Call {
    fn new(id: &str) -> Self {
        let (id, fields) = (id.to_owned(), Json::null());
        Self { id, fields, terminal_ids: Vec::new(), size: 0, is_settled: false, call: None, result: None }
    }

    fn update(&mut self, update: &Object<'_>, terminals: &[Terminal]) -> Vec<Entry> {
        for (key, value) in update.iter().filter(|(_, value)| !value.is_null()) {
            self.fields = with_member(&self.fields.node().object(), key, &value.to_json());
        }
        let fields = self.fields.node().object();
        let pieces = fields.get("content").array();
        self.terminal_ids = pieces.iter().filter_map(|piece| piece.object().get("terminalId").string()).collect();
        let shown = terminals.iter().filter(|terminal| self.terminal_ids.contains(&terminal.id));
        self.size = CALL_BYTES + self.fields.text().len() + shown.map(Terminal::size).sum::<usize>();

        self.is_settled |= is_finished(&fields);
        let call = Entry { partial: !self.is_settled, ..call_entry(&self.id, &fields) };
        let mut changed = Vec::from_iter(revise(&mut self.call, call));
        if is_finished(&fields) {
            changed.extend(revise(&mut self.result, result_entry(&self.id, &fields, terminals)));
        }
        changed
    }

    fn settle(&mut self) -> Option<Entry> {
        self.is_settled = true;
        let call = self.call.as_mut().filter(|call| call.partial)?;
        call.partial = false;
        Some(call.clone())
    }
}

fn as_event(update: &Json) -> Entry {
    event(format!("{UPDATE_EVENT}tool_call_update"), update)
}

fn is_finished(fields: &Object<'_>) -> bool {
    matches!(&*fields.tag("status"), "completed" | "failed")
}

/// Makes `new` the next version of the entry in `slot`, and returns it. Returns `None` if nothing has changed.
fn revise(slot: &mut Option<Entry>, mut new: Entry) -> Option<Entry> {
    if let Some(old) = slot {
        (new.id, new.at) = (old.id.clone(), old.at.clone());
    }
    (slot.as_ref() != Some(&new)).then(|| slot.insert(new).clone())
}

fn call_entry(id: &str, fields: &Object<'_>) -> Entry {
    let field = |key| fields.get(key).json();
    let item = Item::ToolCall {
        call_id: id.to_owned(),
        name: fields.first_of(&["name", "kind"]).string().unwrap_or_else(|| "tool".to_owned()),
        input: field("rawInput").unwrap_or_else(|| Json::of(&object! {"title": field("title")})),
    };
    let acp = object! {"title": field("title"), "kind": field("kind"), "locations": field("locations")};
    Entry { meta: Some(Json::of(&object! {"acp": acp})), ..live_entry(item) }
}

fn result_entry(id: &str, fields: &Object<'_>, terminals: &[Terminal]) -> Entry {
    let (mut blocks, mut diffs) = (Vec::new(), Vec::new());
    for piece in fields.get("content").array() {
        let members = piece.object();
        match &*members.tag("type") {
            "content" => blocks.push(content::block(members.get("content"))),
            "terminal" => {
                let terminal = terminals.iter().find(|terminal| terminal.id == members.tag("terminalId"));
                blocks.extend(terminal.map(|terminal| Block::text(&terminal.output)));
            }
            "diff" => diffs.push(piece.to_json()),
            _ => {}
        }
    }
    let mut raw_output = fields.get("rawOutput").json();
    if blocks.is_empty() {
        let changed = diffs.iter().map(|diff| format!("Changed {}", diff.node().object().tag("path")));
        let text = raw_output.take().map(|output| output.node().to_plain_text());
        blocks.push(Block::text(text.unwrap_or_else(|| changed.collect::<Vec<_>>().join("\n"))));
    }
    let has_more = raw_output.is_some() || !diffs.is_empty();
    let acp = object! {"diffs": Some(diffs).filter(|diffs| !diffs.is_empty()), "rawOutput": raw_output};
    let is_error = (fields.tag("status") == "failed").then_some(true);
    let item = Item::ToolResult { call_id: id.to_owned(), content: content::content(blocks), is_error };
    Entry { meta: has_more.then(|| Json::of(&object! {"acp": acp})), ..live_entry(item) }
}
