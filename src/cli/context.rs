//! What every command needs: the store, the form of its output, and a way to stop long work.

use std::cell::{Cell, OnceCell, RefCell};
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use signal_hook::{SigId, consts, flag};

use super::terminal::Out;
use crate::model::error::Result;
use crate::service::Service;
use crate::service::connection::initialize::InitializeParams;
use crate::service::connection::locations::Locations;
use crate::service::task::{Cancellation, Task, TaskEvent};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalArgs {
    /// The database [default: $THREADKEEP_DB, or sessions.db in the platform's state folder]
    #[arg(long, global = true, value_name = "PATH")]
    db: Option<PathBuf>,
    /// The settings [default: $THREADKEEP_CONFIG, or config.toml in the platform's config folder]
    #[arg(long, global = true, value_name = "PATH")]
    config: Option<PathBuf>,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
}

pub struct Context {
    pub locations: Locations,
    pub wants_json: bool,
    /// The service that has caught up with the agents, which the command then uses too.
    kept_open: Cell<Option<Service>>,
    signals: OnceCell<Signals>,
}

struct Signals {
    was_received: Arc<AtomicBool>,
    /// While this is set, a signal ends the process as it usually does.
    is_fatal: Arc<AtomicBool>,
    /// Our registered handlers, kept so that we can remove them.
    actions: RefCell<Vec<SigId>>,
}

impl From<GlobalArgs> for Context {
    fn from(args: GlobalArgs) -> Self {
        // If clap read the variables, `script` would be handed the user's database as its own `--db`.
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let locations = Locations {
            database: args.db.or_else(|| variable("THREADKEEP_DB")),
            settings: args.config.or_else(|| variable("THREADKEEP_CONFIG")),
        };
        Self { wants_json: args.json, ..Self::at(locations) }
    }
}

impl Context {
    pub fn at(locations: Locations) -> Self {
        Self { locations, wants_json: false, kept_open: Cell::default(), signals: OnceCell::new() }
    }

    pub fn open(&self) -> Result<Service> {
        match self.kept_open.take() {
            Some(service) => Ok(service),
            None => Service::open_even_if_read_only(&self.locations, InitializeParams::of_command_line()),
        }
    }

    /// Keeps `service` for the next [`Self::open`]. Opening the store is a good part of a quick command's time.
    pub fn keep_open(&self, service: Service) {
        self.kept_open.set(Some(service));
    }

    /// Prints `result` as JSON, or lets `describe` put it into words.
    pub fn print<T: Serialize>(
        &self,
        result: &T,
        describe: impl FnOnce(&mut Out) -> anyhow::Result<()>,
    ) -> anyhow::Result<ExitCode> {
        let mut out = Out::stdout();
        if self.wants_json {
            out.json(result)?
        } else {
            describe(&mut out)?
        }
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }

    /// Runs `work` with a progress bar on a terminal. Ctrl-C cancels it.
    pub fn with_progress<T>(&self, label: &str, work: impl FnOnce(&Task) -> Result<T>) -> anyhow::Result<T> {
        let style = ProgressStyle::with_template("{spinner} {msg} {bar:30} {pos:>3}%")?.progress_chars("█░");
        let bar = ProgressBar::new(100).with_style(style).with_message(label.to_owned());
        let shown = bar.clone();
        let listener = move |event| match event {
            TaskEvent::Lengthy => shown.enable_steady_tick(Duration::from_millis(100)),
            TaskEvent::Progress { percent } => shown.set_position(percent.into()),
            TaskEvent::Concerns(_) => {}
        };
        let outcome = self.catching_signals(|stop| work(&Task::new(stop, listener)));
        bar.finish_and_clear();
        Ok(outcome??)
    }

    /// Runs `work` so that a first Ctrl-C or SIGTERM only cancels it. A second one ends the process.
    pub fn catching_signals<T>(&self, work: impl FnOnce(Cancellation) -> T) -> io::Result<T> {
        let signals = self.signals()?;
        let was_fatal = signals.is_fatal.swap(false, Ordering::SeqCst);
        let outcome = work(Arc::clone(&signals.was_received).into());
        signals.is_fatal.store(was_fatal, Ordering::SeqCst);
        Ok(outcome)
    }

    /// Treats one more signal like Ctrl-C. SIGHUP is not caught by default, because `nohup` must keep working.
    #[cfg(unix)]
    pub fn also_catch(&self, signal: i32) -> io::Result<()> {
        self.signals()?.catch(signal)
    }

    /// Removes our handlers. The signals that they caught then do nothing, until the caller registers its own.
    pub fn release_signals(&self) {
        let Some(signals) = self.signals.get() else { return };
        for action in signals.actions.take() {
            signal_hook::low_level::unregister(action);
        }
    }

    fn signals(&self) -> io::Result<&Signals> {
        if let Some(signals) = self.signals.get() {
            return Ok(signals);
        }
        let signals = self.signals.get_or_init(|| Signals {
            was_received: Arc::default(),
            is_fatal: Arc::new(true.into()),
            actions: RefCell::default(),
        });
        signals.catch(consts::SIGINT)?;
        signals.catch(consts::SIGTERM)?;
        Ok(signals)
    }
}

impl Signals {
    fn catch(&self, signal: i32) -> io::Result<()> {
        // They run in this order, so the first signal makes the second one fatal.
        self.actions.borrow_mut().extend([
            flag::register_conditional_default(signal, Arc::clone(&self.is_fatal))?,
            flag::register(signal, Arc::clone(&self.is_fatal))?,
            flag::register(signal, Arc::clone(&self.was_received))?,
        ]);
        Ok(())
    }
}
