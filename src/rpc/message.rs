//! Parses JSON-RPC requests, and writes responses and notifications.
//!
//! jsonrpsee's envelopes will not do, because its ids cannot be negative, fractional or larger than 64 bits.

use std::fmt;

use jsonrpsee::types::ErrorObjectOwned;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::errors::error_object;
use super::frame::Frame;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::json::{self, Json, Node};
use crate::model::limits;

/// It changes only if a client written for the previous version could break.
pub const PROTOCOL_VERSION: u32 = 1;

pub const SESSION_APPEND: &str = "session/append";

/// The notification that `session/subscribe` asks for.
pub const SESSION_CHANGED: &str = "session/changed";

const MAX_BATCH: usize = 10_000;

/// One request. If it is invalid, `call` is the error to answer it with.
pub struct Request {
    /// The id as the client spelled it. A notification has none.
    pub id: Option<Json>,
    pub call: Result<Call>,
}

pub struct Call {
    pub method: String,
    pub params: Option<Box<RawValue>>,
}

pub enum Message {
    Single(Request),
    Batch(Vec<Request>),
}

impl Call {
    pub fn params(&self) -> Option<&str> {
        self.params.as_deref().map(RawValue::get)
    }

    /// Returns one param, without decoding the others.
    pub fn param(&self, name: &str) -> Option<Json> {
        Node::from(self.params.as_deref()?).object().get(name).json()
    }

    /// Removes and returns a param that the handler must not see.
    pub fn take_param(&mut self, name: &str) -> Option<Json> {
        let params = Node::from(self.params.as_deref()?).object();
        let taken = params.member(name)?.json();
        let others = params.iter().filter(|(key, _)| *key != name);
        let others = Vec::from_iter(others.map(|(key, value)| format!("{}:{}", Json::of(key), value.text())));
        self.params = Some(RawValue::from_string(format!("{{{}}}", others.join(","))).expect("its parts are JSON"));
        taken
    }
}

impl Message {
    pub fn parse(frame: Frame) -> Self {
        let refuse = |id, error| Self::Single(Request::refused(id, error));
        let unparsable = |why: &dyn fmt::Display| Error::new(ErrorKind::ParseError, why);
        let mut bytes = match frame {
            Frame::Message(bytes) => bytes,
            Frame::TooLarge(start) => {
                let message = "the message is larger than 64 MiB; send fewer entries at a time";
                return refuse(leading_id(&start), Error::too_large(message));
            }
            Frame::Malformed(why) => return refuse(None, unparsable(&why)),
        };
        json::replace_lone_surrogates(&mut bytes);
        let Ok(text) = str::from_utf8(&bytes) else { return refuse(None, unparsable(&"the message is not UTF-8")) };
        if json::nests_too_deep(&bytes) {
            return refuse(leading_id(&bytes), Error::too_large("the message nests more than 128 deep"));
        }
        if json::has_more_values_than(&bytes, limits::MESSAGE_VALUES) {
            let message = "the message holds more than 1,000,000 JSON values; send fewer entries at a time";
            return refuse(leading_id(&bytes), Error::too_large(message));
        }
        let parsed = if text.trim_start().starts_with('[') {
            Self::parse_batch(text)
        } else {
            Request::parse(text).map(Self::Single)
        };
        parsed.unwrap_or_else(|error| refuse(None, unparsable(&format_args!("the message is not JSON: {error}"))))
    }

    fn parse_batch(text: &str) -> serde_json::Result<Self> {
        let Batch(items) = serde_json::from_str(text)?;
        if items.is_empty() {
            return Ok(Self::Single(Request::refused(None, invalid("the batch is empty"))));
        }
        if items.len() > MAX_BATCH {
            return Ok(Self::Single(Request::refused(None, Error::too_large("a batch holds at most 10,000 calls"))));
        }
        let requests = items.iter().map(|item| Request::parse(item.get()));
        Ok(Self::Batch(requests.collect::<Result<_, _>>()?))
    }
}

impl Request {
    /// An invalid request always gets an answer. If its id is unknown, the answer has the id null.
    fn refused(id: Option<Json>, error: Error) -> Self {
        Self { id: Some(id.unwrap_or_else(Json::null)), call: Err(error) }
    }

