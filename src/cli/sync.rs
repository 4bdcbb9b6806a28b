//! `threadkeep push`, `pull`, `sync` and `list --remote`.

use std::process::ExitCode;

use super::context::Context;
use super::terminal::table::{self, Column};
use super::terminal::{self, ACCENT, DIM, GOOD, Out, PLAIN, text};
use super::{values, watch};
use crate::model::error::{Details, Result};
use crate::model::sync_report::{SyncReport, SyncStatus, Synced, Waiting};
use crate::service::Service;
use crate::service::sync::{RemoteListParams, SyncParams};
use crate::service::task::Task;

/// If more sessions than this were synced, the table leaves out those that were only added or extended.
const MAX_LISTED: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Only this session, with its subagents [default: all sessions]
    #[arg(value_name = "ID", conflicts_with = "cwd")]
    id: Option<String>,
    /// Only this project
    #[arg(long, value_name = "FOLDER", value_parser = values::folder)]
    cwd: Option<String>,
    /// A folder, or a PostgreSQL database [default: `remote` in config.toml]
    #[arg(long, value_name = "FOLDER|URL")]
    remote: Option<String>,
}

type Exchange = fn(&Service, SyncParams, &Task) -> Result<SyncReport>;

pub fn run(args: Args, context: &Context, label: &str, exchange: Exchange) -> anyhow::Result<ExitCode> {
    let (service, remote) = (context.open()?, args.remote.map(Into::into));
    let unused_folder = service.unused_folder(remote.as_ref());
    let outcome = context.with_progress(label, |task| {
        let session_id = args.id.map(|id| service.resolve_with_remote(&id, remote.as_ref(), task)).transpose()?;
        Ok(exchange(&service, SyncParams { remote, session_id, cwd: args.cwd }, task))
    })?;
    match outcome {
        Ok(report) => context.print(&report, |out| {
            describe(out, &service, &report)?;
            out.flush()?;
            if let Some(folder) = &unused_folder {
                let advice = "if another machine has pushed, check the path, or wait for its files";
                terminal::remark("note", &format!("{} had no sessions yet; {advice}", text::folder(folder)));
            }
            Ok(())
        }),
        Err(error) => {
            if let Details::Sync(report) = &*error.details {
                context.print(report, |out| describe(out, &service, report)).ok();
                for problem in report.problems.iter().skip(1) {
                    terminal::remark("failed", &format!("session {}: {}", problem.session_id, problem.message));
                }
            }
            Err(error.into())
        }
    }
}

fn describe(out: &mut Out, service: &Service, report: &SyncReport) -> anyhow::Result<()> {
    let SyncReport { pulled, pushed, erasure_count, problems, waiting } = report;
    let is_plain = |each: &Synced| matches!(each.status, SyncStatus::Created | SyncStatus::Extended);
    let mut rows = Vec::new();
    for (direction, all) in [("pulled", pulled), ("pushed", pushed)] {
        for each in all.iter().filter(|each| pulled.len() + pushed.len() <= MAX_LISTED || !is_plain(each)) {
            let (id, title) = (service.short_id(&each.session_id)?, watch::title_of(service, &each.session_id));
            rows.push(vec![id, direction.to_owned(), status(service, each)?, title]);
        }
    }
    let columns = [Column::new("ID", ACCENT), Column::new("WAY", GOOD), Column::new("STATUS", PLAIN)];
    table::print(out, &[&columns[..], &[Column::new("TITLE", PLAIN).shrinkable_to(10)]].concat(), rows)?;

    let counts = [
        ("Pulled", pulled.len(), "session"),
        ("Pushed", pushed.len(), "session"),
        ("Passed on", *erasure_count, "erasure"),
    ];
    let done = counts.iter().filter(|(_, count, _)| *count > 0);
    let done: Vec<_> = done.map(|(verb, count, noun)| format!("{verb} {}.", text::counted(*count, noun))).collect();
    if !done.is_empty() {
        out.spans([(DIM, done.join(" "))])?;
    } else if problems.is_empty() && waiting.is_none() {
        out.spans([(DIM, "Up to date.")])?;
    }
    if let Some(Waiting { file_count, session_count }) = *waiting {
        let parts = [(file_count, "file"), (session_count, "session")].into_iter().filter(|(count, _)| *count > 0);
        let parts = Vec::from_iter(parts.map(|(count, noun)| text::counted(count, noun))).join(" and ");
        out.spans([(DIM, format!("Waiting for the rest of {parts} to arrive in the folder."))])?;
    }
    Ok(())
}

fn status(service: &Service, each: &Synced) -> Result<String> {
    Ok(match (each.status, &each.fork_id) {
        (_, Some(fork)) => format!("diverged; this machine's turns are in {}", service.short_id(fork)?),
        (SyncStatus::Created, _) => "added".to_owned(),
        (SyncStatus::Extended | SyncStatus::Forked, _) => "updated".to_owned(),
        (SyncStatus::Purged, _) => "purged".to_owned(),
        (SyncStatus::Trashed, _) => "in the trash, since it has more than was purged".to_owned(),
        (SyncStatus::Kept, _) => "not purged, since it was archived or undeleted meanwhile".to_owned(),
    })
}

pub fn list(service: &Service, params: RemoteListParams, context: &Context) -> anyhow::Result<ExitCode> {
    let listed = context.with_progress("Listing", |task| service.list_remote(params, task))?;
    context.print(&listed, |out| {
        let columns = [
            Column::new("ID", ACCENT),
            Column::new("TITLE", PLAIN).shrinkable_to(18),
            Column::new("AGENT", GOOD).shrinkable_to(8),
            Column::new("FOLDER", DIM).shrinkable_to(10),
            Column::new("BY", DIM).shrinkable_to(6),
            Column::number("PROMPTS"),
            Column::number("AGE"),
        ];
        let rows = listed.sessions.iter().cloned().map(|session| {
            vec![
                session.session_id.to_string(),
                session.display_title.unwrap_or_default(),
                session.origin.map(|origin| origin.format).unwrap_or_default(),
                session.cwd.as_deref().map(text::folder).unwrap_or_default(),
                session.pushed_by,
                session.prompt_count.to_string(),
                text::age(&session.updated_at),
            ]
        });
        table::print(out, &columns, rows.collect())?;
        out.flush()?;
        if listed.next_cursor.is_some() {
            terminal::remark("more", "these are the last updated; --limit lists more");
        } else if listed.sessions.is_empty() {
            terminal::remark("no sessions", "`threadkeep push` sends this machine's");
        }
        Ok(())
    })
}
