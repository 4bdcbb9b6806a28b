//! Every method of the protocol. A handler decodes, calls one service function, and encodes.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::inbox::CANCEL_REQUEST;
use super::message::{self, PROTOCOL_VERSION, SESSION_APPEND, SESSION_CHANGED};
use super::openrpc;
use super::outbox::Outbox;
use super::table::{Connection, Empty, Order, Table};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::limits;
use crate::service::Service;
use crate::service::connection::initialize::{InitializeParams, ProgramInfo};
use crate::service::connection::locations::Locations;

pub fn table(locations: Locations, outbox: Arc<Outbox>) -> Table {
    use Order::{Append, Backup, Create, Long, Network, Query, Read, RepeatableWrite, Write};

    let mut table = Table::new();
    table.quick("session/create", Create, "Creates a session, without making it active.", Service::create);
    table.quick("session/get", Read, "Describes a session.", Service::get);
    table.quick("session/patch", Write, "Changes a session's config or attributes.", Service::patch);
    table.quick(SESSION_APPEND, Append, "Adds entries, all or none, durably before the reply.", Service::append);
    table.quick("session/revise", RepeatableWrite, "Replaces a partial entry, or finishes it.", Service::revise);
    table.quick("session/list", Read, "Lists sessions, last used first.", Service::list);
    table.quick("session/entries", Read, "Pages through the active branch.", Service::entries);
    table.long("session/render", Query, "Gives a part of the transcript as HTML.", Service::render);
    table.quick("session/window", Read, "Gives what a model gets on resume.", Service::window);
    table.quick("session/switch", Write, "Checks a session's config and makes it active.", Service::switch);
    table.quick("session/active", Read, "Names the active session.", |service, Empty {}| Ok(service.active()));
    table.quick("host/update", Read, "Replaces what `initialize` declared of the host.", Service::update_host);
    table.long("session/export", Long, "Writes a session with its subagents.", Service::export);
    table.long("session/import", Long, "Reads sessions from a file or a folder.", |service, params, task| {
        let report = service.import(params, task);
        service.index_in_background();
        report
    });

    table.quick("agent/list", Read, "Lists the agents, and which are on this machine.", |service, Empty {}| {
        service.list_agents()
    });
    table.long("agent/import", Long, "Imports the sessions in the agents' own folders.", |service, params, task| {
        let report = service.import_agents(params, task);
        service.index_in_background();
        report
    });
    table.long(
        "session/resume",
        Long,
        "Gets a session ready for an agent, and says how to start that.",
        Service::resume,
    );
    table.long("session/fork", Long, "Copies a session up to an entry.", Service::fork);
    table.quick("session/rewind", Write, "Goes back to an entry, or over to another branch.", Service::rewind);
    table.quick("session/branches", Read, "Lists the ends of a session's branches.", Service::branches);
    table.quick("session/exclude", Write, "Takes entries out of the window, or puts them back.", Service::exclude);
    table.quick("checkpoint/create", Write, "Names the session's present state.", Service::create_checkpoint);
    table.quick("checkpoint/list", Read, "Lists a session's checkpoints.", Service::checkpoints);
    table.quick("checkpoint/restore", Write, "Restores a branch, window and config.", Service::restore_checkpoint);
    table.quick("checkpoint/delete", Write, "Forgets a checkpoint's name.", Service::delete_checkpoint);

    table.long(
        "session/search",
        Query,
        "Finds entries by their words, or sessions by a question, a file or a commit.",
        Service::search,
    );
    table.long("usage/totals", Query, "Sums tokens and cost.", |service, params, _| service.totals(params));
    table.quick("session/subscribe", Read, "Starts `session/changed` notifications.", move |service, params| {
        let outbox = Arc::clone(&outbox);
        service.subscribe(params, move |changes| outbox.send([message::notification(SESSION_CHANGED, &changes)]))?;
        Ok(Empty {})
    });
    table.quick("session/unsubscribe", Read, "Ends `session/changed` notifications.", |service, params| {
        service.unsubscribe(params);
        Ok(Empty {})
    });

    table.quick("project/relocate", Write, "Moves a project's sessions to its new folder.", Service::relocate);
    table.quick("session/backfill", Write, "Fills in a missing binding from a registry.", Service::backfill);
    table.quick("session/archive", Write, "Hides a session from lists, but not from search.", Service::archive);
    table.quick("session/delete", Write, "Moves a session and its subagents to the trash.", Service::delete);
    table.quick("session/undelete", Write, "Brings a session back from the trash.", Service::undelete);
    table.long("session/purge", Long, "Removes sessions in the trash for good.", Service::purge);
    table.long("session/prune", Long, "Previews the removal of old sessions, or carries it out.", Service::prune);
    table.long("session/erase", Long, "Removes an entry's text from the database's files.", Service::erase);

    table.quick("source/append", Write, "Adds an agent's own lines, and their entries.", Service::append_source);
    table.quick("source/read", Read, "Pages through an agent's own lines.", Service::read_source);
    table.quick(
        "source/window",
        RepeatableWrite,
        "Gives the lines that make an agent see the window.",
        Service::source_window,
    );
    table.quick("source/list", Read, "Lists a project's transcripts, or a session's subagents.", Service::list_sources);
    table.long("source/delete", Long, "Removes a transcript's session for good.", Service::delete_source);

    table.long("remote/push", Network, "Sends what the remote lacks.", Service::push);
    table.long("remote/pull", Network, "Fetches what this store lacks.", Service::pull);
    table.long("remote/sync", Network, "Pulls, and then pushes.", Service::sync);
    table.long("remote/list", Network, "Lists the remote's sessions, last updated first.", Service::list_remote);

    table.long(
        "store/verify",
        Query,
        "Checks the file, the hash chains and all that is derived.",
        |service, Empty {}, task| service.verify(task),
    );
    table.long("store/rebuild", Long, "Derives all that can be derived anew.", |service, Empty {}, task| {
        service.rebuild(task)
    });
    table.long("store/erase", Long, "Masks a secret in every session, for good.", Service::erase_secret);
    table.long("store/backup", Backup, "Copies the database while it is in use.", Service::backup);
    table.long("store/space", Query, "Says what takes up space.", |service, Empty {}, task| service.space(task));
    declare_lifecycle(&mut table, locations);
    table
}

