//! Holds every reply that a test gets against the published schema.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use jsonschema::Validator;
use serde_json::{Value, json};

pub static DOCUMENT: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../../protocol/openrpc.json")).unwrap());
static VALIDATORS: LazyLock<Mutex<HashMap<String, Arc<Validator>>>> = LazyLock::new(Mutex::default);

fn described(method: &str) -> Option<&'static Value> {
    DOCUMENT["methods"].as_array().unwrap().iter().find(|each| each["name"] == method)
}

pub fn check_result(method: &str, result: &Value) {
    check(method, &described(method).unwrap()["result"]["schema"], result);
}

pub fn check_param(method: &str, name: &str, value: &Value) {
    let param = described(method).unwrap()["params"].as_array().unwrap().iter().find(|param| param["name"] == name);
    check(&format!("{method} {name}"), &param.unwrap()["schema"], value);
}

/// The error must be among those that the document lists for `method`, and have that kind's code and data.
pub fn check_error(method: &str, error: &Value) {
    let kind = error["data"]["kind"].as_str().unwrap();
    let listed = json!({"$ref": format!("#/components/errors/{kind}")});
    let is_listed = described(method).is_none_or(|it| it["errors"].as_array().unwrap().contains(&listed));
    assert!(is_listed, "{method} does not list the error {error}");
    let of_kind = &DOCUMENT["components"]["errors"][kind];
    assert_eq!(error["code"], of_kind["code"]);
    check(kind, &of_kind["x-data"], &error["data"]);
    check("error", &json!({"$ref": "#/components/schemas/ErrorData"}), &error["data"]);
}

fn check(name: &str, schema: &Value, value: &Value) {
    let build = || jsonschema::draft7::new(&json!({"allOf": [schema], "components": DOCUMENT["components"]})).unwrap();
    let validator = VALIDATORS.lock().unwrap().entry(name.to_owned()).or_insert_with(|| build().into()).clone();
    if let Err(error) = validator.validate(value) {
        panic!("{name} does not match its schema at {}: {error}", error.instance_path());
    }
}
