//! The OpenRPC document, made from the table of methods and the Rust types.

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::message::ErrorData;
use super::methods::{self, PROTOCOL_VERSION};
use super::outbox::Outbox;
use super::progress;
use super::table::Method;
use crate::service::connection::locations::Locations;
use crate::service::sessions::subscribe::Changes;

pub fn document() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let mut table = methods::table(Locations::default(), Outbox::new(std::io::sink()).into()).methods;
    table.sort_by_key(|method| method.name);
    let methods: Vec<_> = table.iter().map(|method| describe(method, &mut generator)).collect();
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
        "components": {"schemas": generator.take_definitions(true)},
    });
    // Whether maps keep their order depends on the features that other crates turn on.
    document.sort_all_objects();
    document
}

fn describe(method: &Method, generator: &mut SchemaGenerator) -> Value {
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
    let mut described = json!({
        "name": method.name,
        "summary": method.summary,
        "paramStructure": "by-name",
        "params": members.into_iter().map(describe_param).collect::<Vec<_>>(),
        "result": {"name": "result", "schema": result},
        "x-repeatable": method.order.is_repeatable(),
    });
    if let Some(description) = description {
        described["description"] = description;
    }
    described
}
