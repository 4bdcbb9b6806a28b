//! A program written against a release keeps working: no method, field, value or flag goes, and none becomes required.

use std::collections::BTreeSet;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::support::Home;
use crate::support::released::Release;
use crate::support::schema::DOCUMENT;

#[test]
fn the_protocol_keeps_all_that_was_released() {
    for release in Release::all() {
        assert_eq!(breaks(&release.json("openrpc.json"), &DOCUMENT), [] as [&str; 0]);
    }
}

#[test]
fn the_command_line_keeps_all_that_was_released() {
    for release in Release::all() {
        let released: BTreeSet<String> = serde_json::from_value(release.json("commands.json")).unwrap();
        assert_eq!(Vec::from_iter(released.difference(&commands())), [] as [&str; 0]);
    }
}

#[test]
fn a_loss_or_a_new_demand_is_a_break_and_an_addition_is_not() {
    let get = DOCUMENT["methods"].as_array().unwrap().iter().position(|each| each["name"] == "session/get").unwrap();
    let (name, params) = (format!("/methods/{get}/name"), format!("/methods/{get}/params"));
    let with_param = |required| json!([DOCUMENT.pointer(&params).unwrap()[0], {"name": "new", "required": required}]);
    for (pointer, value, expected) in [
        (&*name, json!("session/fetch"), Some("lost session/get params")),
        (&params, json!([]), Some("lost session/get params.sessionId")),
        (&params, with_param(true), Some("required session/get params.new")),
        (&params, with_param(false), None),
        ("/components/schemas/Session/properties", json!({}), Some("lost session/get result.session.head")),
        ("/components/schemas/Session/required", json!([]), Some("optional session/get result.session.head")),
        ("/components/schemas/Shelf/enum", json!(["active"]), Some("lost session/list params.shelves[] = \"trashed\"")),
        (
            "/components/schemas/BindingFilter/required",
            json!(["value"]),
            Some("required session/list params.binding.value"),
        ),
    ] {
        let mut changed = DOCUMENT.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        let found = breaks(&DOCUMENT, &changed);
        assert!(expected.map_or(found.is_empty(), |it| found.iter().any(|each| each == it)), "{pointer}: {found:#?}");
    }
}

/// Each command, and each with each of its flags.
pub fn commands() -> BTreeSet<String> {
    let section = |args: &[&str], heading: &str| {
        let help = String::from_utf8(Home::new().command().args(args).output().unwrap().stdout).unwrap();
        let lines = help.lines().skip_while(|line| *line != heading).skip(1).take_while(|line| !line.is_empty());
        lines.map(|line| Vec::from_iter(line.split_whitespace().map(|word| word.replace(',', "")))).collect::<Vec<_>>()
    };
    let mut all = BTreeSet::new();
    for command in section(&["-h"], "Commands:").iter().map(|words| &words[0]).filter(|name| *name != "help") {
        let lines = section(&[command, "-h"], "Options:");
        let flags = lines.iter().flat_map(|words| words.iter().take_while(|word| word.starts_with('-')));
        all.extend(flags.map(|flag| format!("{command} {flag}")));
    }
    all
}

fn breaks(old: &Value, new: &Value) -> Vec<String> {
    let (old, new) = (Surface::of(old), Surface::of(new));
    let is_param = |path: &&String| path.contains(" params");
    let owner_was_there = |path: &&String| path.rsplit_once('.').is_some_and(|(owner, _)| old.paths.contains(owner));
    let lost = old.paths.difference(&new.paths).map(|path| format!("lost {path}"));
    let required = new.required.difference(&old.required).filter(is_param).filter(owner_was_there);
    let optional = old.required.difference(&new.required).filter(|path| !is_param(path));
    lost.chain(required.map(|path| format!("required {path}")))
        .chain(optional.map(|it| format!("optional {it}")))
        .collect()
}

/// A document as the paths to all its fields, types and values, so that the names of its schemas do not matter.
#[derive(Default)]
struct Surface {
    paths: BTreeSet<String>,
    required: BTreeSet<String>,
}

impl Surface {
    fn of(document: &Value) -> Self {
        let mut surface = Self::default();
        surface.add(document, "error", &document["components"]["schemas"]["ErrorData"]);
        for each in items(&document["x-notifications"]) {
            surface.add(document, &format!("{} notification", text(&each["name"])), &each["params"]);
        }
        for method in items(&document["methods"]) {
            let (name, params) = (text(&method["name"]), items(&method["params"]));
            let members = params.clone().map(|param| (text(&param["name"]), param["schema"].clone()));
            let required = params.filter(|param| param["required"] == true).map(|param| param["name"].clone());
            let params = json!({"properties": Value::from_iter(members), "required": Value::from_iter(required)});
            surface.add(document, &format!("{name} params"), &params);
            surface.add(document, &format!("{name} result"), &method["result"]["schema"]);
        }
        surface
    }

    fn add(&mut self, document: &Value, path: &str, schema: &Value) {
        if let Some(pointer) = schema["$ref"].as_str() {
            return self.add(document, path, document.pointer(&pointer[1..]).unwrap());
        }
        let members = || schema["properties"].as_object().into_iter().flatten();
        // The variants of a union are told apart by their tag.
        let tag = members().find_map(|(_, member)| member["const"].as_str());
        let path = tag.map_or(path.to_owned(), |tag| format!("{path}<{tag}>"));
        let types = items(&schema["type"]).chain(schema.get("type")).filter_map(Value::as_str);
        self.paths.extend(types.map(|name| format!("{path}: {name}")));
        self.paths.extend(items(&schema["enum"]).chain(schema.get("const")).map(|value| format!("{path} = {value}")));
        self.required.extend(items(&schema["required"]).map(|name| format!("{path}.{}", text(name))));
        members().for_each(|(name, member)| self.add(document, &format!("{path}.{name}"), member));
        for inner in ["items", "additionalProperties"].iter().map(|key| &schema[key]).filter(|it| it.is_object()) {
            self.add(document, &format!("{path}[]"), inner);
        }
        for part in ["allOf", "anyOf", "oneOf"].iter().flat_map(|key| items(&schema[key])) {
            self.add(document, &path, part);
        }
        self.paths.insert(path);
    }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> + Clone {
    array.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
