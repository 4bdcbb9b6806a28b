//! Partial entries: those that are still being streamed.
//!
//! The log only grows, so it cannot hold each state of a reply. It holds a placeholder, which keeps the entry's place,
//! and later the finished entry. In between, the latest state is an attribute: outside the chain, where a newer
//! version replaces the older, and where bundles and syncs carry it like any other.

use super::entry::{Entry, Item};
use super::hash::Hash;
use super::id::{EntryId, SessionId};
use super::json::{Json, object};

pub const KEY_PREFIX: &str = "partial/";

/// The attribute that holds the state of `entry`.
pub fn key(entry: &EntryId) -> String {
    format!("{KEY_PREFIX}{entry}")
}

/// The entry whose state the attribute `key` holds, if it holds one.
pub fn entry_of(key: &str) -> Option<EntryId> {
    key.strip_prefix(KEY_PREFIX)?.to_owned().try_into().ok()
}

/// What the log holds of an entry that is added to `session` in the state `first`.
///
/// The hash in its `meta` lets a retry be recognised after later revisions. It also makes the body unlike any other
/// session's, which an erasure would otherwise take for a copy.
pub fn placeholder(session: &SessionId, first: &Entry) -> Entry {
    let mut blank = first.clone();
    blank.item.blank("", Json::of(&object! {}));
    let state = Json::of(&first.clone().into_body());
    let began = Hash::of_parts(&[session.as_str().as_bytes(), state.text().as_bytes()]);
    Entry { provider_options: None, usage: None, meta: Some(Json::of(&object! {"began": began})), ..blank }
}

/// Names a field that `revision` changes and may not, if there is one. Windows and counts already depend on those
/// fields.
pub fn changed_field(placeholder: &Entry, revision: &Entry) -> Option<&'static str> {
    let (before, after) = (&placeholder.item, &revision.item);
    match (before, after) {
        _ if std::mem::discriminant(before) != std::mem::discriminant(after) => Some("kind"),
        (Item::Message { role: old, .. }, Item::Message { role: new, .. }) if old != new => Some("role"),
        (Item::Message { synthetic: old, .. }, Item::Message { synthetic: new, .. }) if old != new => Some("synthetic"),
        (Item::Anchor { anchor_type: old, .. }, Item::Anchor { anchor_type: new, .. }) if old != new => {
            Some("anchorType")
        }
        _ => (placeholder.pinned != revision.pinned).then_some("pinned"),
    }
}
