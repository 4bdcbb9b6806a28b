//! Points in time. They describe records and never order them.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An ISO 8601 time, kept as it was spelled. One without an offset is read as UTC.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Time {
    text: String,
    instant: Timestamp,
}

impl Time {
    pub fn now() -> Self {
        Timestamp::now().into()
    }

    pub fn parse(text: &str) -> Option<Self> {
        let without_offset = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
        let instant = text.parse().ok().or_else(without_offset)?;
        Some(Self { text: text.to_owned(), instant })
    }

    pub fn from_millis(millis: i64) -> Option<Self> {
        Timestamp::from_millisecond(millis).ok().map(Self::from)
    }

    pub fn instant(&self) -> Timestamp {
        self.instant
    }

    pub fn millis(&self) -> i64 {
        self.instant.as_millisecond()
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The same time in UTC with milliseconds, the spelling that sorts as text.
    pub fn normalized(&self) -> Self {
        self.instant.into()
    }

    /// The time in UTC for a reader, as in `2026-01-31T09:30Z`.
    pub fn to_minute(&self) -> String {
        self.instant.strftime("%Y-%m-%dT%H:%MZ").to_string()
    }

    /// The later of two times, either of which may be unknown.
    pub fn latest(a: Option<&Time>, b: Option<&Time>) -> Option<Time> {
        a.into_iter().chain(b).max_by_key(|time| time.instant).cloned()
    }
}

impl Default for Time {
    /// The Unix epoch, for a source that records no time. An import must not use the clock, or two machines would get
    /// different records.
    fn default() -> Self {
        Timestamp::UNIX_EPOCH.into()
    }
}

impl From<Timestamp> for Time {
    fn from(instant: Timestamp) -> Self {
        let whole_millis = Timestamp::from_millisecond(instant.as_millisecond()).unwrap_or(instant);
        Self { text: format!("{whole_millis:.3}"), instant: whole_millis }
    }
}

impl TryFrom<String> for Time {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("expected an ISO 8601 time such as 2026-01-31T09:30:00Z")
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        time.text
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
