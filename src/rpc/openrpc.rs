//! The OpenRPC document, made from the table of methods and the Rust types.

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::errors::{self, ErrorData};
use super::message::{PROTOCOL_VERSION, SESSION_CHANGED};
use super::progress;
use super::table::Method;
use crate::model::json::Json;
use crate::service::sessions::subscribe::Changes;

pub fn document(mut methods: Vec<Method>) -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    methods.sort_by_key(|method| method.name);
    let examples: Value = serde_json::from_str(include_str!("examples.json")).expect("a test reads the same file");
    let methods: Vec<_> =
        methods.iter().map(|method| describe(method, &examples[method.name], &mut generator)).collect();
    let errors = errors::describe_all(&mut generator);
    // Nothing refers to it, so it has to be added to the definitions by hand.
    generator.subschema_for::<ErrorData>();
    let notifications = json!([{"name": SESSION_CHANGED, "params": generator.subschema_for::<Changes>()}]);

    let mut document = json!({
        "openrpc": "1.3.2",
        "info": {
            "title": "Threadkeep",
            "version": PROTOCOL_VERSION.to_string(),
            "description": "Keeps the sessions of AI coding agents. Every error's `data` is an `ErrorData`.",
            "license": {"name": "MIT"},
        },
        "methods": methods,
        "x-notifications": notifications,
        "components": {"errors": errors, "schemas": generator.take_definitions(true)},
    });
    // Whether maps keep their order depends on the features that other crates turn on.
    document.sort_all_objects();
    document
}

/// Describes one method. `example` has the `params` of one call, and its `result`.
fn describe(method: &Method, example: &Value, generator: &mut SchemaGenerator) -> Value {
    let mut params = draft07_schema(method.params, generator);
    let result = draft07_schema(method.result, generator);
    // The description of `Empty` says nothing about a method.
    let description = if params.get("properties").is_some() { params.get("description").cloned() } else { None };
    if method.order.is_long() {
        params["properties"][progress::TOKEN] =
            json!({"description": "Report progress with `$/progress` under this token."});
    }
    let example_params = example["params"].as_object().into_iter().flatten();
    let example_params: Vec<_> = example_params.map(|(name, value)| json!({"name": name, "value": value})).collect();
    let kinds = errors::kinds_of_method(method.name).into_iter().map(|kind| Json::of(&kind).node().to_plain_text());
    let errors: Vec<_> = kinds.map(|kind| json!({"$ref": format!("#/components/errors/{kind}")})).collect();
    let has_two_results = result.get("anyOf").is_some();
    let mut described = json!({
        "name": method.name,
        "summary": method.summary,
        "paramStructure": "by-name",
        "params": describe_params(&params),
        "result": {"name": "result", "schema": result},
        "errors": errors,
        "examples": [{"name": method.summary, "params": example_params, "result": {"name": "result", "value": example["result"]}}],
        "x-repeatable": method.order.is_repeatable(),
    });
    if let Some(description) = description {
        described["description"] = description;
    }
    // It tells the clients' generators that the first result is for a call without this param.
    if has_two_results {
        described["x-result-by-param"] = "format".into();
    }
    described
}

/// Lists each property of the params' schema, the required ones first.
fn describe_params(schema: &Value) -> Vec<Value> {
    let is_required = |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
    let mut properties: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
    properties.sort_by_key(|(name, _)| (!is_required(name), *name));
    let describe_param =
        |(name, schema): (&String, &Value)| json!({"name": name, "required": is_required(name), "schema": schema});
    properties.into_iter().map(describe_param).collect()
}

/// The generator converts only its definitions to draft 7, so we convert a schema that is used in place.
fn draft07_schema(make: fn(&mut SchemaGenerator) -> Schema, generator: &mut SchemaGenerator) -> Value {
    let mut schema = make(generator);
    for transform in generator.transforms_mut() {
        transform.transform(&mut schema);
    }
    schema.to_value()
}