fn declare_lifecycle(table: &mut Table, locations: Locations) {
    use Order::{Anytime, Exit, Shutdown};

    table.declare("initialized", Anytime, "Accepted for LSP clients, and not required.", |_, Empty {}, _| Ok(()));
    table.declare("shutdown", Shutdown, "Waits for running calls. Only `exit` may follow.", |_, Empty {}, _| Ok(()));
    table.declare("exit", Exit, "Ends the process, with status 0 if `shutdown` came first.", |_, Empty {}, _| Ok(()));
    // The inbox cancels the call as soon as it reads this request, so nothing is left to do here.
    table.declare(CANCEL_REQUEST, Anytime, "Cancels a waiting or long call.", |_, _: CancelParams, _| Ok(()));
    table.declare("rpc.discover", Anytime, "Gives the OpenRPC document.", |_, Empty {}, _| Ok(discover()));

    let methods: Vec<_> = table.methods.iter().map(|method| method.name).collect();
    table.declare("initialize", Anytime, "Opens the database. It must come first.", move |connection, params, _| {
        initialize(connection, &locations, params, &methods)
    });
}

/// A handler cannot borrow the table that holds it, so this describes a second table, which serves nobody.
fn discover() -> serde_json::Value {
    let outbox = Arc::new(Outbox::new(std::io::sink()));
    openrpc::document(table(Locations::default(), outbox).methods)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CancelParams {
    /// The id of the request to cancel.
    #[serde(rename = "id")]
    _id: Json,
}

#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct InitializeResult {
    server_info: ProgramInfo,
    protocol_version: u32,
    capabilities: Capabilities,
    /// The session that this client last switched to in this workspace. It is offered, not made active.
    last_session_id: Option<SessionId>,
}

#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Capabilities {
    /// The methods that can be called now.
    methods: Vec<&'static str>,
    max_message_bytes: usize,
}

fn initialize(
    connection: &Connection,
    locations: &Locations,
    params: InitializeParams,
    methods: &[&'static str],
) -> Result<InitializeResult> {
    if connection.get().is_some() {
        return Err(message::invalid("`initialize` may be called only once"));
    }
    let service = Service::open(locations, params)?;
    let last_session_id = service.last_session()?;
    connection.get_or_init(|| service).sync_in_background();
    Ok(InitializeResult {
        server_info: ProgramInfo { name: "threadkeep".to_owned(), version: Some(env!("CARGO_PKG_VERSION").to_owned()) },
        protocol_version: PROTOCOL_VERSION,
        capabilities: Capabilities { methods: methods.to_vec(), max_message_bytes: limits::MESSAGE_BYTES },
        last_session_id,
    })
}
