//! The agent's process: its signals, its exit status, and its end.

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::{Child, ChildStdin, ChildStdout, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use platform::Family;
pub use platform::hand_over;

/// How long an agent has to end by itself, and then again after it has been asked to.
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(50);

pub enum Event {
    /// The editor's output or the agent's has ended.
    Disconnected,
    #[cfg(unix)]
    Signal(rustix::process::Signal),
}

pub struct Agent {
    process: Child,
    family: Family,
    sender: Sender<Event>,
    events: Receiver<Event>,
}

impl Agent {
    pub fn start(program: &OsStr, arguments: &[OsString]) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let (sender, events) = mpsc::channel();
        let mut command = platform::command(program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (family, mut process) = Family::start(&mut command, &sender)?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((Self { process, family, sender, events }, input, output))
    }

    pub fn events(&self) -> Sender<Event> {
        self.sender.clone()
    }

    /// Waits for the agent to end, and ends whatever it has left running.
    pub fn wait(mut self) -> io::Result<ExitCode> {
        let (mut disconnected, mut was_asked) = (None::<Instant>, false);
        loop {
            if let Some(status) = self.process.try_wait()? {
                return Ok(platform::exit_code(status));
            }
            let waited = disconnected.map(|since| since.elapsed()).unwrap_or_default();
            if waited > 2 * GRACE {
                self.process.kill()?;
            } else if waited > GRACE && !std::mem::replace(&mut was_asked, true) {
                self.family.ask_to_end();
            }
            match self.events.recv_timeout(if disconnected.is_some() { POLL / 10 } else { POLL }) {
                Ok(Event::Disconnected) => disconnected = disconnected.or(Some(Instant::now())),
                #[cfg(unix)]
                Ok(Event::Signal(signal)) => self.family.signal(signal),
                Err(_) => {}
            }
        }
    }
}

#[cfg(unix)]
mod platform {
    use std::ffi::{OsStr, OsString};
    use std::io;
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
    use std::sync::mpsc::Sender;

    use rustix::process::{Pid, Signal, kill_process_group};
    use tokio::signal::unix::{SignalKind, signal};

    use super::Event;

    const PASSED_ON: [Signal; 6] = [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::USR1, Signal::USR2];
    /// Its input ends when we do, however we die.
    const GUARD: &str = "trap '' HUP INT QUIT TERM USR1 USR2; read line; kill -s KILL 0";

    /// A process group for the agent and its children, led by a shell that kills it if we cannot.
    pub struct Family(Child);

    impl Family {
        pub fn start(agent: &mut Command, events: &Sender<Event>) -> io::Result<(Self, Child)> {
            listen_for_signals(events)?;
            let mut guard = Command::new("/bin/sh");
            guard.args(["-c", GUARD]).env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            let guard = guard.process_group(0).spawn()?;
            agent.process_group(Pid::from_child(&guard).as_raw_nonzero().get());
            Ok((Self(guard), agent.spawn()?))
        }

        pub fn signal(&self, signal: Signal) {
            // The group may be gone already.
            let _ = kill_process_group(Pid::from_child(&self.0), signal);
        }

        pub fn ask_to_end(&self) {
            self.signal(Signal::TERM);
        }
    }

    impl Drop for Family {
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

    /// Puts the agent in our place.
    pub fn hand_over(program: &OsStr, arguments: &[OsString]) -> io::Result<ExitCode> {
        Err(command(program).args(arguments).exec())
    }

    /// A death by signal is told as a shell tells it.
    pub fn exit_code(status: ExitStatus) -> ExitCode {
        let code = status.code().or(status.signal().map(|signal| 128 + signal));
        code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
    }
}

#[cfg(windows)]
mod platform {
    use std::ffi::{OsStr, OsString};
    use std::io;
    use std::process::{Child, Command, ExitCode, ExitStatus};
    use std::sync::mpsc::Sender;

    use super::Event;
    pub use crate::agents::command_for as command;
    use crate::os::windows::Job;

    /// A job for the agent and its children. They share our console, and get their signals from there.
    pub struct Family {
        _job: Job,
    }

    impl Family {
        pub fn start(agent: &mut Command, _: &Sender<Event>) -> io::Result<(Self, Child)> {
            let (job, agent) = (Job::new()?, agent.spawn()?);
            // It fails for an agent that has ended already.
            job.add(&agent).ok();
            Ok((Self { _job: job }, agent))
        }

        pub fn ask_to_end(&self) {}
    }

    pub fn hand_over(program: &OsStr, arguments: &[OsString]) -> io::Result<ExitCode> {
        command(program).args(arguments).status().map(exit_code)
    }

    pub fn exit_code(status: ExitStatus) -> ExitCode {
        status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
    }
}
