//! JSON-RPC 2.0 over a pair of byte streams.
//!
//! A request passes through these modules:
//!
//! 1. `inbox` reads it on a thread of its own, with `frame` and `message`, and queues it.
//! 2. `scheduler` takes the requests in the order sent. It gives a long call its own thread, and tracks it in `jobs`.
//! 3. `table` has jsonrpsee dispatch the call to its handler. `methods` declares all handlers.
//! 4. `outbox` writes the reply.

mod errors;
pub mod frame;
mod inbox;
mod jobs;
pub mod message;
mod methods;
mod openrpc;
mod outbox;
mod progress;
mod scheduler;
mod table;

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Duration;

use crate::service::connection::locations::Locations;
use inbox::Inbox;
use outbox::Outbox;
use scheduler::Scheduler;
use table::Table;

/// How long the current write may take after a stop. A client that has stopped reading would block it for ever.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// How serving ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// `shutdown` and `exit`, the end of input, a closed output, or a signal.
    Orderly,
    /// `exit` without `shutdown`, for which LSP asks for a failing exit status.
    Abrupt,
}

/// Serves one client until it is done, or until `stop` resolves.
pub async fn serve(
    locations: Locations,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
    stop: impl Future<Output = ()>,
) -> Ending {
    let outbox = Arc::new(Outbox::new(output));
    serve_table(methods::table(locations, Arc::clone(&outbox)), input, outbox, stop).await
}

async fn serve_table(
    table: Table,
    input: impl Read + Send + 'static,
    outbox: Arc<Outbox>,
    stop: impl Future<Output = ()>,
) -> Ending {
    let (inbox, calls) = Inbox::spawn(input, Arc::clone(&outbox));
    let scheduler = Scheduler::new(table, Arc::clone(&outbox), inbox.clone());
    let mut scheduler = tokio::task::spawn_blocking(move || scheduler.run(calls));
    tokio::select! {
        ending = &mut scheduler => return ending.unwrap_or(Ending::Abrupt),
        () = stop => {}
        () = outbox.closed() => {}
    }
    inbox.stop();
    if tokio::time::timeout(STOP_TIMEOUT, scheduler).await.is_err() {
        tracing::warn!("the current call did not finish in time; what it had not committed is rolled back");
    }
    Ending::Orderly
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use serde_json::{Value, json};

    use super::table::{Empty, Order};
    use super::*;
    use crate::model::error::Result;

    #[tokio::test]
    async fn a_panic_fails_one_request_and_the_next_is_served() {
        let folder = tempfile::tempdir().unwrap();
        let settings = folder.path().join("config.toml");
        std::fs::write(&settings, "").unwrap();
        let locations = Locations { database: Some(folder.path().join("sessions.db")), settings: Some(settings) };
        let (replies, output) = std::io::pipe().unwrap();
        let outbox = Arc::new(Outbox::new(output));
        let mut table = methods::table(locations, Arc::clone(&outbox));
        table.quick("test/panic", Order::Write, "", |_, _: Empty| -> Result<()> { panic!("a bug") });
        table.long("test/panicLater", Order::Long, "", |_, _: Empty, _| -> Result<()> { panic!("a bug") });

        let requests = [
            json!({"jsonrpc": "2.0", "method": "initialize", "params": {"clientInfo": {"name": "test"}}}),
            json!({"jsonrpc": "2.0", "id": 1, "method": "test/panic"}),
            json!({"jsonrpc": "2.0", "id": 2, "method": "test/panicLater"}),
            json!({"jsonrpc": "2.0", "id": 3, "method": "session/list"}),
        ];
        let input = requests.map(|request| format!("{request}\n")).concat();
        assert_eq!(serve_table(table, Cursor::new(input), outbox, std::future::pending()).await, Ending::Orderly);

        let replies = serde_json::Deserializer::from_reader(replies).into_iter().take(3);
        let error = json!({"code": -32603, "message": "Threadkeep has a bug; its last transaction was rolled back", "data": {"kind": "internal"}});
        assert_eq!(
            replies.collect::<Result<Vec<Value>, _>>().unwrap(),
            [
                json!({"jsonrpc": "2.0", "id": 1, "error": error}),
                json!({"jsonrpc": "2.0", "id": 2, "error": error}),
                json!({"jsonrpc": "2.0", "id": 3, "result": {"sessions": [], "nextCursor": null}}),
            ]
        );
    }
}
