//! The Sessions screen: it owns the terminal, and waits for keys, rows and changes to the store.

mod actions;
mod draw;
mod finder;
mod keys;
mod preview;
mod state;

use std::collections::VecDeque;
use std::io::{self, BufWriter, Stdout};
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};

use super::context::Context;
use super::launch;
use super::terminal::DIM;
use crate::model::error::Result;
use crate::service::agents::resume::ResumeResult;
use crate::service::task::{Cancellation, Task};
use finder::{Finder, Found, Query};
use keys::Input;
use state::Screen;

/// How often an idle screen looks for a signal, and lets ages and flashes move on.
const TICK: Duration = Duration::from_millis(250);

enum Message {
    Terminal(io::Result<Event>),
    Found(Query, Result<Found>),
    StoreChanged,
}

pub fn run(context: &Context) -> anyhow::Result<ExitCode> {
    #[cfg(unix)]
    for signal in [signal_hook::consts::SIGHUP, signal_hook::consts::SIGQUIT] {
        context.also_catch(signal)?;
    }
    let chosen = context.catching_signals(|stop| choose(context, &stop))??;
    chosen.map_or(Ok(ExitCode::SUCCESS), |ready| launch::start(&ready))
}

/// Shows the screen until the user leaves it, perhaps for an agent.
fn choose(context: &Context, stop: &Cancellation) -> anyhow::Result<Option<Box<ResumeResult>>> {
    let (sender, messages) = mpsc::channel();
    let (service, changes, rows) = (context.open()?, sender.clone(), sender.clone());
    service.subscribe(move |_| drop(changes.send(Message::StoreChanged)))?;
    service.index_in_background();
    let finder = Finder::start(context.open()?, move |query, found| drop(rows.send(Message::Found(query, found))));
    let mut screen = Screen::new(service, finder)?;

    let _restorer = Restorer::take_over()?;
    let mut terminal = Terminal::new(CrosstermBackend::new(BufWriter::new(io::stdout())))?;
    read_terminal(sender, stop.clone());
    interact(&mut screen, &mut terminal, &messages, stop)
}

fn interact(
    screen: &mut Screen,
    terminal: &mut Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    messages: &Receiver<Message>,
    stop: &Cancellation,
) -> anyhow::Result<Option<Box<ResumeResult>>> {
    let (task, mut typed) = (Task::new(stop.clone(), |_| {}), VecDeque::<Input>::new());
    while stop.check().is_ok() {
        screen.settle();
        terminal.draw(|frame| draw::draw(frame, screen))?;
        for message in messages.recv_timeout(TICK).into_iter().chain(messages.try_iter()) {
            match message {
                Message::Terminal(event) => typed.extend(Input::of(event?)),
                Message::Found(query, found) => screen.take(query, found),
                Message::StoreChanged => screen.refresh(),
            }
        }
        // A key that was typed ahead waits for the rows that it was meant for.
        while let Some(input) = typed.pop_front_if(|input| input.needs_no_rows() || !screen.is_searching()) {
            let Some(action) = screen.press(input) else { continue };
            if let Some(progress) = action.progress() {
                screen.say(DIM, progress);
                terminal.draw(|frame| draw::draw(frame, screen))?;
            }
            if let ControlFlow::Break(chosen) = screen.perform(action, &task) {
                return Ok(chosen.filter(|_| stop.check().is_ok()));
            }
        }
    }
    Ok(None)
}

/// Reads on a thread of its own, so that Ctrl-C also stops a long action.
fn read_terminal(messages: Sender<Message>, stop: Cancellation) {
    std::thread::spawn(move || {
        loop {
            let event = event::read();
            if event.as_ref().is_ok_and(|event| Input::of(event.clone()) == Some(Input::Ctrl('c'))) {
                stop.cancel();
            }
            let has_failed = event.is_err();
            if messages.send(Message::Terminal(event)).is_err() || has_failed {
                return;
            }
        }
    });
}

/// Gives the terminal back as it was, after an error, a signal or a panic too.
struct Restorer;

impl Restorer {
    fn take_over() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        let restorer = Self;
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste).map(|()| restorer)
    }
}

impl Drop for Restorer {
    fn drop(&mut self) {
        // A terminal that has gone needs no restoring.
        let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}
