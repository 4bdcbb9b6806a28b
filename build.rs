//! Has the linker put the functions that a start runs side by side, in optimised builds for Linux.
//!
//! Linux maps a program in pieces of 64 KiB or more, so a thousand scattered functions bring in half of it. Their list is
//! only a hint: a name that matches nothing does no harm. `benches/start-order` writes it anew.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const LIST: &str = "packaging/start-order.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={LIST}");
    if variable("CARGO_CFG_TARGET_OS") != "linux" || variable("PROFILE") != "release" {
        return Ok(());
    }
    let folder = PathBuf::from(variable("OUT_DIR"));
    let script = folder.join("start-order.ld");
    fs::write(&script, linker_script(&fs::read_to_string(LIST)?))?;
    let arguments = ["-T".to_owned(), script.display().to_string()];
    if links_with(&arguments, &folder)? {
        arguments.iter().for_each(|argument| println!("cargo::rustc-link-arg-bins={argument}"));
    }
    Ok(())
}

/// Each function has a section of its own, which is named after it. The plain `.text` holds what is written in
/// assembly, such as the program's entry.
fn linker_script(list: &str) -> String {
    let patterns = list.lines().filter(|line| !line.starts_with('#'));
    let sections: String = patterns.map(|name| format!("*(.text.{name} .text.unlikely.{name})\n")).collect();
    format!("SECTIONS {{ .text.start : {{\n{sections}*(.text)\n}} }} INSERT AFTER .text;\n")
}

/// Tries it on an empty program, because some linkers, such as gold, refuse such a script.
fn links_with(arguments: &[String], folder: &Path) -> io::Result<bool> {
    fs::write(folder.join("empty.rs"), "fn main() {}")?;
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(folder.join("empty.rs")).arg("--out-dir").arg(folder).args(["--target", &variable("TARGET")]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    Ok(rustc.output()?.status.success())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
