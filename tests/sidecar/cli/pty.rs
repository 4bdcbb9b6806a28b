//! Runs the binary on a terminal of its own, and reads what that shows.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};

use super::eventually;

pub struct Pty {
    pub process: Child,
    keyboard: File,
    terminal: File,
    display: Arc<Mutex<vt100::Parser>>,
    is_open: Arc<AtomicBool>,
}

impl Pty {
    /// A terminal of 80 by 24.
    pub fn run(command: Command) -> Self {
        Self::run_with_width(command, 80)
    }

    pub fn run_with_width(command: Command, columns: u16) -> Self {
        Self::start(command, columns, false)
    }

    /// A terminal of 80 by 24 that is also the program's `/dev/tty`.
    pub fn run_as_controlling(command: Command) -> Self {
        Self::start(command, 80, true)
    }

    fn start(mut command: Command, columns: u16, is_controlling: bool) -> Self {
        // A clone is not inherited, so the program cannot keep its own terminal open.
        let keyboard = File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap()).try_clone().unwrap();
        pty::grantpt(&keyboard).and_then(|()| pty::unlockpt(&keyboard)).unwrap();
        let name = pty::ptsname(&keyboard, Vec::new()).unwrap();
        let terminal = File::options().read(true).write(true).open(name.to_str().unwrap()).unwrap();
        termios::tcsetwinsize(&terminal, Winsize { ws_row: 24, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();

        let end = || terminal.try_clone().unwrap();
        command.env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end());
        // SAFETY: Both calls may be made between fork and exec. Without `setsid`, `/dev/tty` would be the tester's.
        #[allow(unsafe_code)]
        unsafe {
            command.pre_exec(move || {
                rustix::process::setsid()?;
                if is_controlling { Ok(rustix::process::ioctl_tiocsctty(std::io::stdin())?) } else { Ok(()) }
            })
        };
        let display = Arc::new(Mutex::new(vt100::Parser::new(24.try_into().unwrap(), columns.try_into().unwrap(), 0)));
        let (mut output, shown) = (keyboard.try_clone().unwrap(), Arc::clone(&display));
        let is_open = Arc::new(AtomicBool::new(true));
        let is_read = Arc::clone(&is_open);
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut bytes)
                && is_read.load(Ordering::SeqCst)
            {
                shown.lock().unwrap().process(&bytes[..count]);
            }
        });
        Self { process: command.spawn().unwrap(), keyboard, terminal, display, is_open }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn screen(&self) -> vt100::Screen {
        self.display.lock().unwrap().screen().clone()
    }

    /// Waits until the terminal shows `text`.
    pub fn shows(&mut self, text: &str) -> &mut Self {
        eventually(|| match self.screen().contents() {
            shown if shown.contains(text) => Ok(()),
            shown => Err(format!("{text:?} is not in\n{shown}")),
        });
        self
    }

    /// Closes the terminal, as closing its window does.
    pub fn hang_up(&mut self) {
        self.keyboard = File::open("/dev/null").unwrap();
        self.is_open.store(false, Ordering::SeqCst);
        // This wakes the thread that has the last handle, unless the program's output already has.
        let _ = self.terminal.write_all(b" ");
    }

    /// Waits for the end, after which the terminal has to be as it was.
    pub fn ends(&mut self) -> ExitStatus {
        eventually(|| match (self.process.try_wait().unwrap(), self.screen()) {
            (Some(_), screen) if !screen.alternate_screen() && !screen.hide_cursor() => Ok(()),
            (_, screen) => Err(screen.contents()),
        });
        assert!(
            termios::tcgetattr(&self.terminal).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON)
        );
        self.process.wait().unwrap()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
