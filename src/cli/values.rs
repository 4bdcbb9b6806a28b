//! Parsers for the values that several commands take.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use clap::builder::{NonEmptyStringValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime, civil};
use serde::de::DeserializeOwned;

use crate::agents::{self, Format};
use crate::model::time::Time;

/// One of `names`, which are a type's names in the protocol.
pub fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names.iter().copied()).try_map(|name| serde_json::from_value(name.into()))
}

/// Any name, since those of the frontends are in `config.toml`. Help and completions offer the agents.
#[derive(Clone)]
pub struct TargetName;

impl TypedValueParser for TargetName {
    type Value = String;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<String, clap::Error> {
        NonEmptyStringValueParser::new().parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue>>> {
        Some(Box::new(agents::programs().map(|program| PossibleValue::new(program.name()))))
    }
}

/// One of the formats that are `wanted`.
pub fn format(wanted: fn(Format) -> bool) -> impl TypedValueParser<Value = Format> {
    let names = Format::all().filter(|&format| wanted(format)).map(Format::name);
    PossibleValuesParser::new(names).try_map(|name| Format::named(&name).ok_or("it is not a format"))
}

/// Parses the format that sessions came from. The name of an agent's executable will do for its format.
pub fn origin(name: &str) -> Result<String, String> {
    let format = match agents::named(name) {
        Some(agent) => Format::Agent(agent),
        None => serde_json::from_value(name.into()).map_err(|error| error.to_string())?,
    };
    Ok(format.name().to_owned())
}

/// A time, a local date, or how long ago.
pub fn time(text: &str) -> Result<Time, &'static str> {
    // `6m` means minutes. A user who meant months would prune nearly everything.
    if text.strip_suffix(['m', 'M']).is_some_and(|count| count.trim().parse::<u64>().is_ok()) {
        return Err("write mo for months, or min for minutes");
    }
    let local = || TimeZone::system().to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
    let ago = || Some(ZonedDateTime::now().checked_sub(text.parse::<Span>().ok()?.abs()).ok()?.timestamp());
    let instant = text.parse::<Timestamp>().ok().or_else(local).or_else(ago);
    instant.map(Time::from).ok_or("give a date such as 2026-01-31, or an age such as 12h, 30d or 6mo")
}

/// A folder as sessions name it. It need not exist, and may be one of another platform.
pub fn folder(text: &str) -> std::io::Result<String> {
    if text.starts_with(['/', '\\']) || text.get(1..2) == Some(":") {
        return Ok(text.to_owned());
    }
    let mut path = PathBuf::new();
    for part in std::path::absolute(text)?.components() {
        if part == Component::ParentDir {
            path.pop();
        } else {
            path.push(part);
        }
    }
    Ok(path.to_string_lossy().into_owned())
}

/// The service works on files, so `-` needs a temporary folder for the file that stands in for stdin or stdout.
pub fn scratch_folder_if_dash(path: &Path) -> std::io::Result<Option<tempfile::TempDir>> {
    if is_dash(path) { Ok(Some(tempfile::tempdir()?)) } else { Ok(None) }
}

/// Whether `path` stands for stdin or stdout.
pub fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}
