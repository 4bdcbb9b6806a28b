//! Holds every reply that a test gets against the published schema.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use jsonschema::Validator;
use serde_json::{Value, json};

pub static DOCUMENT: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../../protocol/openrpc.json")).unwrap());
static VALIDATORS: LazyLock<Mutex<HashMap<String, Arc<Validator>>>> = LazyLock::new(Mutex::default);

pub fn check_result(method: &str, result: &Value) {
    let described = DOCUMENT["methods"].as_array().unwrap().iter().find(|each| each["name"] == method).unwrap();
    check(method, &described["result"]["schema"], result);
}

pub fn check_error(error: &Value) {
    check("error", &json!({"$ref": "#/components/schemas/ErrorData"}), &error["data"]);
}

fn check(name: &str, schema: &Value, value: &Value) {
    let build = || jsonschema::draft7::new(&json!({"allOf": [schema], "components": DOCUMENT["components"]})).unwrap();
    let validator = VALIDATORS.lock().unwrap().entry(name.to_owned()).or_insert_with(|| build().into()).clone();
    if let Err(error) = validator.validate(value) {
        panic!("{name} does not match its schema at {}: {error}", error.instance_path());
    }
}
