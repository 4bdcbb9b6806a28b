//! The Sessions screen: it owns the terminal, and waits for keys, rows and changes to the store.

mod actions;
mod draw;
mod finder;
mod keys;
mod preview;
mod state;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::Context as _;
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};

use super::context::Context;
use super::launch;
use super::terminal::DIM;
use crate::model::error::Result;
use crate::service::sessions::get::SessionParams;
use crate::service::sessions::subscribe::SubscribeParams;
use crate::service::task::{Cancellation, Task};
use actions::Choice;
use finder::{Finder, Found, Query};
use keys::Input;
use state::{Purpose, Screen};

/// How often an idle screen looks for a signal, and redraws the ages and the status message.
const TICK: Duration = Duration::from_millis(250);

/// How long leaving the screen may have to wait for the thread that reads keys.
const KEY_WAIT: Duration = Duration::from_millis(40);
/// After this, that thread is taken to be stuck.
const STUCK_READER_WAIT: Duration = Duration::from_secs(1);

enum Message {
    Terminal(io::Result<Event>),
    Found(Query, Result<Found>),
    StoreChanged,
}

/// The screen as `threadkeep` alone opens it.
pub fn run(context: &Context) -> anyhow::Result<ExitCode> {
    match choose(context, Purpose::Resume)? {
        Some(Choice::Launch(ready)) => launch::start(*ready, context),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// `threadkeep pick`. It fails without a word if the user chooses nothing.
pub fn pick(context: &Context) -> anyhow::Result<ExitCode> {
    let Some(Choice::Session(session_id)) = choose(context, Purpose::Pick)? else { return Ok(ExitCode::FAILURE) };
    let picked = context.open()?.get(SessionParams { session_id })?;
    context.print(&picked, |out| Ok(out.line(picked.session.session_id.as_str())?))
}

fn choose(context: &Context, purpose: Purpose) -> anyhow::Result<Option<Choice>> {
    #[cfg(unix)]
    for signal in [signal_hook::consts::SIGHUP, signal_hook::consts::SIGQUIT] {
        context.also_catch(signal)?;
    }
    context.catching_signals(|stop| show(context, purpose, &stop))?
}

/// The terminal itself, since the caller of `pick` reads stdout and may read stderr.
fn open_terminal() -> io::Result<Box<dyn Write>> {
    if io::stdout().is_terminal() {
        return Ok(Box::new(io::stdout()));
    }
    Ok(Box::new(File::options().write(true).open(if cfg!(windows) { "CONOUT$" } else { "/dev/tty" })?))
}

/// Shows the screen until the user leaves it.
fn show(context: &Context, purpose: Purpose, stop: &Cancellation) -> anyhow::Result<Option<Choice>> {
    let output =
        open_terminal().context("there is no terminal to show the sessions on; `threadkeep list --json` needs none")?;
    let (sender, messages) = mpsc::channel();
    let service = context.open()?;
    let (changes, rows) = (sender.clone(), sender.clone());
    service.subscribe(SubscribeParams { session_id: None }, move |_| drop(changes.send(Message::StoreChanged)))?;
    service.index_in_background();
    let finder = Finder::start(context.open()?, move |query, found| drop(rows.send(Message::Found(query, found))));
    let mut screen = Screen::new(service, finder, purpose)?;

    let _terminal_guard = TerminalGuard::take_over()?;
    let mut terminal = Terminal::new(CrosstermBackend::new(BufWriter::new(output)))?;
    let _key_reader = KeyReader::start(sender, stop.clone());
    interact(&mut screen, &mut terminal, &messages, stop)
}

fn interact(
    screen: &mut Screen,
    terminal: &mut Terminal<CrosstermBackend<BufWriter<Box<dyn Write>>>>,
    messages: &Receiver<Message>,
    stop: &Cancellation,
) -> anyhow::Result<Option<Choice>> {
    let task = Task::new(stop.clone(), |_| {});
    let mut typed = VecDeque::<Input>::new();
    while stop.check().is_ok() {
        screen.prepare_to_draw();
        terminal.draw(|frame| draw::draw(frame, screen))?;
        for message in messages.recv_timeout(TICK).into_iter().chain(messages.try_iter()) {
            match message {
                Message::Terminal(event) => typed.extend(Input::of(event?)),
                Message::Found(query, found) => screen.receive_rows(query, found),
                Message::StoreChanged => screen.refresh(),
            }
        }
        // A key that was typed ahead waits for the rows that it was meant for.
        while let Some(input) = typed.pop_front_if(|input| input.needs_no_rows() || !screen.is_searching()) {
            let Some(action) = screen.press(input) else { continue };
            if let Some(progress) = action.progress() {
                screen.show_status(DIM, progress);
                terminal.draw(|frame| draw::draw(frame, screen))?;
            }
            if let ControlFlow::Break(chosen) = screen.perform(action, &task) {
                return Ok(if stop.check().is_ok() { chosen } else { None });
            }
        }
    }
    Ok(None)
}

/// Reads keys on a thread of its own, so that Ctrl-C also stops a long action. The thread has to end with the
/// screen, or it would take keys from the agent that is started next.
struct KeyReader {
    is_shown: Arc<AtomicBool>,
    ended: Receiver<()>,
}

impl KeyReader {
    fn start(messages: Sender<Message>, stop: Cancellation) -> Self {
        let is_shown = Arc::new(AtomicBool::new(true));
        let (end, ended) = mpsc::channel();
        let reader = Self { is_shown: Arc::clone(&is_shown), ended };
        std::thread::spawn(move || {
            read_terminal(&messages, &stop, &is_shown);
            drop(end);
        });
        reader
    }
}

impl Drop for KeyReader {
    fn drop(&mut self) {
        self.is_shown.store(false, Ordering::SeqCst);
        // On a terminal that has been closed, crossterm reads on for ever. Only the end of the process stops that.
        let _ = self.ended.recv_timeout(STUCK_READER_WAIT);
    }
}

fn read_terminal(messages: &Sender<Message>, stop: &Cancellation, is_shown: &AtomicBool) {
    while is_shown.load(Ordering::SeqCst) {
        let event = match event::poll(KEY_WAIT) {
            Ok(false) => continue,
            Ok(true) => event::read(),
            Err(error) => Err(error),
        };
        if event.as_ref().is_ok_and(|event| Input::of(event.clone()) == Some(Input::Ctrl('c'))) {
            stop.cancel();
        }
        let has_failed = event.is_err();
        if messages.send(Message::Terminal(event)).is_err() || has_failed {
            return;
        }
    }
}

/// Gives the terminal back as it was, after an error, a signal or a panic too.
struct TerminalGuard;

impl TerminalGuard {
    fn take_over() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        // From here on, a failure drops the guard, which leaves raw mode.
        let guard = Self;
        execute!(open_terminal()?, EnterAlternateScreen, EnableBracketedPaste)?;
        Ok(guard)
    }
}

impl Drop for TerminalGuard {
    fn drop(&mut self) {
        // A terminal that has gone needs no restoring.
        let _ = open_terminal()
            .and_then(|mut output| execute!(output, DisableBracketedPaste, LeaveAlternateScreen, cursor::Show));
        let _ = terminal::disable_raw_mode();
    }
}
