//! Reads and writes the proxy's JSON-RPC lines. It parses only the members that we need, and keeps the rest as sent.

use std::borrow::Cow;
use std::ops::Range;

use serde::Serialize;

use super::mapping::chunks::SurrogateHalves;
use crate::model::error::{Error, ErrorKind};
use crate::model::json::{Json, Node, Object, object, replace_lone_surrogates, with_member};

pub const AUTH_REQUIRED: i32 = -32000;
pub const NOT_FOUND: i32 = -32002;
pub const CANCELLED: i32 = -32800;
const INVALID_PARAMS: i32 = -32602;
const INTERNAL: i32 = -32603;

/// A result, or an error.
pub type Outcome = Result<Json, Failure>;

/// A JSON-RPC error object: the agent's, unchanged, or one of our own.
#[derive(Debug, Clone)]
pub struct Failure(pub Json);

impl Failure {
    pub fn code(&self) -> Option<i32> {
        self.0.node().object().get("code").text().parse().ok()
    }

    pub fn message(&self) -> String {
        self.0.node().object().tag("message").into_owned()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error.kind {
            ErrorKind::NotFound => NOT_FOUND,
            ErrorKind::InvalidParams => INVALID_PARAMS,
            _ => INTERNAL,
        };
        Self(Json::of(&object! {"code": code, "message": error.to_string(), "data": object! {"kind": error.kind}}))
    }
}

pub struct Message<'a> {
    line: &'a [u8],
    /// What was parsed: the line with each lone surrogate replaced, and so with every value at the same offset.
    text: &'a [u8],
    members: Object<'a>,
    pub method: Cow<'a, str>,
    pub params: Object<'a>,
}

impl Message<'_> {
    /// Calls `handle` if `line` is a JSON object, and says whether it was.
    pub fn read(line: &[u8], handle: impl FnOnce(&Message<'_>)) -> bool {
        let mut text = line.to_vec();
        replace_lone_surrogates(&mut text);
        let Some(members) = str::from_utf8(&text).ok().and_then(|text| Object::parse(text).ok()) else { return false };
        let (method, params) = (members.tag("method"), members.get("params").object());
        handle(&Message { line, text: &text, method, params, members });
        true
    }

    pub fn line(&self) -> &[u8] {
        self.line
    }

    pub fn id(&self) -> Option<RequestId> {
        self.members.member("id").map(RequestId::of)
    }

    pub fn session_id(&self) -> Option<Cow<'_, str>> {
        self.params.get("sessionId").str()
    }

    pub fn raw_params(&self) -> Json {
        self.members.get("params").to_json()
    }

    pub fn outcome(&self) -> Outcome {
        match self.members.get("error").json() {
            Some(error) => Err(Failure(error)),
            None => Ok(self.members.get("result").to_json()),
        }
    }

    /// The line with one member replaced.
    pub fn with(&self, key: &str, value: &Json) -> Vec<u8> {
        line_of(&with_member(&self.members, key, value))
    }

    /// The line with `id` as its `sessionId`. The editor and the agent may know one session by different ids.
    pub fn for_session(&self, id: &str) -> Cow<'_, [u8]> {
        if self.session_id().is_none_or(|named| named == id) {
            return self.line.into();
        }
        let Some(span) = self.span(self.params.get("sessionId")) else { return self.line.into() };
        [&self.line[..span.start], Json::of(id).text().as_bytes(), &self.line[span.end..]].concat().into()
    }

    /// The halves of characters at the ends of the text, if this is an update with a chunk.
    pub fn halves(&self) -> SurrogateHalves {
        if self.line == self.text {
            return SurrogateHalves::default();
        }
        let text = self.params.get("update").object().get("content").object().get("text");
        self.span(text).map(|span| SurrogateHalves::of(&self.line[span])).unwrap_or_default()
    }

    /// Where `value` is in the line, or `None` for a member that is missing.
    fn span(&self, value: Node<'_>) -> Option<Range<usize>> {
        let start = self.text.element_offset(value.text().as_bytes().first()?)?;
        Some(start..start + value.text().len())
    }
}

/// A request's id as JSON text. Escapes are normalised, so that equal ids compare equal.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RequestId(String);

impl RequestId {
    pub fn of(id: Node<'_>) -> Self {
        Self(id.str().map_or_else(|| id.to_json(), |text| Json::of(&text)).to_string())
    }

    /// An id that no editor has chosen.
    pub fn generate() -> Self {
        Self(format!("\"threadkeep-{}\"", uuid::Uuid::now_v7()))
    }

    pub fn json(&self) -> Json {
        Json::parse(&self.0).unwrap_or_else(|_| Json::null())
    }
}

pub fn request(id: &RequestId, method: &str, params: &impl Serialize) -> Vec<u8> {
    line_of(&object! {"jsonrpc": "2.0", "id": id.json(), "method": method, "params": params})
}

pub fn response(id: &RequestId, outcome: &Outcome) -> Vec<u8> {
    let head = object! {"jsonrpc": "2.0"}.with_nullable("id", &id.json());
    line_of(&match outcome {
        Ok(result) => head.with_nullable("result", result),
        Err(Failure(error)) => head.with("error", error),
    })
}

pub fn update(session_id: &str, update: &impl Serialize) -> Vec<u8> {
    let params = object! {"sessionId": session_id, "update": update};
    line_of(&object! {"jsonrpc": "2.0", "method": "session/update", "params": params})
}

fn line_of(message: &impl Serialize) -> Vec<u8> {
    format!("{}\n", Json::of(message)).into_bytes()
}
