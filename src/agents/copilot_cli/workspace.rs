//! `workspace.yaml`, which has a session's name and folder. It is a flat map of scalars.

use std::io::Read;

use crate::agents::kit::yaml::value;
use crate::agents::kit::{Input, OutgoingSession, Transcript};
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
    let (name, is_made_up) = (value(&text, "name"), value(&text, "user_named").is_some_and(|flag| flag == "false"));
    if !is_made_up && name.is_some() {
        transcript.set(key::TITLE, &name);
    } else if let Some(made_up) = name.or_else(|| value(&text, "summary")) {
        transcript.set(key::AUTO_TITLE, &excerpt(&made_up));
    }
    Ok(())
}

pub fn of_conversion(session: &OutgoingSession<'_>) -> Vec<u8> {
    let name = session.title.or(session.display_title).map(|name| format!("name: {}\n", Json::of(name)));
    let (created, updated) = (session.created_at.normalized(), session.updated_at.normalized());
    // A JSON string is a YAML string too.
    let mut text = format!("id: {}\ncwd: {}\n", session.seed, Json::of(session.cwd));
    text.extend(name);
    text.push_str(&format!("user_named: {}\ncreated_at: {created}\nupdated_at: {updated}\n", session.title.is_some()));
    text.into_bytes()
}
