//! Edits JSON, which may have comments and trailing commas.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObjectProp, CstRootNode};
use serde_json::{Value, json};

use super::document::{Document, END_OF_LIST, names};

/// Agents allow comments and trailing commas, but none of the library's other extensions.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// JavaScript writes half an emoji as a lone surrogate, which the library refuses to parse. So each `\ud` is replaced
/// with a harmless escape before parsing, and put back afterwards.
const SURROGATE: &str = r"\ud";
const DISGUISED_SURROGATE: &str = r"\u0000d";

pub struct JsonDocument {
    root: CstRootNode,
    is_disguised: bool,
}

impl JsonDocument {
    pub fn parse(text: &str) -> Result<Self> {
        let is_disguised = text.contains(SURROGATE) && !text.contains(DISGUISED_SURROGATE);
        let text = if is_disguised { &text.replace(SURROGATE, DISGUISED_SURROGATE) } else { text };
        let root = CstRootNode::parse(text, &SYNTAX).map_err(|error| anyhow!("it is not valid JSON: {error}"))?;
        ensure!(root.object_value_or_create().is_some(), "it is not a JSON object");
        Ok(Self { root, is_disguised })
    }

    fn node(&self, pointer: &str) -> Option<CstNode> {
        names(pointer).into_iter().try_fold(self.root.value()?, |node, name| child(&node, name))
    }

    /// Adds `member` to an object or a list, on the same line. The library would spread that over several.
    fn append_in_line(&mut self, container: &CstNode, member: &str) -> Result<()> {
        let mut text = self.root.to_string();
        let comma = if text.contains("\": ") { ", " } else { "," };
        match container.children_exclude_trivia_and_tokens().last() {
            Some(last) => text.insert_str(start_of(last) + last.to_string().len(), &format!("{comma}{member}")),
            None => text.insert_str(start_of(container) + "{".len(), member),
        }
        self.root = CstRootNode::parse(&text, &SYNTAX).map_err(|error| anyhow!("it could not be edited: {error}"))?;
        Ok(())
    }
}

impl Document for JsonDocument {
    fn get(&self, pointer: &str) -> Option<Value> {
        self.node(pointer).map(|node| node.to_serde_value().unwrap_or_default())
    }

    fn set(&mut self, pointer: &str, value: Value) -> Result<()> {
        let (mut node, names) = (self.root.value().context("it is empty")?, names(pointer));
        let mut rest = &names[..];
        while let [name, below @ ..] = rest
            && !below.is_empty()
            && let Some(inner) = child(&node, name)
        {
            (node, rest) = (inner, below);
        }
        let [name, missing @ ..] = rest else { bail!("the whole file cannot be set") };
        let value = missing.iter().rfold(value, |inner, &name| match name {
            END_OF_LIST => json!([inner]),
            name => json!({name: inner}),
        });
        if *name == END_OF_LIST {
            let list = node.as_array().context("a list is expected")?;
            if is_on_one_line(&node) {
                return self.append_in_line(&node, &value.to_string());
            }
            list.append(input(value));
        } else if let Some(property) = property(&node, name) {
            property.set_value(input(value));
        } else {
            let object = node.as_object().context("an object is expected")?;
            if is_on_one_line(&node) {
                return self.append_in_line(&node, &format!("{}:{value}", json!(name)));
            }
            object.append(name, input(value));
        }
        Ok(())
    }

    fn remove(&mut self, pointer: &str) {
        let Some(node) = self.node(pointer) else { return };
        match node.parent().and_then(|parent| parent.as_object_prop()) {
            Some(property) => property.remove(),
            None => node.remove(),
        }
    }

    fn is_empty(&self, pointer: &str) -> bool {
        let text =
            if pointer.is_empty() { Some(self.to_string()) } else { self.node(pointer).map(|node| node.to_string()) };
        text.is_some_and(|text| matches!(&*text.split_whitespace().collect::<String>(), "{}" | "[]"))
    }
}

impl fmt::Display for JsonDocument {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.root.to_string();
        out.write_str(&if self.is_disguised { text.replace(DISGUISED_SURROGATE, SURROGATE) } else { text })
    }
}

/// Whether an object or a list is written on one line. For an empty one, its parent decides.
fn is_on_one_line(container: &CstNode) -> bool {
    if container.children().iter().any(CstNode::is_newline) {
        return false;
    }
    let outer = || container.ancestors().find(|outer| outer.is_object() || outer.is_array());
    !container.children_exclude_trivia_and_tokens().is_empty()
        || outer().is_some_and(|outer| is_on_one_line(&outer.into()))
}

/// The offset of `node` in the document's text.
fn start_of(node: &CstNode) -> usize {
    let before: usize = node.previous_siblings().map(|sibling| sibling.to_string().len()).sum();
    before + node.parent().map_or(0, |parent| start_of(&parent.into()))
}

fn child(node: &CstNode, name: &str) -> Option<CstNode> {
    match node.as_array() {
        Some(list) => list.elements().into_iter().nth(name.parse().ok()?),
        None => property(node, name)?.value(),
    }
}

/// If two properties have the same name, the agents use the last.
fn property(node: &CstNode, name: &str) -> Option<CstObjectProp> {
    node.as_object()?.properties().into_iter().rfind(|property| property.decoded_name().as_deref() == Some(name))
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.into_iter().map(|(key, value)| (key, input(value))).collect())
        }
    }
}
