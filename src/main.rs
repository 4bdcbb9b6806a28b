//! The `threadkeep` binary.

fn main() -> std::process::ExitCode {
    threadkeep::run()
}
