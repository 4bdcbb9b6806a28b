//! `threadkeep export`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;

use super::context::Context;
use super::terminal::{self, text};
use super::values;
use crate::agents::Format;
use crate::model::id::SessionId;
use crate::service::export::{ExportParams, ExportResult};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadkeep export 3f2a > session.bundle
  threadkeep export 3f2a review.html --redact
  threadkeep export 3f2a trajectory.json --format atif
  threadkeep export 3f2a /mnt/other-home --format codex")]
pub struct Args {
    /// The session's id, or a unique start of it
    id: String,
    /// The file, or - for stdout. For an agent's format, a home folder
    #[arg(default_value = "-")]
    path: PathBuf,
    /// [default: markdown for .md, html for .html, or else bundle]
    #[arg(long, value_parser = values::format(Format::can_export))]
    format: Option<Format>,
    /// For an agent's format: the project folder, if not the session's own
    #[arg(long, value_name = "FOLDER", value_parser = values::folder)]
    cwd: Option<String>,
    /// For an agent's format: fit the conversation into this many tokens, or 0 for no limit
    #[arg(long, value_name = "COUNT")]
    max_tokens: Option<u64>,
    /// Mask common credentials
    #[arg(long)]
    redact: bool,
    /// Replace files that exist
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    let scratch = values::scratch_folder_if_dash(&args.path)?;
    if scratch.is_some() {
        ensure!(!context.wants_json, "--json needs a path, because the export itself goes to stdout");
        let is_for_agent = args.format.is_some_and(|format| format.program().is_some());
        ensure!(!is_for_agent, "an agent's format needs a home folder as the path; for your own, use `resume --in`");
    }
    let path = scratch.as_ref().map_or(args.path, |scratch| scratch.path().join("export"));
    let session_id = service.resolve(&args.id)?;
    let plain = params_for_file(session_id.clone(), &path);
    let (redact, overwrite) = (Some(args.redact), Some(args.force));
    let params = ExportParams {
        format: args.format.or(plain.format),
        cwd: args.cwd,
        max_tokens: args.max_tokens,
        redact,
        overwrite,
        is_path_temporary: scratch.is_some(),
        ..plain
    };
    let exported = context.with_progress("Exporting", |task| service.export(params, task))?;

    if !context.wants_json {
        match exported.size.zip(exported.notable_losses.as_ref()) {
            Some((size, losses)) => super::launch::print_size_and_losses(size, losses),
            None => terminal::remarks("lost", &exported.losses),
        }
        if let Some(masked) = &exported.redactions {
            terminal::remark("masked", &text::counted(masked.len(), "place"));
        }
        if let Some(resume) = &exported.resume {
            terminal::remark("resume", &resume.shell);
        }
    }
    // This warning goes to stderr even with --json.
    if let Some(warning) = secrets_warning(&exported) {
        let id = service.short_id(&session_id)?;
        terminal::remark(
            "warning",
            &format!("{warning}; --redact masks them, and `threadkeep scan {id}` says where they are"),
        );
    }
    if scratch.is_some() {
        return Ok(terminal::copy_to_stdout(&path).map(|()| ExitCode::SUCCESS)?);
    }
    context.print(&exported, |out| Ok(exported.files.iter().try_for_each(|file| out.line(file))?))
}

pub fn secrets_warning(exported: &ExportResult) -> Option<String> {
    let secrets = exported.likely_secrets.as_ref()?;
    let count = text::counted(secrets.iter().map(|kind| kind.count as usize).sum(), "likely secret");
    let kinds: Vec<_> = secrets.iter().map(|kind| kind.rule.as_str()).collect();
    Some(format!("the export holds {count} ({})", kinds.join(", ")))
}

/// An export in the format that the file's extension stands for.
pub fn params_for_file(session_id: SessionId, path: &Path) -> ExportParams {
    let format = match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "md" | "markdown" => Format::Markdown,
        "html" | "htm" => Format::Html,
        _ => Format::Bundle,
    };
    ExportParams {
        session_id,
        path: Some(path.to_owned()),
        inline: None,
        format: Some(format),
        cwd: None,
        max_tokens: None,
        redact: None,
        overwrite: None,
        is_path_temporary: false,
    }
}