    /// Fails only if `text` is not JSON.
    fn parse(text: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Envelope {
            jsonrpc: Option<Json>,
            #[serde(default, deserialize_with = "present")]
            id: Option<Json>,
            method: Option<Json>,
            params: Option<Box<RawValue>>,
        }

        /// Tells `"id": null`, which gets a reply, from a missing id, which does not.
        fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
            Json::deserialize(deserializer).map(Some)
        }

        let refuse = |id, why| Ok(Self::refused(id, invalid(why)));
        // serde would also take an array for a struct.
        let envelope = if text.trim_start().starts_with('{') { serde_json::from_str(text).ok() } else { None };
        let Some(Envelope { jsonrpc, id, method, params }) = envelope else {
            serde_json::from_str::<IgnoredAny>(text)?;
            return refuse(None, "a request is an object");
        };
        if id.as_ref().is_some_and(|id| !is_legal_id(id)) {
            return refuse(None, "`id` must be a string, a number or null");
        }
        if jsonrpc.and_then(|version| version.node().string()).as_deref() != Some("2.0") {
            return refuse(id, "`jsonrpc` must be \"2.0\"");
        }
        if params.as_ref().is_some_and(|params| !params.get().starts_with(['{', '['])) {
            return refuse(id, "`params` must be an object");
        }
        let Some(method) = method.and_then(|method| method.node().string()) else {
            return refuse(id, "`method` must be a string");
        };
        Ok(Self { id, call: Ok(Call { method, params }) })
    }
}

/// JSON-RPC allows any id but an object, an array, `true` and `false`.
fn is_legal_id(id: &Json) -> bool {
    !id.text().starts_with(['{', '[', 't', 'f'])
}

pub fn invalid(why: &str) -> Error {
    Error::new(ErrorKind::InvalidRequest, why)
}

/// A batch's items. To bound memory, it keeps at most one more than the limit.
struct Batch<'a>(Vec<&'a RawValue>);

impl<'de> Deserialize<'de> for Batch<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Batch(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Batch<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a batch")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            if self.0.len() <= MAX_BATCH {
                self.0.push(item);
            }
        }
        Ok(self)
    }
}

/// Finds the id at the start of a message that we cannot parse whole. Without a reply to that id, the client would
/// wait for ever.
fn leading_id(start: &[u8]) -> Option<Json> {
    struct FindId<'a>(&'a mut Option<Json>);

    impl<'de> Visitor<'de> for FindId<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a request")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
            while let Some(key) = members.next_key::<String>()? {
                if key == "id" {
                    *self.0 = Some(members.next_value()?);
                    break;
                }
                members.next_value::<IgnoredAny>()?;
            }
            Ok(())
        }
    }

    let mut id = None;
    // Parsing fails at whatever follows the id, which does not matter.
    let _ = serde_json::Deserializer::from_slice(start).deserialize_map(FindId(&mut id));
    id.filter(is_legal_id)
}

/// What a call has returned: a result, or an error.
pub enum Outcome {
    Result(Json),
    Error(ErrorObjectOwned),
}

impl Outcome {
    /// Writes the response to the request `id`. A result may be large, so the envelope is put around it where it lies.
    pub fn into_response(self, id: &Json) -> String {
        let (member, value) = match self {
            Self::Result(result) => ("result", result),
            Self::Error(error) => ("error", Json::of(&error)),
        };
        let start = format!(r#"{{"jsonrpc":"2.0","id":{id},"{member}":"#);
        let mut response = value.into_text();
        response.reserve_exact(start.len() + "}\n".len());
        response.insert_str(0, &start);
        response.push('}');
        response
    }

    pub fn error_code(&self) -> Option<i32> {
        match self {
            Self::Result(_) => None,
            Self::Error(error) => Some(error.code()),
        }
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self::Error(error_object(error))
    }
}

impl<T: Serialize> From<Result<T>> for Outcome {
    fn from(returned: Result<T>) -> Self {
        match returned {
            Ok(result) => Self::Result(Json::of(&result)),
            Err(error) => error.into(),
        }
    }
}

pub fn notification(method: &str, params: &impl Serialize) -> String {
    format!("{{\"jsonrpc\":\"2.0\",\"method\":{},\"params\":{}}}", Json::of(method), Json::of(params))
}
