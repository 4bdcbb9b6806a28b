//! A proxy between an editor and an agent that speak the Agent Client Protocol, version 1.
//!
//! It records each session in the database, and answers the requests that list, load and delete sessions itself.
//!
//! Each direction has a thread, which passes on the bytes that it reads unless it has to change them. A request that
//! we answer ourselves gets a thread too, and one more thread commits streamed output.

mod database;
mod from_agent;
mod from_editor;
mod lines;
mod listing;
mod mapping;
mod open;
mod peers;
mod process;
mod proxy;
mod request;
mod restore;
mod session;
mod wire;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::Context;

use crate::service::connection::locations::Locations;
use process::{Agent, Event};
use proxy::Proxy;

/// How long streamed output may wait to be committed.
const COMMIT_INTERVAL: Duration = Duration::from_millis(250);
/// How long the last output of an agent that has ended may take to reach the editor.
const DRAIN_TIME: Duration = Duration::from_secs(10);

pub struct Options {
    pub locations: Locations,
    /// The agent's program and its arguments.
    pub command: Vec<OsString>,
    /// Whether a session opens even if its saved settings cannot be restored.
    pub accept_defaults: bool,
}

/// Relays stdin and stdout until the agent ends, and gives its exit status.
pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    let (program, arguments) = options.command.split_first().context("name the agent's command after `--`")?;
    let cannot_run = || format!("cannot run {}", program.display());
    // For a login, an editor runs the same command in a terminal, with more arguments.
    if io::stdin().is_terminal() {
        return process::run_in_terminal(program, arguments).with_context(cannot_run);
    }
    let (agent, mut input, output) = Agent::start(program, arguments).with_context(cannot_run)?;
    let (to_agent, queued_lines) = mpsc::channel::<Vec<u8>>();
    let proxy = Arc::new(Proxy::new(options, to_agent));
    let (drained, when_drained) = mpsc::channel::<()>();

    // The queue lets us see the editor leave even if the agent has stopped reading.
    thread::spawn(move || queued_lines.iter().try_for_each(|line| input.write_all(&line)));
    thread::spawn({
        let (proxy, events) = (proxy.clone(), agent.events());
        move || {
            lines::read_editor(&proxy, io::stdin());
            proxy.close_agent_input();
            events.send(Event::Disconnected)
        }
    });
    thread::spawn({
        let (proxy, events) = (proxy.clone(), agent.events());
        move || {
            lines::read_agent(&proxy, output);
            drop(drained);
            events.send(Event::Disconnected)
        }
    });
    thread::spawn({
        let proxy = proxy.clone();
        move || {
            proxy.database.mark_crashed_turns();
            loop {
                thread::sleep(COMMIT_INTERVAL);
                for session in proxy.sessions() {
                    session.commit_progress(&proxy.database);
                }
            }
        }
    });

    let status = agent.wait();
    let _ = when_drained.recv_timeout(DRAIN_TIME);
    for session in proxy.sessions() {
        proxy.close(&session);
    }
    proxy.database.finish();
    Ok(status?)
}

/// Locks a mutex even if it is poisoned, so that a panic in one thread does not end the conversation.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
