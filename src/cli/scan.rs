//! `threadkeep scan`.

use std::process::ExitCode;

use super::context::Context;
use super::terminal::{self, ACCENT, BOLD, DIM, NOTICE, Out, PLAIN, text};
use crate::model::redact::Place;
use crate::model::session::Shelf;
use crate::service::Service;
use crate::service::queries::scan::{ScanParams, ScanResult, ScannedSession};

/// How many places of a secret are named. `--json` has all.
const PLACES_SHOWN: usize = 3;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadkeep scan
  threadkeep scan 3f2a --json")]
pub struct Args {
    /// Only these sessions and their subagents [default: all, in the archive and the trash too]
    ids: Vec<String>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    let session_ids = args.ids.iter().map(|id| service.resolve(id)).collect::<Result<_, _>>()?;
    let found = context.with_progress("Scanning", |task| service.scan(ScanParams { session_ids }, task))?;
    context.print(&found, |out| {
        found.sessions.iter().try_for_each(|session| describe(session, &service, out))?;
        out.line(summary(&found))?;
        out.flush()?;
        if !found.sessions.is_empty() {
            terminal::remark("to see one", "`threadkeep show ID --full` has each entry with its id");
            terminal::remark("to remove one", "revoke it, and give it to `threadkeep erase` on stdin");
        }
        for session in &found.unreadable {
            terminal::remark("not scanned", &format!("{}: {}", session.session_id, session.message));
        }
        Ok(())
    })?;
    Ok(if found.unreadable.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(session: &ScannedSession, service: &Service, out: &mut Out) -> anyhow::Result<()> {
    let id = service.short_id(&session.session_id)?;
    let parent = session.parent_session_id.as_ref().map(|parent| service.short_id(parent)).transpose()?;
    let shelf = match session.shelf {
        Shelf::Active => "",
        Shelf::Archived => "  in the archive",
        Shelf::Trashed => "  in the trash",
    };
    let about = parent.map(|parent| format!("  subagent of {parent}")).unwrap_or_default() + shelf;
    let title = text::one_line(session.display_title.as_deref().unwrap_or(text::UNTITLED));
    let title = text::clip(&title, out.width.unwrap_or(usize::MAX).saturating_sub(id.len() + about.len() + 2));
    out.spans([(ACCENT, id), (BOLD, format!("  {title}")), (DIM, about)])?;
    for secret in &session.secrets {
        let mut places: Vec<_> = secret.places.iter().take(PLACES_SHOWN).map(place).collect();
        if secret.places.len() > PLACES_SHOWN {
            places.push(format!("and {} more", secret.places.len() - PLACES_SHOWN));
        }
        let places = format!("  {}", text::one_line(&places.join(", ")));
        out.spans([(DIM, format!("  #{} ", secret.number)), (NOTICE, secret.rule.clone()), (PLAIN, places)])?;
    }
    Ok(())
}

fn place(Place { entry_id, field }: &Place) -> String {
    entry_id.as_ref().map_or_else(|| field.clone(), |entry| format!("{field} of entry {entry}"))
}

fn summary(found: &ScanResult) -> String {
    let scanned = text::counted(found.scanned, "session");
    match found.sessions.len() {
        0 => format!("No likely secrets in {scanned}"),
        holding => format!("{} in {holding} of {scanned}", text::counted(found.secret_count, "likely secret")),
    }
}
