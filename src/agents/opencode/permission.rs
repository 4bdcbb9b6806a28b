//! Translates between opencode's permission rules and our approval modes. In opencode, the last rule that matches
//! decides.

use crate::model::config::Approval;
use crate::model::json::{Json, Members, Node};

/// How one version spells its rules.
pub struct RuleFormat {
    /// The keys for what is done, to what, and whether that is allowed.
    name: &'static str,
    pattern: &'static str,
    effect: &'static str,
    /// What acts beyond the project's files. `*_*` matches the tools of MCP servers.
    beyond_edits: &'static [&'static str],
}

pub const V1: RuleFormat = RuleFormat {
    name: "permission",
    pattern: "pattern",
    effect: "action",
    beyond_edits: &["bash", "task", "webfetch", "websearch", "*_*"],
};

pub const V2: RuleFormat = RuleFormat {
    name: "action",
    pattern: "resource",
    effect: "effect",
    beyond_edits: &["shell", "subagent", "webfetch", "websearch", "*_*"],
};

impl RuleFormat {
    /// Only what the session's own rules allow counts: the user's settings are not part of it.
    pub fn approval_of(&self, rules: &[Node<'_>]) -> Approval {
        if !self.allows(rules, "edit") {
            Approval::Interactive
        } else if self.beyond_edits.iter().all(|permission| self.allows(rules, permission)) {
            Approval::Yolo
        } else {
            Approval::Auto
        }
    }

    /// Whether `rules` allow every use of `permission`. A later rule that may limit it counts as doing so.
    fn allows(&self, rules: &[Node<'_>], permission: &str) -> bool {
        let mut is_allowed = false;
        for rule in rules.iter().map(|rule| rule.object()) {
            let name = rule.tag(self.name);
            if rule.tag(self.effect) == "allow" {
                is_allowed |= (name == "*" || name == permission) && rule.tag(self.pattern) == "*";
            } else if name == permission || name.contains(['*', '?']) {
                is_allowed = false;
            }
        }
        is_allowed
    }

    /// Returns `rules` with further ones that make opencode ask wherever `approval` would. No new rule allows anything,
    /// because it would override the user's settings.
    pub fn tightened(&self, rules: &[Node<'_>], approval: Approval) -> Vec<Json> {
        let mut needs_approval = Vec::new();
        if approval < Approval::Yolo {
            needs_approval.extend(self.beyond_edits);
        }
        if approval < Approval::Auto {
            needs_approval.push("edit");
        }
        let ask =
            |name: &str| Members::default().with(self.name, name).with(self.pattern, &"*").with(self.effect, &"ask");
        let asks = needs_approval.into_iter().map(|name| Json::of(&ask(name)));
        let (denials, others): (Vec<_>, Vec<_>) =
            rules.iter().partition(|rule| rule.object().tag(self.effect) == "deny");
        others.into_iter().map(Node::to_json).chain(asks).chain(denials.into_iter().map(Node::to_json)).collect()
    }
}
