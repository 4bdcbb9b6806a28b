//! `workspace.yaml`, which has a session's name and folder. It is a flat map of scalars.

use std::io::Read;

use crate::agents::kit::{Input, Outgoing, Transcript};
use crate::formats::lines::utf8_from;
use crate::model::attribute::key;
use crate::model::content::excerpt;
use crate::model::error::Result;
use crate::model::json::Json;

/// Far more than the agent writes.
const BYTES_READ: u64 = 1 << 20;

pub fn read(transcript: &mut Transcript<'_>, input: &Input) -> Result<()> {
    let mut bytes = Vec::new();
    utf8_from(input, 0)?.take(BYTES_READ).read_to_end(&mut bytes).map_err(|error| input.unreadable(error))?;
    let text = String::from_utf8_lossy(&bytes);
    transcript.set_once(key::CWD, &value(&text, "cwd"));
    // Before `user_named`, only a person gave a name, and the agent wrote a `summary`.
    let (name, is_made_up) = (value(&text, "name"), value(&text, "user_named").is_some_and(|it| it == "false"));
    if !is_made_up && name.is_some() {
        transcript.set(key::TITLE, &name);
    } else if let Some(made_up) = name.or_else(|| value(&text, "summary")) {
        transcript.set(key::AUTO_TITLE, &excerpt(&made_up));
    }
    Ok(())
}

pub fn of_conversion(session: &Outgoing<'_>) -> Vec<u8> {
    let name = session.title.or(session.display_title).map(|name| format!("name: {}\n", Json::of(name)));
    let (created, updated) = (session.created_at.normalized(), session.updated_at.normalized());
    // A JSON string is a YAML string too.
    let mut text = format!("id: {}\ncwd: {}\n", session.seed, Json::of(session.cwd));
    text.extend(name);
    text.push_str(&format!("user_named: {}\ncreated_at: {created}\nupdated_at: {updated}\n", session.title.is_some()));
    text.into_bytes()
}

/// The value of `key` on one line, unless it is empty.
fn value(text: &str, key: &str) -> Option<String> {
    let mut lines = text.lines();
    let first = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?.trim();
    let is_block = first.starts_with(['|', '>']);
    let more = lines.take_while(|line| line.is_empty() || line.starts_with(' ')).map(str::trim);
    let pieces: Vec<_> = (!is_block).then_some(first).into_iter().chain(more).filter(|it| !it.is_empty()).collect();
    let written = pieces.join(" ");
    let inside = |quote| written.strip_prefix(quote)?.strip_suffix(quote).filter(|_| !is_block);
    let value = match (inside('\''), inside('"')) {
        (Some(text), _) => text.replace("''", "'"),
        (_, Some(text)) => serde_json::from_str(&written).unwrap_or_else(|_| text.to_owned()),
        _ if matches!(first, "null" | "~") => return None,
        _ => written.clone(),
    };
    (!value.is_empty()).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::value;

    #[test]
    fn a_value_is_read_in_each_spelling() {
        let cases = [
            ("name: Café checkout\r\nid: 1", Some("Café checkout")),
            ("name: 'Tea: it''s \"hot\"'", Some("Tea: it's \"hot\"")),
            (r#"name: "a \"b\" \u00e9""#, Some("a \"b\" é")),
            ("name: |-\n  'One'\n\n  name: 'two'\nid: 1", Some("'One' name: 'two'")),
            ("name: a long\n  name\nid: 1", Some("a long name")),
            ("name_of: x\nname: null", None),
            ("name:\nid: 1", None),
        ];
        for (text, name) in cases {
            assert_eq!(value(text, "name").as_deref(), name, "{text}");
        }
    }
}
