//! Programs that stand in for agents on Windows, where there is no shell to write them in.
//!
//! Each is a batch file, as npm installs, which starts this test binary on one of the ignored functions below.

use std::io::{self, Read, Write};
use std::net::TcpStream;

/// A batch file that passes its name and its arguments to `function`.
///
/// The test harness talks on stdout, so that is discarded, and the function's stderr takes its place.
pub fn batch_file(function: &str) -> String {
    let tests = std::env::current_exe().unwrap();
    format!("@\"{}\" --ignored --exact stand_in::{function} -- %~n0 %* 2>&1 >NUL\r\n", tests.display())
}

fn words() -> Vec<String> {
    std::env::args().skip_while(|word| word != "--").skip(1).collect()
}

#[test]
#[ignore = "it is a program that tests start"]
fn print_how_it_was_started() {
    let (folder, staff) = (std::env::current_dir().unwrap(), std::env::var("THREADKEEP_STAFF_ID").unwrap_or_default());
    writeln!(io::stderr(), "{} in {} for {staff}", words().join(" "), folder.display()).unwrap();
}

#[test]
#[ignore = "it is a program that tests start"]
fn join_input_and_output_to_a_socket() {
    let mut socket = TcpStream::connect(&words()[1]).unwrap();
    let mut incoming = socket.try_clone().unwrap();
    std::thread::spawn(move || io::copy(&mut incoming, &mut io::stderr()));
    io::copy(&mut io::stdin(), &mut socket).ok();
}

#[test]
#[ignore = "it is a program that tests start"]
fn stay_until_the_socket_closes() {
    TcpStream::connect(&words()[1]).unwrap().read_exact(&mut [0]).ok();
}
