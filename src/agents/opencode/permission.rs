//! A session's permission rules against approval modes. Of the rules that match, the last one decides.

use crate::model::config::Approval;
use crate::model::json::{Json, Node, object};

/// What acts beyond the project's files. `*_*` matches the tools of MCP servers.
const BEYOND_EDITS: [&str; 5] = ["bash", "task", "webfetch", "websearch", "*_*"];

/// Only what the session's own rules allow counts: the user's settings are not part of it.
pub fn approval_of(rules: &[Node<'_>]) -> Approval {
    let allows = |permission: &str| {
        rules.iter().map(|rule| rule.object()).fold(false, |is_allowed, rule| {
            let name = rule.tag("permission");
            match &*rule.tag("action") {
                "allow" => is_allowed || (name == "*" || name == permission) && rule.tag("pattern") == "*",
                _ => is_allowed && name != permission && !name.contains(['*', '?']),
            }
        })
    };
    match (allows("edit"), BEYOND_EDITS.into_iter().all(allows)) {
        (true, true) => Approval::Yolo,
        (true, false) => Approval::Auto,
        (false, _) => Approval::Interactive,
    }
}

/// `rules`, made to ask as `approval` does. Nothing is allowed by a new rule, which would override the user's settings.
pub fn tightened(rules: &[Node<'_>], approval: Approval) -> Vec<Json> {
    let edits = (approval < Approval::Auto).then_some("edit");
    let asked = BEYOND_EDITS.into_iter().filter(|_| approval < Approval::Yolo).chain(edits);
    let asks = asked.map(|name| Json::of(&object! {"permission": name, "pattern": "*", "action": "ask"}));
    let (denials, others): (Vec<_>, Vec<_>) = rules.iter().partition(|rule| rule.object().tag("action") == "deny");
    others.into_iter().map(Node::to_json).chain(asks).chain(denials.into_iter().map(Node::to_json)).collect()
}
