//! When the schema's version goes up, so that Threadkeep 0.1.0 refuses the remote.

use pretty_assertions::assert_eq;

use crate::server::Server;
use crate::support::write;
use crate::sync::readings::misreading;
use crate::sync::secrets::{erase, tells};

#[test]
fn only_a_replaced_log_locks_the_first_version_out() {
    let server = Server::start();
    let ([mut machine, _], _) = misreading(&server);
    let version = || server.sql("SELECT version FROM threadkeep.version");
    machine.import_one(crate::support::fixture("recorded/claude-code/tools"));
    machine.sync();
    assert_eq!(version(), "1");
    machine.import_agents();
    machine.sync();
    assert_eq!(version(), "2");
}

#[test]
fn an_erased_secret_locks_the_first_version_out_also_if_it_came_in_a_bundle() {
    for is_from_bundle in [false, true] {
        let server = Server::start();
        let (mut eraser, mut laptop) = (server.machine(), server.machine());
        eraser.create("s", &[tells("u1")]);
        erase(&mut eraser);
        laptop.import(write(laptop.home.path("s.bundle"), eraser.bundle("s")));
        if is_from_bundle { laptop } else { eraser }.push();
        assert_eq!(server.sql("SELECT version FROM threadkeep.version"), "2");
    }
}
