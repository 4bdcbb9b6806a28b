//! The OpenRPC document, made from the table of methods and the Rust types.

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::errors::{self, ErrorData};
use super::methods::{self, PROTOCOL_VERSION};
use super::outbox::Outbox;
use super::progress;
use super::table::Method;
use crate::model::json::Json;
use crate::service::connection::locations::Locations;
use crate::service::sessions::subscribe::Changes;

pub fn document() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let mut table = methods::table(Locations::default(), Outbox::new(std::io::sink()).into()).methods;
    table.sort_by_key(|method| method.name);
    let examples: Value = serde_json::from_str(include_str!("examples.json")).expect("a test reads the same file");
    let methods: Vec<_> = table.iter().map(|method| describe(method, &examples[method.name], &mut generator)).collect();
    let errors = errors::describe_all(&mut generator);
    generator.subschema_for::<ErrorData>();
    let notifications = json!([{"name": methods::CHANGED, "params": generator.subschema_for::<Changes>()}]);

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

/// `example` has the `params` of one call, and its `result`.
fn describe(method: &Method, example: &Value, generator: &mut SchemaGenerator) -> Value {
    let mut finished = |make: fn(&mut SchemaGenerator) -> Schema| {
        let mut schema = make(generator);
        generator.transforms_mut().for_each(|transform| transform.transform(&mut schema));
        schema.to_value()
    };
    let (mut params, result) = (finished(method.params), finished(method.result));
    let description = params.get("description").filter(|_| params.get("properties").is_some()).cloned();
    if method.order.is_long() {
        params["properties"][progress::TOKEN] =
            json!({"description": "Report progress with `$/progress` under this token."});
    }
    let is_required = |name: &str| params["required"].as_array().is_some_and(|names| names.contains(&name.into()));
    let mut members: Vec<_> = params["properties"].as_object().into_iter().flatten().collect();
    members.sort_by_key(|(name, _)| (!is_required(name), *name));
    let describe_param =
        |(name, schema): (&String, &Value)| json!({"name": name, "required": is_required(name), "schema": schema});
    let example_params = example["params"].as_object().into_iter().flatten();
    let example_params: Vec<_> = example_params.map(|(name, value)| json!({"name": name, "value": value})).collect();
    let kinds = errors::kinds_of(method.name).into_iter().map(|kind| Json::of(&kind).node().to_plain_text());
    let errors: Vec<_> = kinds.map(|kind| json!({"$ref": format!("#/components/errors/{kind}")})).collect();
    let has_two_results = result.get("anyOf").is_some();
    let mut described = json!({
        "name": method.name,
        "summary": method.summary,
        "paramStructure": "by-name",
        "params": members.into_iter().map(describe_param).collect::<Vec<_>>(),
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
