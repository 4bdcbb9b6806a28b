//! How many bytes cross the network.

use serde_json::json;

use crate::relay::Relay;
use crate::server::Server;
use crate::support::{Sidecar, claude, write};

#[test]
fn only_the_difference_travels() {
    let server = Server::start();
    let (mut laptop, mut desktop) = (server.machine(), server.machine());
    let transcript = laptop.home.path(&format!("{}.jsonl", claude::ID));
    let (id, _) = laptop.import_one(write(&transcript, claude::long_chat(500)));
    let travelled = |from: &mut Sidecar, to: &mut Sidecar| {
        let relay = Relay::to(&server, usize::MAX);
        from.ok("remote/push", json!({"remote": relay.url}));
        to.ok("remote/pull", json!({"remote": relay.url}));
        assert!(from.bundles() == to.bundles());
        relay.bytes()
    };
    let first = travelled(&mut laptop, &mut desktop);
    assert!(first > 2_000_000, "{first}");

    laptop.import_one(write(&transcript, claude::long_chat(502)));
    let grown = travelled(&mut laptop, &mut desktop);
    desktop.say(&id, "one more");
    let turn = travelled(&mut desktop, &mut laptop);
    desktop.ok("session/fork", json!({"sessionId": id}));
    let fork = travelled(&mut desktop, &mut laptop);
    assert!(grown.max(turn).max(fork) < first / 50, "{first}, then {grown}, {turn} and {fork}");
}
