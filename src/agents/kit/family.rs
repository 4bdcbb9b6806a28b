//! Makes trees of sessions that each name their parent.

use std::collections::BTreeSet;

use super::copy::{AgentCopy, Tree};

/// Puts each session under its parent, if that is among them.
pub fn trees(sessions: Vec<AgentCopy>) -> Vec<Tree> {
    let ids: BTreeSet<_> = sessions.iter().map(|session| session.id.clone()).collect();
    let (mut children, roots): (Vec<_>, Vec<_>) =
        sessions.into_iter().partition(|session| session.parent.as_ref().is_some_and(|parent| ids.contains(parent)));
    let mut trees: Vec<_> = roots.into_iter().map(|root| tree(root, &mut children)).collect();
    // What is left is a second copy of a subagent, or has parents that run in a circle.
    while let Some(root) = children.pop() {
        trees.push(tree(root, &mut children));
    }
    trees
}

/// Makes a tree of `root` and its descendants, which it takes out of `others`.
pub fn tree(root: AgentCopy, others: &mut Vec<AgentCopy>) -> Tree {
    let mut members = BTreeSet::from([root.id.clone()]);
    let mut subagents = Vec::new();
    loop {
        let parents = members.clone();
        let is_new_child = |other: &mut AgentCopy| {
            other.parent.as_ref().is_some_and(|parent| parents.contains(parent)) && members.insert(other.id.clone())
        };
        let mut generation: Vec<_> = others.extract_if(.., is_new_child).collect();
        if generation.is_empty() {
            return Tree { root, subagents };
        }
        generation.sort_by(|a, b| a.native_id.cmp(&b.native_id));
        subagents.append(&mut generation);
    }
}
