//! `threadkeep erase`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read};
use std::process::ExitCode;

use anyhow::{Context as _, bail};

use super::context::Context;
use super::terminal::{self, ACCENT, Out, PLAIN, keyboard, text};
use crate::model::masking::{LONGEST_SECRET_BYTES, Secret};
use crate::service::Service;
use crate::service::upkeep::erase_secret::{EraseSecretParams, EraseSecretResult};

#[derive(clap::Args)]
#[command(after_help = "It reads the secret from stdin, or asks for it without showing it. It lists what holds the
secret, and asks. The text around it stays. Revoke the key as well: a model has seen it.

Examples:
  threadkeep erase
  printenv OLD_KEY | threadkeep erase --yes --agent-files")]
pub struct Args {
    /// Mask it in all sessions without asking
    #[arg(long, short)]
    yes: bool,
    /// Mask it in the agents' own files too
    #[arg(long)]
    agent_files: bool,
    /// Only list what holds it
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Catches a secret that is given as an argument, since clap's own error would print it.
    #[arg(hide = true, allow_hyphen_values = true)]
    misplaced_secret: Vec<OsString>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    if !args.misplaced_secret.is_empty() {
        bail!("erase takes the secret on stdin, and no argument but its options; clear your shell's history of it");
    }
    let (service, secret) = (context.open()?, read_secret()?);
    let erase = |label, dry_run, mask_agent_files| {
        let params = EraseSecretParams { secret: secret.clone(), mask_agent_files, dry_run };
        context.with_progress(label, |task| service.erase_secret(params, task))
    };
    let mut wants_files_masked = args.agent_files;
    if !args.yes {
        let preview = erase("Searching", Some(true), None)?;
        context.print(&preview, |out| describe(out, &service, &preview, "It is in", "It is in"))?;
        if args.dry_run {
            return Ok(ExitCode::SUCCESS);
        }
        if context.wants_json || !io::stderr().is_terminal() || !keyboard::confirm("Mask it here, for good?")? {
            bail!("nothing was erased; --yes erases without asking");
        }
        if !wants_files_masked && !preview.agent_files.is_empty() {
            wants_files_masked = keyboard::confirm("Mask it in the agents' files too?")?;
        }
    }
    let erased = erase("Erasing", None, Some(wants_files_masked))?;
    context.print(&erased, |out| describe(out, &service, &erased, "Masked it in", "It is still in"))?;
    if !wants_files_masked && !erased.agent_files.is_empty() {
        terminal::remark("note", "`threadkeep erase --agent-files` masks it in those files too");
    }
    if service.has_remote() {
        terminal::remark(
            "note",
            "the next `threadkeep push` or `sync` takes it off the remote and your other machines",
        );
    }
    Ok(if erased.warnings.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read_secret() -> anyhow::Result<Secret> {
    let text = if io::stdin().is_terminal() {
        keyboard::hidden_line("Secret to erase (it is not shown): ")?.context("nothing was erased")?
    } else {
        let mut bytes = Vec::new();
        io::stdin().take(2 * LONGEST_SECRET_BYTES as u64).read_to_end(&mut bytes)?;
        String::from_utf8(bytes).ok().context("the secret must be UTF-8 text of at most 64 KiB")?
    };
    // Drop any white space that was copied along. With it, the secret would be found in fewer places.
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned().into())
}

/// `in_sessions` and `in_unmasked_files` start the sentences about those.
fn describe(
    out: &mut Out,
    service: &Service,
    result: &EraseSecretResult,
    in_sessions: &str,
    in_unmasked_files: &str,
) -> anyhow::Result<()> {
    match result.session_ids.len() {
        0 => out.line("No session here holds it")?,
        count => out.line(format!("{in_sessions} {}:", text::counted(count, "session")))?,
    }
    // Print no titles, since one may hold the secret or its start.
    for id in &result.session_ids {
        out.spans([(PLAIN, "  ".to_owned()), (ACCENT, service.short_id(id)?)])?;
    }
    for (is_masked, start) in [(true, "Masked it in"), (false, in_unmasked_files)] {
        let files = Vec::from_iter(result.agent_files.iter().filter(|file| file.is_masked == is_masked));
        if !files.is_empty() {
            out.line(format!("{start} {}:", text::counted(files.len(), "agent file")))?;
        }
        files.iter().try_for_each(|file| out.line(format!("  {}", file.path)))?;
    }
    out.flush()?;
    terminal::remarks("warning", &result.warnings);
    Ok(())
}
