//! Matches a reply against a script's pattern, which may have wildcards and may capture values in variables.

use std::collections::HashMap;

use anyhow::Context;
use serde_json::{Map, Value, json};

use crate::model::json::Node;

const ANYTHING: &str = "*";
const THE_REST: &str = "...";

pub struct Variables(HashMap<String, Value>);

/// Both sides with all that the pattern ignores taken out, so that they are equal exactly if it matches.
pub struct Comparison {
    pub expected: Value,
    pub actual: Value,
}

impl<const N: usize> From<[(&str, Value); N]> for Variables {
    fn from(values: [(&str, Value); N]) -> Self {
        Self(values.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }
}

impl Variables {
    /// `params` with its variables filled in. All else keeps its exact text.
    pub fn substitute(&self, params: Node<'_>) -> anyhow::Result<String> {
        if let Some(object) = params.as_object() {
            let members = object.iter().map(|(key, value)| Ok(format!("{}:{}", json!(key), self.substitute(value)?)));
            Ok(format!("{{{}}}", members.collect::<anyhow::Result<Vec<_>>>()?.join(",")))
        } else if let Some(items) = params.as_array() {
            let items = items.into_iter().map(|item| self.substitute(item));
            Ok(format!("[{}]", items.collect::<anyhow::Result<Vec<_>>>()?.join(",")))
        } else if let Some(text) = params.str().filter(|text| text.contains('$')) {
            Ok(match variable_name(&text) {
                Some(name) => self.0.get(name).with_context(|| format!("${name} has not been captured"))?.to_string(),
                None => json!(self.interpolate(&text)).to_string(),
            })
        } else {
            Ok(params.text().to_owned())
        }
    }

    /// Matches `actual` against `pattern`, capturing the variables that are new.
    pub fn compare(&mut self, pattern: &Value, actual: &Value) -> Comparison {
        let (expected, actual) = match (pattern, actual) {
            (Value::String(text), _) if text == ANYTHING => (actual.clone(), actual.clone()),
            (Value::String(text), _) => match variable_name(text) {
                Some(name) => (self.0.entry(name.to_owned()).or_insert_with(|| actual.clone()).clone(), actual.clone()),
                None => (json!(self.interpolate(text)), actual.clone()),
            },
            (Value::Object(patterns), Value::Object(members)) => {
                let is_open = patterns.contains_key(THE_REST);
                let mut expected = patterns.clone();
                let mut shown = if is_open { Map::new() } else { members.clone() };
                // Scripts that were written before problems had codes must still pass.
                if ["field", "path", "sessionId"].iter().any(|key| members.contains_key(*key))
                    && members.contains_key("message")
                {
                    shown.retain(|key, _| !["code", "value"].contains(&key.as_str()));
                }
                for (key, pattern) in patterns {
                    if let Some(member) = members.get(key) {
                        let inner = self.compare(pattern, member);
                        expected.insert(key.clone(), inner.expected);
                        shown.insert(key.clone(), inner.actual);
                    }
                }
                expected.remove(THE_REST);
                (Value::Object(expected), Value::Object(shown))
            }
            (Value::Array(patterns), Value::Array(items)) => {
                let leading = patterns.strip_suffix(&[json!(THE_REST)]);
                let mut expected = leading.unwrap_or(patterns).to_vec();
                let mut shown = items.clone();
                if let Some(leading) = leading {
                    shown.truncate(leading.len());
                }
                for (expected, shown) in expected.iter_mut().zip(&mut shown) {
                    Comparison { expected: *expected, actual: *shown } = self.compare(expected, shown);
                }
                (Value::Array(expected), Value::Array(shown))
            }
            _ => (pattern.clone(), actual.clone()),
        };
        Comparison { expected, actual }
    }

    /// Replaces each `${name}` whose variable is a string. `$$` at the start stands for one `$`.
    fn interpolate(&self, text: &str) -> String {
        let text = text.strip_prefix('$').filter(|rest| rest.starts_with('$')).unwrap_or(text);
        let mut pieces = text.split("${");
        let mut done = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            if let Some((name, rest)) = piece.split_once('}')
                && let Some(Value::String(value)) = self.0.get(name)
            {
                done.extend([value.as_str(), rest]);
            } else {
                done.extend(["${", piece]);
            }
        }
        done
    }
}

fn variable_name(text: &str) -> Option<&str> {
    let is_name = |name: &&str| name.starts_with(char::is_alphabetic) && name.chars().all(char::is_alphanumeric);
    text.strip_prefix('$').filter(is_name)
}
