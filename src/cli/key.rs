//! `threadkeep key`.

use std::process::ExitCode;

use super::context::Context;
use super::terminal::{self, text};
use crate::service::sync::make_key;

pub fn run(context: &Context) -> anyhow::Result<ExitCode> {
    let key = make_key(&context.locations)?;
    context.print(&key, |out| {
        let path = text::folder(&key.path);
        out.line(if key.is_new {
            format!("Made a key in {path}")
        } else {
            format!("There is a key already, in {path}")
        })?;
        out.flush()?;
        terminal::remark(
            "next",
            "copy that file to the same place on your other machines, but not through the synced folder",
        );
        Ok(())
    })
}
