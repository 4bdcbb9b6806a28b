//! Edits TOML.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::document::{Document, names};

pub struct TomlDocument {
    document: DocumentMut,
    original: String,
    /// The original as the library writes it, which ends every line with `\n` and gathers dotted keys.
    unedited: String,
}

impl TomlDocument {
    pub fn parse(text: &str) -> Result<Self> {
        // The library's own message quotes the line, which may hold a key.
        let describe = |error: toml_edit::TomlError| {
            let before = text.get(..error.span().unwrap_or_default().start).unwrap_or_default();
            anyhow!("it is not valid TOML: {} on line {}", error.message(), before.matches('\n').count() + 1)
        };
        let document: DocumentMut = text.parse().map_err(describe)?;
        Ok(Self { unedited: document.to_string(), document, original: text.to_owned() })
    }

    /// Applies the changes from `before` to `after` to the original text, line by line. Comment lines are always kept.
    fn original_with_changes(&self, before: &str, after: &str) -> String {
        let (before, after): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
        let original: Vec<_> = self.original.split_inclusive('\n').collect();
        let mut lines: Vec<&str> = Vec::new();
        for step in capture_diff_slices(Algorithm::Myers, &before, &after) {
            let (tag, old, new) = step.as_tag_tuple();
            let old = original.get(old).unwrap_or_default();
            if tag == DiffTag::Equal {
                lines.extend(old);
            } else {
                lines.extend(old.iter().filter(|line| line.trim_start().starts_with('#')));
                lines.extend(&after[new]);
            }
        }
        let usual_end = if self.original.contains("\r\n") { "\r\n" } else { "\n" };
        lines.into_iter().flat_map(|line| [line, if line.ends_with('\n') { "" } else { usual_end }]).collect()
    }
}

impl Document for TomlDocument {
    fn get(&self, pointer: &str) -> Option<Value> {
        parse_value(&self.document.to_string())?.pointer(pointer).cloned()
    }

    fn set(&mut self, pointer: &str, value: Value) -> Result<()> {
        let [tables @ .., last] = &names(pointer)[..] else { bail!("the whole file cannot be set") };
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for name in tables {
            if !table.contains_key(name) {
                // It gets a heading only if it has values of its own.
                let mut missing = Table::new();
                missing.set_implicit(true);
                table.insert(name, Item::Table(missing));
            }
            table = table.get_mut(name).and_then(Item::as_table_like_mut).context("a table is expected")?;
        }
        let mut value = toml_value(value)?;
        match table.get_mut(last).and_then(Item::as_value_mut) {
            Some(old) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            None => drop(table.insert(last, Item::Value(value))),
        }
        Ok(())
    }

    fn remove(&mut self, pointer: &str) {
        let [tables @ .., last] = &names(pointer)[..] else { return };
        let root: &mut dyn TableLike = self.document.as_table_mut();
        if let Some(table) = tables.iter().try_fold(root, |table, name| table.get_mut(name)?.as_table_like_mut()) {
            table.remove(last);
        }
    }

    /// A table that we have made has no heading, and so is gone with its last member.
    fn is_empty(&self, pointer: &str) -> bool {
        pointer.is_empty() && self.document.to_string().trim().is_empty()
    }
}

impl fmt::Display for TomlDocument {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let edited = self.document.to_string();
        let in_users_order = self.original_with_changes(&self.unedited, &edited);
        if parse_value(&in_users_order) == parse_value(&edited) {
            return out.write_str(&in_users_order);
        }
        // The change lies among dotted keys that the library has moved, so its order has to do.
        out.write_str(&self.original_with_changes(&self.original, &edited))
    }
}

fn parse_value(text: &str) -> Option<Value> {
    toml::from_str(text).ok()
}

fn toml_value(value: Value) -> Result<toml_edit::Value> {
    Ok(match value {
        Value::String(text) => text.into(),
        Value::Bool(value) => value.into(),
        Value::Array(items) => items.into_iter().map(toml_value).collect::<Result<toml_edit::Array>>()?.into(),
        Value::Object(members) => {
            let members = members.into_iter().map(|(name, value)| Ok((name, toml_value(value)?)));
            members.collect::<Result<toml_edit::InlineTable>>()?.into()
        }
        Value::Number(number) => number.as_i64().context("only whole numbers can be set")?.into(),
        Value::Null => bail!("TOML has no null"),
    })
}
