//! The table of methods. Declaring one gives it a jsonrpsee handler, a place in the order, and a schema.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use jsonrpsee::types::{Id, Params};
use jsonrpsee::{Extensions, MethodCallback, RpcModule};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::message::{Call, Outcome};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::json;
use crate::service::Service;
use crate::service::conversation::append::{AppendParams, PreparedAppend};
use crate::service::task::Task;

/// When a call may run, relative to the long calls that are still running. `scheduler` applies it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Runs at once, even before `initialize`.
    Anytime,
    /// Runs at once.
    Read,
    /// Waits for the long calls that affect its session. If it names no session, it waits for all of them.
    Write,
    /// A write that does no harm if it is made twice.
    RepeatableWrite,
    /// A write that need not wait if it names no session.
    Create,
    /// A write that may share its commit with its neighbours.
    Append,
    /// Runs on another thread, reports progress, and can be cancelled midway.
    Long,
    /// A long call that only reads. It waits for no other call, and no write waits for it.
    Query,
    /// Ordered like a query, but it leaves a file behind.
    Backup,
    /// A long call that waits for a network. It waits for the long calls before it, and nothing waits for it.
    Network,
    Shutdown,
    Exit,
}

impl Order {
    pub fn is_long(self) -> bool {
        matches!(self, Self::Long | Self::Query | Self::Backup | Self::Network)
    }

    /// Whether a second call does no harm if the first one's outcome is unknown.
    pub fn is_repeatable(self) -> bool {
        matches!(self, Self::Read | Self::RepeatableWrite | Self::Query | Self::Network)
    }
}

/// It has no members.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Empty {}

pub struct Method {
    pub name: &'static str,
    pub summary: &'static str,
    pub order: Order,
    pub params: fn(&mut SchemaGenerator) -> Schema,
    pub result: fn(&mut SchemaGenerator) -> Schema,
}

/// The service, once `initialize` has succeeded.
pub type Connection = OnceLock<Service>;

/// A handler leaves its outcome here, in the call's extensions, and returns nothing to jsonrpsee.
///
/// jsonrpsee's own response cannot have every id that JSON-RPC allows. It also parses a result again after writing
/// it, which would slow large windows down.
type OutcomeSlot = Arc<Mutex<Option<Outcome>>>;

pub struct Table {
    module: RpcModule<Connection>,
    connection: Arc<Connection>,
    pub methods: Vec<Method>,
}

pub trait WireParams: DeserializeOwned + JsonSchema {}
impl<T: DeserializeOwned + JsonSchema> WireParams for T {}

pub trait WireResult: Serialize + JsonSchema {}
impl<T: Serialize + JsonSchema> WireResult for T {}

impl Table {
    pub fn new() -> Self {
        let connection = Arc::default();
        Self { module: RpcModule::from_arc(Arc::clone(&connection)), connection, methods: Vec::new() }
    }

    /// Declares a method that runs on the scheduler's thread, after `initialize`.
    pub fn quick<P: WireParams, R: WireResult>(
        &mut self,
        name: &'static str,
        order: Order,
        summary: &'static str,
        handler: impl Fn(&Service, P) -> Result<R> + Send + Sync + 'static,
    ) {
        self.declare(name, order, summary, move |connection, params, _| handler(service(connection)?, params));
    }

    /// Declares a method that runs on a thread of its own. Its task reports progress and can be cancelled.
    pub fn long<P: WireParams, R: WireResult>(
        &mut self,
        name: &'static str,
        order: Order,
        summary: &'static str,
        handler: impl Fn(&Service, P, &Task) -> Result<R> + Send + Sync + 'static,
    ) {
        self.declare(name, order, summary, move |connection, params, extensions| {
            let task = extensions.get::<Task>().cloned().unwrap_or_default();
            handler(service(connection)?, params, &task)
        });
    }

