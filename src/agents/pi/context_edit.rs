//! A `context_edit` omits an earlier record from what the model gets, or gives it other content, on its branch.

use super::message;
use crate::agents::kit::{AddedEntry, Input, Transcript};
use crate::formats::lines::{Lines, Place};
use crate::model::entry::{Entry, Item};
use crate::model::error::Result;
use crate::model::json::{Json, Object, object, with_member};
use crate::model::search;

/// The record whose line starts at `place`. The reader remembers where each is, and not what it says.
pub fn record_at(input: &Input, place: Place) -> Result<Json> {
    let mut lines = Lines::open_at(input, place)?;
    lines.advance()?;
    Ok(lines.with_records(|_, records| records.last().map_or_else(Json::null, |record| record.keeping(|_| true))))
}

/// The event that shows the edit in the history. If the edit replaces text, the event keeps the old text.
pub fn event(transcript: &mut Transcript<'_>, edit: &Object<'_>, target: &Object<'_>) -> Entry {
    let original = edit.has("replacement").then(|| {
        let entries = message::of_record(transcript, target);
        entries.iter().flat_map(|entry| search::texts(&entry.item)).collect::<Vec<_>>().join("\n")
    });
    let data = Some(Json::of(&object! {"replaced": original}));
    Item::Event { name: "contextEdit".to_owned(), data }.into()
}

/// Applies `edit` to `entries`, which were made from the record `target`. Without an edit, it restores them.
pub fn apply(
    transcript: &mut Transcript<'_>,
    entries: &[AddedEntry],
    target: &Object<'_>,
    edit: Option<&Object<'_>>,
) -> Result<()> {
    let wanted = match edit.map(|edit| edit.get("replacement").as_object()) {
        None => message::of_record(transcript, target),
        Some(None) => Vec::new(),
        Some(Some(replacement)) => replaced(transcript, target, &replacement),
    };
    if wanted.len() > entries.len() {
        transcript.problem("the edit gives a reply more calls than it had; the further ones are left out");
    }
    let mut usage = message::usage(&target.get("message").object());
    let mut wanted = wanted.into_iter();
    for &added in entries {
        let entry = wanted.next();
        transcript.exclude(added, entry.as_ref().is_none_or(|entry| entry.excluded))?;
        if let Some(entry) = entry {
            transcript.revise(added, Entry { usage: usage.take(), ..entry })?;
        }
    }
    Ok(())
}

fn replaced(transcript: &mut Transcript<'_>, target: &Object<'_>, replacement: &Object<'_>) -> Vec<Entry> {
    let with_new_content = |holder: &Object<'_>| with_member(holder, "content", &replacement.get("content").to_json());
    let record = match target.get("message").as_object() {
        Some(message) => with_member(target, "message", &with_new_content(&message)),
        None => with_new_content(target),
    };
    message::of_record(transcript, &record.node().object())
}
