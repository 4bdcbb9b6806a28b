//! JSON-RPC envelopes: requests from bytes, and errors and replies to text.

use std::fmt;

use serde::de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::errors::error_object;
use super::frame::Frame;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::json::{self, Json, Node};
use crate::model::limits;

pub const MAX_BATCH: usize = 10_000;

/// A request, or something in its place that has to be refused.
pub struct Request {
    /// As it was spelled, since JSON-RPC allows numbers that no integer type holds. None for a notification.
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

    /// One param, for the transport's own use.
    pub fn param(&self, name: &str) -> Option<Json> {
        Node::from(self.params.as_deref()?).object().get(name).json()
    }

    /// The same for a param that the handler is not to see.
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
        let refuse =
            |id: Option<Json>, error| Self::Single(Request { id: id.or(Some(Json::null())), call: Err(error) });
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
        let parsed = match text.trim_start().starts_with('[') {
            false => Request::parse(text).map(Self::Single),
            true => serde_json::from_str(text).and_then(|Batch(items)| match items.len() {
                0 => Ok(refuse(None, invalid("the batch is empty"))),
                count if count > MAX_BATCH => Ok(refuse(None, Error::too_large("a batch holds at most 10,000 calls"))),
                _ => items.iter().map(|item| Request::parse(item.get())).collect::<Result<_, _>>().map(Self::Batch),
            }),
        };
        parsed.unwrap_or_else(|error| refuse(None, unparsable(&format_args!("the message is not JSON: {error}"))))
    }
}

impl Request {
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

        fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
            Json::deserialize(deserializer).map(Some)
        }

        let refuse = |id: Option<Json>, why| Ok(Self { id: id.or(Some(Json::null())), call: Err(invalid(why)) });
        // serde would also take an array for a struct.
        let envelope = text.trim_start().starts_with('{').then(|| serde_json::from_str(text).ok()).flatten();
        let Some(Envelope { jsonrpc, id, method, params }) = envelope else {
            return serde_json::from_str::<IgnoredAny>(text).and_then(|_| refuse(None, "a request is an object"));
        };
        let string = |member: Option<Json>| member?.node().string();
        match string(method) {
            _ if id.as_ref().is_some_and(|id| !is_legal_id(id)) => {
                refuse(None, "`id` must be a string, a number or null")
            }
            _ if string(jsonrpc).as_deref() != Some("2.0") => refuse(id, "`jsonrpc` must be \"2.0\""),
            _ if params.as_ref().is_some_and(|params| !params.get().starts_with(['{', '['])) => {
                refuse(id, "`params` must be an object")
            }
            None => refuse(id, "`method` must be a string"),
            Some(method) => Ok(Self { id, call: Ok(Call { method, params }) }),
        }
    }
}

fn is_legal_id(id: &Json) -> bool {
    !id.text().starts_with(['{', '[', 't', 'f'])
}

pub fn invalid(why: &str) -> Error {
    Error::new(ErrorKind::InvalidRequest, why)
}

/// A batch's items, up to one more than the limit.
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
            self.0.extend((self.0.len() <= MAX_BATCH).then_some(item));
        }
        Ok(self)
    }
}

/// The id of a message that cannot be parsed whole, so that its sender does not wait for ever.
fn leading_id(start: &[u8]) -> Option<Json> {
    struct FindId<'a>(&'a mut Option<Json>);

    impl<'de> Visitor<'de> for FindId<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a request")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
            while members.next_key::<String>()?.ok_or_else(|| de::Error::missing_field("id"))? != "id" {
                members.next_value::<IgnoredAny>()?;
            }
            *self.0 = Some(members.next_value()?);
            Ok(())
        }
    }

    let mut id = None;
    // It fails at whatever follows the id, which does not matter.
    let _ = serde_json::Deserializer::from_slice(start).deserialize_map(FindId(&mut id));
    id.filter(is_legal_id)
}

/// A response that does not know its request's id yet.
pub enum Outcome {
    Result(Json),
    Error(jsonrpsee::MethodResponse),
}

impl Outcome {
    pub fn with_id(&self, id: &Json) -> String {
        match self {
            Self::Result(result) => {
                ["{\"jsonrpc\":\"2.0\",\"id\":", id.text(), ",\"result\":", result.text(), "}"].concat()
            }
            // jsonrpsee's ids cannot be negative or fractional, so it answers to null, which it writes first.
            Self::Error(response) => response.as_json().get().replacen("\"id\":null", &format!("\"id\":{id}"), 1),
        }
    }

    pub fn error_code(&self) -> Option<i32> {
        match self {
            Self::Result(_) => None,
            Self::Error(response) => response.as_error_code(),
        }
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self::Error(jsonrpsee::MethodResponse::error(jsonrpsee::types::Id::Null, error_object(error)))
    }
}

pub fn notification(method: &str, params: &impl Serialize) -> String {
    format!("{{\"jsonrpc\":\"2.0\",\"method\":{},\"params\":{}}}", Json::of(method), Json::of(params))
}
