//! Errors on the wire: their codes, their `data`, and which methods give which.

use jsonrpsee::types::ErrorObjectOwned;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};

use crate::model::error::{Details, Error, ErrorKind};
use crate::model::hash::Hash;
use crate::model::json::Json;
use crate::model::problem::FieldProblem;
use crate::model::report::ImportReport;
use crate::model::sync_report::SyncReport;

/// The `data` of every error.
#[derive(Serialize, JsonSchema)]
pub struct ErrorData {
    kind: ErrorKind,
    #[serde(flatten)]
    details: Details,
}

/// JSON-RPC's and LSP's codes where they have one. Ours are positive, outside their reserved range.
pub fn code(kind: ErrorKind) -> i32 {
    match kind {
        ErrorKind::ParseError => -32700,
        ErrorKind::InvalidRequest => -32600,
        ErrorKind::MethodNotFound => -32601,
        ErrorKind::InvalidParams => -32602,
        ErrorKind::Internal => -32603,
        ErrorKind::NotInitialized => -32002,
        ErrorKind::Cancelled => -32800,
        ErrorKind::InvalidConfig => 1001,
        ErrorKind::ConsentRequired => 1002,
        ErrorKind::MissingBinding => 1003,
        ErrorKind::NotFound => 1004,
        ErrorKind::Conflict => 1005,
        ErrorKind::ImportFailed => 1006,
        ErrorKind::ExportFailed => 1007,
        ErrorKind::TooLarge => 1008,
        ErrorKind::Storage => 1009,
        ErrorKind::Remote => 1010,
        ErrorKind::SyncFailed => 1011,
        ErrorKind::InvalidSettings => 1012,
        ErrorKind::SchemaTooNew => 1013,
        ErrorKind::Busy => 1014,
    }
}

pub fn error_object(error: Error) -> ErrorObjectOwned {
    if error.kind == ErrorKind::Storage {
        tracing::error!(%error, "storage failed");
    }
    ErrorObjectOwned::owned(
        code(error.kind),
        error.to_string(),
        Some(ErrorData { kind: error.kind, details: *error.details }),
    )
}

/// The kinds of error that `method` can give. The tests check every error that they get against this list.
pub fn kinds_of_method(method: &str) -> Vec<ErrorKind> {
    use ErrorKind::*;

    let specific: &[_] = match method {
        "initialized" | "shutdown" | "exit" | "$/cancelRequest" | "rpc.discover" => {
            return vec![InvalidRequest, InvalidParams];
        }
        "initialize" => return vec![InvalidSettings, InvalidRequest, InvalidParams, Storage, SchemaTooNew],
        "session/create" | "session/patch" | "session/append" => &[InvalidConfig, NotFound, Conflict],
        "session/switch" => &[InvalidConfig, ConsentRequired, MissingBinding, Busy, NotFound, Conflict],
        "session/rewind" | "checkpoint/restore" => &[InvalidConfig, ConsentRequired, NotFound, Conflict],
        "session/resume" => &[InvalidConfig, ConsentRequired, ExportFailed, ImportFailed, NotFound, Conflict],
        "session/export" | "source/window" => &[ExportFailed, NotFound, Conflict],
        "store/backup" => &[ExportFailed],
        "session/import" | "agent/import" | "source/append" | "session/backfill" => &[ImportFailed, NotFound, Conflict],
        "remote/push" | "remote/pull" | "remote/sync" => &[Remote, SyncFailed, NotFound, Conflict],
        "remote/list" => &[Remote, Conflict],
        "session/get" | "checkpoint/list" | "usage/totals" | "agent/list" => &[NotFound],
        "session/active" | "session/subscribe" | "session/unsubscribe" | "host/update" => &[],
        "store/verify" | "store/rebuild" | "store/space" => &[],
        _ => &[NotFound, Conflict],
    };
    let common = [InvalidParams, InvalidRequest, NotInitialized, Cancelled, TooLarge, Storage, SchemaTooNew, Internal];
    specific.iter().copied().chain(common).collect()
}

/// The OpenRPC description of each kind, with the schema of its `data`.
pub fn describe_all(generator: &mut SchemaGenerator) -> Value {
    let kinds = ErrorKind::json_schema(generator).to_value();
    let mut described = serde_json::Map::new();
    // schemars lists the kinds without a description together, in an `enum`, and each other one alone, as a `const`.
    for group in kinds["oneOf"].as_array().into_iter().flatten() {
        for name in group["enum"].as_array().into_iter().flatten().chain(group.get("const")) {
            let (Ok(kind), Some(key)) = (Json::of(name).decode(), name.as_str()) else { continue };
            let mut data = details_of(kind, generator);
            let mut required = vec![json!("kind")];
            required.extend(data["required"].as_array().into_iter().flatten().cloned());
            data["type"] = "object".into();
            data["properties"]["kind"] = json!({"type": "string", "const": name});
            data["required"] = required.into();
            let message = group.get("description").unwrap_or(name);
            described.insert(key.to_owned(), json!({"code": code(kind), "message": message, "x-data": data}));
        }
    }
    Value::Object(described)
}

/// The members that an error of this kind has beside `kind`.
fn details_of(kind: ErrorKind, generator: &mut SchemaGenerator) -> Value {
    use ErrorKind::*;

    // An import or a sync that stops halfway reports what it has done.
    let import = ImportReport::json_schema(generator).to_value();
    let sync = SyncReport::json_schema(generator).to_value();
    let problems = json!({"problems": generator.subschema_for::<Vec<FieldProblem>>()});
    match kind {
        InvalidConfig | ConsentRequired | MissingBinding => json!({"properties": problems, "required": ["problems"]}),
        InvalidParams => json!({"properties": problems}),
        Conflict => json!({"properties": {"head": generator.subschema_for::<Hash>()}}),
        ImportFailed | TooLarge => json!({"properties": import["properties"]}),
        SyncFailed | Remote => json!({"properties": sync["properties"]}),
        SchemaTooNew => {
            let version = json!({"type": "integer", "minimum": 0});
            json!({"properties": {"requiredVersion": version, "supportedVersion": version}})
        }
        _ => json!({}),
    }
}
