//! Starts the agent's process, passes signals on to it, and makes sure that it ends with the proxy.

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::{Child, ChildStdin, ChildStdout, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use crate::os::process::exit_code;
use platform::ProcessTree;
pub use platform::run_in_terminal;

/// How long an agent has to end by itself, and then again after it has been asked to.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub enum Event {
    /// The editor's output or the agent's has ended.
    Disconnected,
    #[cfg(unix)]
    Signal(rustix::process::Signal),
}

pub struct Agent {
    process: Child,
    process_tree: ProcessTree,
    sender: Sender<Event>,
    events: Receiver<Event>,
}

impl Agent {
    pub fn start(program: &OsStr, arguments: &[OsString]) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let (sender, events) = mpsc::channel();
        let mut command = platform::command(program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (process_tree, mut process) = ProcessTree::start(&mut command, &sender)?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((Self { process, process_tree, sender, events }, input, output))
    }

    pub fn events(&self) -> Sender<Event> {
        self.sender.clone()
    }

    /// Waits for the agent to end, and ends whatever it has left running.
    pub fn wait(mut self) -> io::Result<ExitCode> {
        let mut disconnected_at: Option<Instant> = None;
        let mut was_asked = false;
        loop {
            if let Some(status) = self.process.try_wait()? {
                return Ok(exit_code(status));
            }
            let waited = disconnected_at.map(|since| since.elapsed()).unwrap_or_default();
            if waited > 2 * EXIT_TIMEOUT {
                self.process.kill()?;
            } else if waited > EXIT_TIMEOUT && !was_asked {
                was_asked = true;
                self.process_tree.ask_to_end();
            }
            match self.events.recv_timeout(if disconnected_at.is_some() { POLL_INTERVAL / 10 } else { POLL_INTERVAL }) {
                Ok(Event::Disconnected) => disconnected_at = disconnected_at.or(Some(Instant::now())),
                #[cfg(unix)]
                Ok(Event::Signal(signal)) => self.process_tree.signal(signal),
                Err(_) => {}
            }
        }
    }
}

#[cfg(unix)]
mod platform {
    use std::ffi::{OsStr, OsString};
    use std::io;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command, ExitCode, Stdio};
    use std::sync::mpsc::Sender;

    use rustix::process::{Pid, Signal, kill_process_group};
    use tokio::signal::unix::{SignalKind, signal};

    use super::Event;

    const PASSED_ON: [Signal; 6] = [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::USR1, Signal::USR2];
    /// A shell script that kills its process group once its stdin closes. That happens however the proxy dies.
    const WATCHDOG_SCRIPT: &str = "trap '' HUP INT QUIT TERM USR1 USR2; read line; kill -s KILL 0";

    /// A process group for the agent and its children, led by a shell that kills it if we cannot.
    pub struct ProcessTree(Child);

    impl ProcessTree {
        pub fn start(agent: &mut Command, events: &Sender<Event>) -> io::Result<(Self, Child)> {
            listen_for_signals(events)?;
            let mut watchdog = Command::new("/bin/sh");
            watchdog
                .args(["-c", WATCHDOG_SCRIPT])
                .env_clear()
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            let watchdog = watchdog.process_group(0).spawn()?;
            agent.process_group(Pid::from_child(&watchdog).as_raw_nonzero().get());
            Ok((Self(watchdog), agent.spawn()?))
        }

        pub fn signal(&self, signal: Signal) {
            // The group may be gone already.
            let _ = kill_process_group(Pid::from_child(&self.0), signal);
        }

        pub fn ask_to_end(&self) {
            self.signal(Signal::TERM);
        }
    }

    impl Drop for ProcessTree {
        fn drop(&mut self) {
            self.signal(Signal::KILL);
            let _ = self.0.wait();
        }
    }

    fn listen_for_signals(events: &Sender<Event>) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        for kind in PASSED_ON {
            let mut arrivals = runtime.block_on(async { signal(SignalKind::from_raw(kind.as_raw())) })?;
            let events = events.clone();
            runtime.spawn(async move {
                while arrivals.recv().await.is_some() && events.send(Event::Signal(kind)).is_ok() {}
            });
        }
        std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
        Ok(())
    }

    pub fn command(program: &OsStr) -> Command {
        Command::new(program)
    }

    /// Replaces this process with the agent.
    pub fn run_in_terminal(program: &OsStr, arguments: &[OsString]) -> io::Result<ExitCode> {
        Err(command(program).args(arguments).exec())
    }
}

#[cfg(windows)]
mod platform {
    use std::ffi::{OsStr, OsString};
    use std::io;
    use std::process::{Child, Command, ExitCode};
    use std::sync::mpsc::Sender;

    use super::Event;
    pub use crate::agents::command_for as command;
    use crate::os::process::exit_code;
    use crate::os::windows::Job;

    /// A job for the agent and its children. They share our console, and get their signals from there.
    pub struct ProcessTree {
        _job: Job,
    }

    impl ProcessTree {
        pub fn start(agent: &mut Command, _: &Sender<Event>) -> io::Result<(Self, Child)> {
            let (job, agent) = (Job::new()?, agent.spawn()?);
            // It fails for an agent that has ended already.
            job.add(&agent).ok();
            Ok((Self { _job: job }, agent))
        }

        pub fn ask_to_end(&self) {}
    }

    pub fn run_in_terminal(program: &OsStr, arguments: &[OsString]) -> io::Result<ExitCode> {
        command(program).args(arguments).status().map(exit_code)
    }
}
