//! An export's checksum: the SHA-256 of what Python's `json.dumps(export, sort_keys=True)` gives.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

pub const KEY: &str = "checksum";

type Members<'a> = BTreeMap<PythonString, &'a RawValue>;

/// The checksum that `export` should have, in hex. Its depth must have been checked.
pub fn of(export: &[u8]) -> serde_json::Result<String> {
    let mut members: Members<'_> = serde_json::from_slice(export)?;
    members.remove(&PythonString(KEY.chars().map(u32::from).collect()));
    Ok(Sha256::digest(dump_object(members)?).iter().map(|byte| format!("{byte:02x}")).collect())
}

fn dump(value: &RawValue) -> serde_json::Result<String> {
    let text = value.get();
    Ok(match text.as_bytes() {
        [b'{', ..] => dump_object(serde_json::from_str(text)?)?,
        [b'[', ..] => {
            let items: Vec<&RawValue> = serde_json::from_str(text)?;
            format!("[{}]", items.into_iter().map(dump).collect::<Result<Vec<_>, _>>()?.join(", "))
        }
        [b'"', ..] => serde_json::from_str::<PythonString>(text)?.to_string(),
        b"-0" => "0".to_owned(),
        [b'-' | b'0'..=b'9', ..] if text.contains(['.', 'e', 'E']) => {
            dump_float(text.parse().map_err(de::Error::custom)?)
        }
        // Python's integers have no limit, so every digit stays.
        _ => text.to_owned(),
    })
}

fn dump_object(members: Members<'_>) -> serde_json::Result<String> {
    let members = members.into_iter().map(|(key, value)| Ok(format!("{key}: {}", dump(value)?)));
    Ok(format!("{{{}}}", members.collect::<serde_json::Result<Vec<_>>>()?.join(", ")))
}

/// Python's `repr`: the fewest digits that give the number back, with an exponent below 1e-4 and from 1e16 on.
fn dump_float(number: f64) -> String {
    let shortest = format!("{number:e}");
    let Some((mantissa, _)) = shortest.split_once('e') else { return shortest.replace("inf", "Infinity") };
    let decimals = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    // Between two equally close spellings Python takes the even one, as Rust does only at a given precision.
    let rounded = Some(format!("{number:.decimals$e}")).filter(|rounded| rounded.parse() == Ok(number));
    let (mantissa, exponent) = rounded.as_ref().unwrap_or(&shortest).split_once('e').unwrap_or_default();
    match exponent.parse::<isize>().unwrap_or_default() {
        exponent @ -4..16 => format!("{number:.*}", decimals.saturating_add_signed(-exponent).max(1)),
        exponent => format!("{mantissa}e{exponent:+03}"),
    }
}

/// Code points, which may be lone surrogates. Python sorts keys by them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PythonString(Vec<u32>);

impl fmt::Display for PythonString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("\"")?;
        for &point in &self.0 {
            match char::from_u32(point) {
                Some(c @ ('"' | '\\' | '\n' | '\r' | '\t')) => write!(f, "{}", c.escape_default()),
                Some('\u{8}') => f.write_str("\\b"),
                Some('\u{c}') => f.write_str("\\f"),
                Some(c @ ' '..='~') => write!(f, "{c}"),
                Some(c) => c.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(f, "\\u{unit:04x}")),
                None => write!(f, "\\u{point:04x}"),
            }?;
        }
        f.write_str("\"")
    }
}

impl<'de> Deserialize<'de> for PythonString {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Wtf8;

        impl Visitor<'_> for Wtf8 {
            type Value = PythonString;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<PythonString, E> {
                let code_point = |sequence: &[u8]| {
                    let lead = u32::from(sequence[0]) & (0xFF >> sequence[0].leading_ones());
                    sequence[1..].iter().fold(lead, |point, byte| point << 6 | u32::from(byte & 0x3F))
                };
                Ok(PythonString(bytes.chunk_by(|_, next| next & 0xC0 == 0x80).map(code_point).collect()))
            }
        }

        // Only when asked for bytes does serde_json pass a lone surrogate on, encoded like any other code point.
        deserializer.deserialize_bytes(Wtf8)
    }
}

#[cfg(test)]
mod tests {
    use super::dump;

    #[test]
    fn values_are_spelled_as_python_spells_them() {
        let cases = [
            (
                "[0.0,-0.0,1.50,1E2,0.0001,0.00001,1e15,1e16]",
                "[0.0, -0.0, 1.5, 100.0, 0.0001, 1e-05, 1000000000000000.0, 1e+16]",
            ),
            ("[5e-324,1.5e300,-1e999,2.98023223876953125e-8]", "[5e-324, 1.5e+300, -Infinity, 2.9802322387695312e-08]"),
            (
                "[123456.789,9007199254740993.0,562949953421312.25]",
                "[123456.789, 9007199254740992.0, 562949953421312.2]",
            ),
            ("[-0,18446744073709551617,true,false,null,[],{}]", "[0, 18446744073709551617, true, false, null, [], {}]"),
            (
                r#""\/\b\f\n\r\t\u0000\u007F\"\\ é📚\uD83D""#,
                r#""/\b\f\n\r\t\u0000\u007f\"\\ \u00e9\ud83d\udcda\ud83d""#,
            ),
            (
                r#"{"📚":1,"\uffff":2,"\ud800":3,"a":4,"B":5,"a":6}"#,
                r#"{"B": 5, "a": 6, "\ud800": 3, "\uffff": 2, "\ud83d\udcda": 1}"#,
            ),
        ];
        for (json, expected) in cases {
            assert_eq!(dump(serde_json::from_str(json).unwrap()).unwrap(), expected);
        }
    }
}
