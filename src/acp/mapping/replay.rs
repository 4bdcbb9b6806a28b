//! Turns a session's entries into the updates that show them in an editor. The entries may come from any agent.

use std::collections::HashMap;

use super::content::{text_block, to_acp};
use super::{UPDATE_EVENT, acp_meta, turn};
use crate::model::content::{Block, Content, Part};
use crate::model::entry::{Entry, Item, Role};
use crate::model::json::{Json, Members, Object, object};

/// The optional updates that an editor can show.
#[derive(Clone, Copy)]
pub struct EditorFeatures {
    notices: bool,
    compactions: bool,
    plan_operations: bool,
}

impl EditorFeatures {
    pub fn of(capabilities: &Object<'_>) -> Self {
        let session = capabilities.get("session").object();
        Self {
            notices: session.has("notices"),
            compactions: session.has("compaction"),
            plan_operations: capabilities.has("plan"),
        }
    }

    pub fn warning(self, text: &str) -> Json {
        if self.notices {
            let title = format!("Threadkeep: {text}");
            return Json::of(&object! {"sessionUpdate": "notice", "severity": "warning", "title": title});
        }
        remark(text)
    }

    pub fn replay(self) -> Replay {
        Replay { editor: self, call_counts: HashMap::new() }
    }
}

pub struct Replay {
    editor: EditorFeatures,
    /// How often each call id has come. An editor would take a repeated one for a change to the earlier call.
    call_counts: HashMap<String, usize>,
}

impl Replay {
    pub fn updates(&mut self, entry: &Entry) -> Vec<Json> {
        let meta = acp_meta(entry);
        match &entry.item {
            Item::Message { role: role @ (Role::User | Role::Assistant), content, synthetic: false } => {
                chunks(entry, *role, content)
            }
            Item::Message { .. } => Vec::new(),
            Item::ToolCall { call_id, name, input } => {
                *self.call_counts.entry(call_id.clone()).or_default() += 1;
                vec![Json::of(&self.call_update(call_id, "tool_call").and(object! {
                    "title": meta.get("title").string().as_ref().unwrap_or(name),
                    "kind": meta.get("kind").json(),
                    "status": "pending",
                    "locations": meta.get("locations").json(),
                    "rawInput": input,
                }))]
            }
            Item::ToolResult { call_id, content, is_error } if self.call_counts.contains_key(call_id) => {
                let blocks = acp_blocks(content).into_iter();
                let pieces = blocks.map(|block| Json::of(&object! {"type": "content", "content": block}));
                let diffs = meta.get("diffs").array().into_iter().map(|diff| diff.to_json());
                vec![Json::of(&self.call_update(call_id, "tool_call_update").and(object! {
                    "status": if *is_error == Some(true) { "failed" } else { "completed" },
                    "content": pieces.chain(diffs).collect::<Vec<_>>(),
                    "rawOutput": meta.get("rawOutput").json(),
                }))]
            }
            Item::Anchor { content, .. } if entry.item.as_handoff().is_some() => vec![self.compaction(entry, content)],
            Item::Event { name, data } => self.event(name, data.as_ref()).into_iter().collect(),
            Item::ToolResult { .. } | Item::Approval { .. } | Item::Anchor { .. } => Vec::new(),
        }
    }

    fn call_update(&self, call_id: &str, kind: &str) -> Members {
        let id = match self.call_counts.get(call_id) {
            Some(count @ 2..) => format!("{call_id}#{count}"),
            _ => call_id.to_owned(),
        };
        object! {"sessionUpdate": kind, "toolCallId": id}
    }

    fn compaction(&self, entry: &Entry, summary: &Content) -> Json {
        if !self.editor.compactions {
            return remark("The conversation was compacted here.");
        }
        Json::of(&object! {
            "sessionUpdate": "compaction_update", "compactionId": entry.id, "status": "completed",
            "summary": acp_blocks(summary),
        })
    }

    fn event(&self, name: &str, data: Option<&Json>) -> Option<Json> {
        let is_shown = match (name, name.strip_prefix(UPDATE_EVENT)) {
            (turn::TURN_INTERRUPTED, _) => return Some(remark("This turn was interrupted.")),
            (turn::GAP, _) => return Some(remark("A part of the conversation was not saved here.")),
            (_, Some("plan")) => true,
            (_, Some("plan_update" | "plan_removed")) => self.editor.plan_operations,
            (_, Some("compaction_update")) => self.editor.compactions,
            _ => false,
        };
        let update = data?;
        // An event from elsewhere could hold another kind of update than its name says.
        let is_as_named = name.ends_with(&*update.node().object().tag("sessionUpdate"));
        (is_shown && is_as_named).then(|| update.clone())
    }
}

fn chunks(entry: &Entry, role: Role, content: &Content) -> Vec<Json> {
    let chunk = |block: &Block| {
        let kind = match (&block.part, role) {
            (Part::Thinking(thinking), _) if thinking.text.is_empty() => return None,
            (Part::Opaque { .. }, _) => return None,
            (Part::Thinking(_), _) => "agent_thought_chunk",
            (_, Role::User) => "user_message_chunk",
            _ => "agent_message_chunk",
        };
        Some(Json::of(&object! {"sessionUpdate": kind, "content": to_acp(block), "messageId": entry.id}))
    };
    content.blocks().iter().filter_map(chunk).collect()
}

fn acp_blocks(content: &Content) -> Vec<Json> {
    content.blocks().iter().map(to_acp).collect()
}

/// Words of ours in the conversation, set apart from the agent's.
fn remark(text: &str) -> Json {
    let content = text_block(&format!("\n\n> **Threadkeep:** {text}\n\n"));
    Json::of(&object! {"sessionUpdate": "agent_message_chunk", "content": content})
}
