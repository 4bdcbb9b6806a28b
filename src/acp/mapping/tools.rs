//! Tool calls, which ACP announces and then patches, as a call entry and a result entry.

use std::collections::HashMap;

use super::{content, turn};
use crate::model::content::Block;
use crate::model::entry::{Entry, Item};
use crate::model::json::{Json, Object, object, with_member};
use crate::model::recording::live_entry;

#[derive(Default)]
pub struct Tools {
    calls: Vec<Call>,
    /// A terminal ends with the connection, so its output is kept as text.
    terminals: HashMap<String, String>,
}

struct Call {
    id: String,
    /// The latest value of each of ACP's fields.
    fields: Json,
    call: Option<Entry>,
    result: Option<Entry>,
}

impl Tools {
    pub fn knows(&self, id: &str) -> bool {
        self.calls.iter().any(|call| call.id == id)
    }

    /// Takes in a call or a change to one, and gives the entries that are new or revised.
    pub fn update(&mut self, update: &Object<'_>, is_announcement: bool) -> Vec<Entry> {
        let id = update.tag("toolCallId");
        // Some agents use an id again.
        self.calls.retain(|call| !(is_announcement && call.id == id && call.result.is_some()));
        let at = self.calls.iter().position(|call| call.id == id).unwrap_or_else(|| {
            self.calls.push(Call { id: id.to_string(), fields: Json::null(), call: None, result: None });
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        for (key, value) in update.iter().filter(|(_, value)| !value.is_null()) {
            call.fields = with_member(&call.fields.node().object(), key, &value.to_json());
        }
        let fields = call.fields.node().object();
        let mut changed = Vec::from_iter(revise(&mut call.call, call_entry(&id, &fields)));
        if is_finished(&fields) {
            changed.extend(revise(&mut call.result, result_entry(&id, &fields, &self.terminals)));
        }
        changed
    }

    pub fn terminal_output(&mut self, terminal_id: String, output: String) {
        self.terminals.insert(terminal_id, output);
    }

    /// Gives each call that has no result one that says so. A late update still replaces it.
    pub fn interrupt(&mut self) -> Vec<Entry> {
        let unanswered = self.calls.iter_mut().filter(|call| call.result.is_none());
        unanswered.map(|call| call.result.insert(turn::interrupted_result(&call.id)).clone()).collect()
    }

    pub fn forget_finished(&mut self) {
        self.calls.retain(|call| !is_finished(&call.fields.node().object()));
        self.terminals.clear();
    }
}

fn is_finished(fields: &Object<'_>) -> bool {
    matches!(&*fields.tag("status"), "completed" | "failed")
}

/// Makes `new` the next version of the entry in `slot`, unless it says the same.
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

fn result_entry(id: &str, fields: &Object<'_>, terminals: &HashMap<String, String>) -> Entry {
    let (mut blocks, mut diffs) = (Vec::new(), Vec::new());
    for piece in fields.get("content").array() {
        let members = piece.object();
        match &*members.tag("type") {
            "content" => blocks.push(content::block(members.get("content"))),
            "terminal" => blocks.extend(terminals.get(&*members.tag("terminalId")).map(Block::text)),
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
