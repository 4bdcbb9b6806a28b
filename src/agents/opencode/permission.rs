//! A session's permission rules against approval modes. Of the rules that match, the last one decides.

use crate::model::config::Approval;
use crate::model::json::{Json, Members, Node};

/// How one version spells its rules.
pub struct Spelling {
    /// The keys for what is done, to what, and whether that is allowed.
    name: &'static str,
    pattern: &'static str,
    effect: &'static str,
    /// What acts beyond the project's files. `*_*` matches the tools of MCP servers.
    beyond_edits: &'static [&'static str],
}

pub const V1: Spelling = Spelling {
    name: "permission",
    pattern: "pattern",
    effect: "action",
    beyond_edits: &["bash", "task", "webfetch", "websearch", "*_*"],
};

pub const V2: Spelling = Spelling {
    name: "action",
    pattern: "resource",
    effect: "effect",
    beyond_edits: &["shell", "subagent", "webfetch", "websearch", "*_*"],
};

impl Spelling {
    /// Only what the session's own rules allow counts: the user's settings are not part of it.
    pub fn approval_of(&self, rules: &[Node<'_>]) -> Approval {
        let allows = |permission: &&str| {
            rules.iter().map(|rule| rule.object()).fold(false, |is_allowed, rule| {
                let name = rule.tag(self.name);
                match &*rule.tag(self.effect) {
                    "allow" => is_allowed || (name == "*" || name == *permission) && rule.tag(self.pattern) == "*",
                    _ => is_allowed && name != *permission && !name.contains(['*', '?']),
                }
            })
        };
        match (allows(&"edit"), self.beyond_edits.iter().all(allows)) {
            (true, true) => Approval::Yolo,
            (true, false) => Approval::Auto,
            (false, _) => Approval::Interactive,
        }
    }

    /// `rules`, made to ask as `approval` does. Nothing is allowed by a new rule, which would override the user's settings.
    pub fn tightened(&self, rules: &[Node<'_>], approval: Approval) -> Vec<Json> {
        let edits = (approval < Approval::Auto).then_some(&"edit");
        let asked = self.beyond_edits.iter().filter(|_| approval < Approval::Yolo).chain(edits);
        let ask = |name| Members::default().with(self.name, name).with(self.pattern, &"*").with(self.effect, &"ask");
        let asks = asked.map(|name| Json::of(&ask(name)));
        let (denials, others): (Vec<_>, Vec<_>) =
            rules.iter().partition(|rule| rule.object().tag(self.effect) == "deny");
        others.into_iter().map(Node::to_json).chain(asks).chain(denials.into_iter().map(Node::to_json)).collect()
    }
}
