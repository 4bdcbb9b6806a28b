//! The user's own patterns for secrets.

use std::collections::BTreeMap;
use std::fmt;

use regex::Regex;
use serde::de::{DeserializeSeed, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::secret::Secret;

/// If a pattern has a group of this name, the rest of its match is only context.
const SECRET_GROUP: &str = "secret";

/// The `[redact.patterns]` of `config.toml`, by the name that their masks get.
#[derive(Debug, Clone, Default)]
pub struct UserPatterns(BTreeMap<String, Regex>);

impl UserPatterns {
    pub(super) fn find(&self, text: &str, secrets: &mut Vec<Secret>) {
        for (name, pattern) in &self.0 {
            for groups in pattern.captures_iter(text) {
                let span = groups.name(SECRET_GROUP).unwrap_or(groups.get_match()).range();
                secrets.push(Secret { span, rule: name.clone().into() });
            }
        }
    }
}

/// No error quotes the pattern, which may be a secret written out.
fn compile(name: &str, pattern: &str) -> Result<Regex, String> {
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        return Err("a pattern's name may have only letters, digits, - and _".to_owned());
    }
    let compiled = Regex::new(pattern).map_err(|error| {
        let message = error.to_string();
        let cause = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("the pattern `{name}` is not a valid regular expression: {cause}")
    })?;
    if compiled.is_match("") { Err(format!("the pattern `{name}` matches an empty text")) } else { Ok(compiled) }
}

impl<'de> Deserialize<'de> for UserPatterns {
    fn deserialize<D: Deserializer<'de>>(table: D) -> Result<Self, D::Error> {
        table.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for UserPatterns {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table [redact.patterns], with lines such as acme-key = 'acme_[0-9a-f]{32}'")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut table: A) -> Result<Self, A::Error> {
        while let Some(name) = table.next_key::<String>()? {
            let pattern = table.next_value_seed(PatternNamed(&name))?;
            self.0.insert(name, pattern);
        }
        Ok(self)
    }
}

/// Compiles a pattern while it is being read, so that an error has its line as well as its name.
struct PatternNamed<'a>(&'a str);

impl<'de> DeserializeSeed<'de> for PatternNamed<'_> {
    type Value = Regex;

    fn deserialize<D: Deserializer<'de>>(self, pattern: D) -> Result<Regex, D::Error> {
        compile(self.0, &String::deserialize(pattern)?).map_err(D::Error::custom)
    }
}
