//! JSON Merge Patch (RFC 7386). What it does not touch keeps its exact text, which a library's `Value` would not.

use std::collections::HashMap;

use super::{Json, Node};

/// `target` with `patch` merged in: objects merge by key, null removes a key, and any other value replaces.
pub fn merge_patch(target: Option<Node<'_>>, patch: Node<'_>) -> Json {
    let Some(changes) = patch.as_object() else { return patch.to_json() };
    let old = target.map(Node::object).unwrap_or_default();
    let mut unapplied: HashMap<_, _> = changes.iter().collect();
    let mut members = Vec::new();
    for (key, value) in old.iter() {
        match unapplied.remove(key) {
            None => members.push((key, value.to_json())),
            Some(change) if change.is_null() => {}
            Some(change) => members.push((key, merge_patch(Some(value), change))),
        }
    }
    for (key, _) in changes.iter() {
        let added = unapplied.remove(key).filter(|value| !value.is_null());
        members.extend(added.map(|value| (key, merge_patch(None, value))));
    }
    Json::of(&super::Members::from_iter(members))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_merge_by_key_and_all_else_replaces() {
        let cases = [
            (r#"{"a":1,"b":2}"#, r#"{"b":null,"c":3}"#, r#"{"a":1,"c":3}"#),
            (r#"{"a":{"x":1,"y":null}}"#, r#"{"a":{"z":{"gone":null}}}"#, r#"{"a":{"x":1,"y":null,"z":{}}}"#),
            (
                r#"{"a":[1,2],"big":18446744073709551617}"#,
                r#"{"a":[null]}"#,
                r#"{"a":[null],"big":18446744073709551617}"#,
            ),
            ("[1]", r#"{"a":1}"#, r#"{"a":1}"#),
            (r#"{"a":1}"#, "7", "7"),
        ];
        for (target, patch, merged) in cases {
            let [target, patch] = [target, patch].map(|text| Json::parse(text).unwrap());
            assert_eq!(merge_patch(Some(target.node()), patch.node()).text(), merged);
        }
    }
}