    /// Declares a method that may run before `initialize`.
    pub fn declare<P: WireParams, R: WireResult>(
        &mut self,
        name: &'static str,
        order: Order,
        summary: &'static str,
        handler: impl Fn(&Connection, P, &Extensions) -> Result<R> + Send + Sync + 'static,
    ) {
        let registered = self.module.register_method(name, move |params, connection, extensions| {
            let result = decode(params.as_str()).and_then(|params| handler(connection, params, extensions));
            let slot = extensions.get::<OutcomeSlot>().expect("`call` provides it");
            *slot.lock().unwrap_or_else(PoisonError::into_inner) = Some(result.into());
        });
        assert!(registered.is_ok(), "{name} is declared twice");
        let result = SchemaGenerator::subschema_for::<R>;
        self.methods.push(Method { name, summary, order, params: P::json_schema, result });
    }

    pub fn order(&self, method: &str) -> Option<Order> {
        self.methods.iter().find(|each| each.name == method).map(|each| each.order)
    }

    pub fn service(&self) -> Result<&Service> {
        service(&self.connection)
    }

    pub fn call(&self, call: &Call, task: Option<Task>) -> Outcome {
        let Some(MethodCallback::Sync(handler)) = self.module.method(&call.method) else {
            return Error::new(ErrorKind::MethodNotFound, format!("there is no method {}", call.method)).into();
        };
        let slot = OutcomeSlot::default();
        let mut extensions = Extensions::new();
        extensions.insert(Arc::clone(&slot));
        if let Some(task) = task {
            extensions.insert(task);
        }
        let started = Instant::now();
        let run = || handler(Id::Null, Params::new(call.params()), usize::MAX, extensions);
        // A handler that panics leaves the slot empty.
        let _ = catch_unwind(AssertUnwindSafe(run));
        let outcome = slot.lock().unwrap_or_else(PoisonError::into_inner).take().unwrap_or_else(|| {
            Error::new(ErrorKind::Internal, "Threadkeep has a bug; its last transaction was rolled back").into()
        });
        let bytes = call.params().map_or(0, str::len);
        tracing::debug!(method = call.method, bytes, error = outcome.error_code(), elapsed = ?started.elapsed(), "call");
        outcome
    }

    /// Runs appends in one commit. `None` means that none of them took effect.
    pub fn append_together(&self, appends: Vec<PreparedAppend>) -> Option<Vec<Outcome>> {
        let started = Instant::now();
        let run = || self.service()?.append_together(appends);
        let Ok(Ok(results)) = catch_unwind(AssertUnwindSafe(run)) else { return None };
        tracing::debug!(calls = results.len(), elapsed = ?started.elapsed(), "appends in one commit");
        Some(results.into_iter().map(Outcome::from).collect())
    }
}

/// `None` if it fails. The call then runs alone, and that tells why.
pub fn prepare_append(call: &Call) -> Option<PreparedAppend> {
    catch_unwind(|| decode::<AppendParams>(call.params()).ok().map(PreparedAppend::from)).ok().flatten()
}

fn service(connection: &Connection) -> Result<&Service> {
    connection.get().ok_or_else(|| Error::new(ErrorKind::NotInitialized, "call `initialize` first"))
}

/// Decodes named params. An error names the param that is at fault.
fn decode<P: DeserializeOwned>(params: Option<&str>) -> Result<P> {
    let params = match params {
        Some(object) if object.starts_with('{') => object,
        // Lua cannot tell an empty object from an empty array.
        Some(array) if !array.trim_matches(['[', ']', ' ']).is_empty() => {
            return Err(Error::invalid_param("params", "must be an object of named params"));
        }
        _ => "{}",
    };
    // Tracking the path slows decoding, so it is done only once that has failed.
    if let Ok(decoded) = serde_json::from_str(params) {
        return Ok(decoded);
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(params)).map_err(invalid_param)
}

fn invalid_param(error: serde_path_to_error::Error<serde_json::Error>) -> Error {
    let message = json::without_position(error.inner());
    // For a missing field, the path ends at the object that lacks it.
    let missing = message.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`'));
    let field = match (error.path().to_string(), missing) {
        (path, Some(missing)) if path == "." => missing.to_owned(),
        (path, Some(missing)) => format!("{path}.{missing}"),
        (path, None) => path,
    };
    Error::invalid_param(field, message)
}
