//! Sync through a folder.

mod apart;
mod convergence;
mod courier;
mod encryption;
mod growth;
mod mistakes;
mod packs;
mod released;
mod shared_folder;
mod unreliable;

#[path = "../sync/machine.rs"]
mod machine;
#[expect(unused, reason = "the sidecar tests use the rest")]
#[path = "../sidecar/support/mod.rs"]
mod support;
#[path = "../sync/mod.rs"]
mod sync;

use shared_folder::SharedFolder as Remote;
