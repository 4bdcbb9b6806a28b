//! The two shapes of a session's source.
//!
//! An export is one object, whose `conversation` lists the messages. An early file has the same object without
//! that list on its first line, and then a message on each.

use crate::agents::kit::Input;
use crate::formats::lines::{self, Lines};
use crate::model::error::Result;
use crate::model::json::{Json, Node, Object};
use crate::model::time::Time;

pub const MESSAGES: &str = "conversation";

pub fn is_export(record: &Object<'_>) -> bool {
    record.has("working_dir") && record.get(MESSAGES).text().starts_with('[')
}

pub fn is_header(record: &Object<'_>) -> bool {
    record.has("message_count") && ["working_dir", "description"].iter().any(|key| record.has(key))
}

/// The export that `input` holds. None for an early file.
pub fn export_in(input: &Input) -> Result<Option<Json>> {
    let mut first = Lines::open(input)?;
    if first.advance()? && first.with_records(|damage, records| damage.is_none() && !records.iter().any(is_export)) {
        return Ok(None);
    }
    Ok(lines::document(input)?.ok().filter(|document| is_export(&document.node().object())))
}

/// The text of an export up to its first message. Each message then gets a line.
pub fn opening(header: &Json) -> String {
    format!("{},\"{MESSAGES}\":[", header.text().strip_suffix('}').unwrap_or_default())
}

pub const CLOSING: &str = "\n]}\n";

/// goose counts seconds, but some of its frontends have written milliseconds.
pub fn time_of_timestamp(count: Node<'_>) -> Option<Time> {
    const MOST_SECONDS: i64 = 10_000_000_000;
    let count = i64::try_from(count.u64()?).ok().filter(|&count| count > 0)?;
    Time::from_millis(if count > MOST_SECONDS { count } else { count * 1000 })
}
