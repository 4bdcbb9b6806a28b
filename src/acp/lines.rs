//! Reads a peer's lines, and deals with one that is too long to hold.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::bytes::Regex;

use super::proxy::Proxy;
use super::wire::{self, Failure, RequestId};
use super::{from_agent, from_editor, lock};
use crate::model::error::Error;
use crate::model::json::Json;
use crate::model::limits::MESSAGE_BYTES;

/// How much of a long line's rest is read at once.
const PIECE_BYTES: u64 = 64 << 10;
/// How much of a long line's end is kept, to find the members that follow its params or result.
const END_BYTES: usize = 1 << 10;

pub fn read_editor(proxy: &Arc<Proxy>, input: impl Read) {
    each_line(input, |line| from_editor::relay(proxy, line), |line| refuse(proxy, line));
}

pub fn read_agent(proxy: &Proxy, input: impl Read) {
    each_line(input, |line| from_agent::relay(proxy, line), |line| pass_unrecorded(proxy, line));
}

fn each_line(input: impl Read, handle: impl Fn(&[u8]), handle_long: impl Fn(LongLine<'_>)) {
    let mut input = BufReader::with_capacity(64 << 10, input);
    loop {
        let mut line = Vec::new();
        match input.by_ref().take(MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line) {
            Ok(0) | Err(_) => return,
            Ok(length) if length <= MESSAGE_BYTES || line.ends_with(b"\n") => handle(&line),
            Ok(_) => handle_long(LongLine { start: line, rest: &mut input }),
        }
    }
}

/// Refuses a line from the editor that is too long.
///
/// The editor's thread never waits for the agent to read, so it could pass the line on only by holding all of it.
fn refuse(proxy: &Arc<Proxy>, line: LongLine<'_>) {
    let envelope = line.skip();
    let (id, is_request) = (id_in(&envelope), method_in(&envelope).is_some());
    tracing::warn!("the editor sent a message of more than 64 MiB, which the agent does not get");
    let Some(id) = id else { return };
    let refusal = wire::response(&id, &Err(too_large("editor")));
    if is_request {
        proxy.answer_on_thread(move |proxy| proxy.send_to_editor(&refusal));
    } else {
        from_editor::relay(proxy, &refusal);
    }
}

/// Streams a line from the agent that is too long to the editor, and notes a gap in the recording.
fn pass_unrecorded(proxy: &Proxy, mut line: LongLine<'_>) {
    tracing::warn!("the agent sent a message of more than 64 MiB, which is not recorded");
    let (id, method) = (id_in(line.before_body()), method_in(line.before_body()));
    let is_awaited = |id: &RequestId| lock(&proxy.asked_of_agent).contains_key(id);
    // A turn or a load ends only on an answer that we have read, so we put an error in the place of this one.
    if let Some(id) = id
        && method.is_none()
        && is_awaited(&id)
    {
        line.skip();
        return from_agent::relay(proxy, &wire::response(&id, &Err(too_large("agent"))));
    }
    let named = line.session().and_then(|(span, id)| Some((span, proxy.session_of_agent(&id)?)));
    let mut sessions = proxy.sessions();
    match named {
        Some((span, session)) => {
            line.start.splice(span, Json::of(&session.editor_id).text().bytes());
            sessions = vec![session];
        }
        None => sessions.retain(|session| session.state().recorder.is_in_turn()),
    }
    if method.is_none_or(|method| method.starts_with("session/")) {
        for session in &sessions {
            session.note_unrecorded(&too_large("agent").message());
        }
    }
    line.send_to_editor();
}

fn too_large(sender: &str) -> Failure {
    Error::too_large(format!("a message from the {sender} is larger than 64 MiB")).into()
}

/// A line of which only the start has been read. That is not valid JSON, so regexes find its members.
struct LongLine<'a> {
    start: Vec<u8>,
    rest: &'a mut dyn BufRead,
}

static BODY: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:params|result|error)"\s*:"#));
static AFTER_BODY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:,\s*"(?:id|method|jsonrpc)"\s*:\s*(?:-?[0-9]+|"[^"]*")\s*)+\}\s*$"#));
static ID: LazyLock<Regex> = LazyLock::new(|| pattern(r#""id"\s*:\s*(-?[0-9]+|"[^"]*")"#));
static METHOD: LazyLock<Regex> = LazyLock::new(|| pattern(r#""method"\s*:\s*("[^"]*")"#));
static SESSION: LazyLock<Regex> = LazyLock::new(|| pattern(r#""sessionId"\s*:\s*("[^"]*")"#));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the tests use every pattern")
}

impl LongLine<'_> {
    fn session(&self) -> Option<(Range<usize>, String)> {
        member(&SESSION, &self.start).and_then(|(span, id)| Some((span, id.node().string()?)))
    }

    /// What comes before the params or the result, which may have an `id` of their own.
    fn before_body(&self) -> &[u8] {
        &self.start[..BODY.find(&self.start).map_or(0, |body| body.start())]
    }

    /// Reads to the line's end, and gives the members before and after its body. They may be in any order.
    fn skip(self) -> Vec<u8> {
        let mut envelope = self.before_body().to_vec();
        let mut end = self.start;
        // A failure to read shows again at the next line.
        while !end.ends_with(b"\n") {
            end.drain(..end.len().saturating_sub(END_BYTES));
            if !matches!(self.rest.take(PIECE_BYTES).read_until(b'\n', &mut end), Ok(1..)) {
                break;
            }
        }
        envelope.extend(AFTER_BODY.find(&end).map_or(&[][..], |members| members.as_bytes()));
        envelope
    }

    /// The lock on the output keeps other lines out of the middle of this one.
    fn send_to_editor(self) {
        let (mut output, mut piece) = (io::stdout().lock(), self.start);
        while !piece.is_empty() {
            // An editor that has gone is noticed by the end of its output.
            let _ = output.write_all(&piece).and_then(|()| output.flush());
            if piece.ends_with(b"\n") {
                break;
            }
            piece = Vec::new();
            let _ = self.rest.take(PIECE_BYTES).read_until(b'\n', &mut piece);
        }
    }
}

fn id_in(envelope: &[u8]) -> Option<RequestId> {
    member(&ID, envelope).map(|(_, id)| RequestId::of(id.node()))
}

fn method_in(envelope: &[u8]) -> Option<String> {
    member(&METHOD, envelope)?.1.node().string()
}

fn member(pattern: &Regex, text: &[u8]) -> Option<(Range<usize>, Json)> {
    let value = pattern.captures(text)?.get(1)?;
    Some((value.range(), Json::parse(str::from_utf8(value.as_bytes()).ok()?).ok()?))
}
