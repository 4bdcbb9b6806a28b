//! `threadkeep show`.

use super::which::WhichSession;
use std::io;
use std::process::ExitCode;

use serde::Serialize;

use super::context::Context;
use super::terminal::{BOLD, DIM, Out, PLAIN, text, transcript};
use crate::model::entry::EncodedEntry;
use crate::model::json::Json;
use crate::model::session::Session;
use crate::service::conversation::entries::EntriesParams;
use crate::service::sessions::get::SessionParams;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadkeep show --last | less
  threadkeep show 3f2a --json | jq .session.plans")]
pub struct Args {
    #[command(flatten)]
    which: WhichSession,
    /// Also show reasoning, events, entry ids and all of the tools' input and output
    #[arg(long)]
    full: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown {
    session: Session,
    window_start: u64,
    entries: Vec<EncodedEntry>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    let id = args.which.find(&service, context)?;
    let session = service.get(SessionParams { session_id: id.clone() })?.session;
    let (mut shown, mut cursor) =
        (Shown { session, window_start: service.window_start(&id)?, entries: Vec::new() }, None);
    loop {
        let page = service.entries(EntriesParams { cursor, ..EntriesParams::new(id.clone()) })?;
        shown.entries.extend(page.entries);
        cursor = page.next_cursor;
        if cursor.is_none() {
            break;
        }
    }
    context.print(&shown, |out| {
        describe(out, &shown.session)?;
        for (position, entry) in (0..).zip(&shown.entries) {
            if position == shown.window_start && position > 0 {
                out.line("")?;
                out.spans([transcript::WINDOW_MARK])?;
            }
            let entry = entry.decode().map_err(anyhow::Error::msg)?;
            let lines = transcript::lines(&entry, args.full);
            if let Some(heading) = lines.heading {
                let id = entry.id.filter(|_| args.full).map(|id| (DIM, format!("  {id}")));
                out.line("")?;
                out.spans([heading].into_iter().chain(id))?;
            }
            lines.body.into_iter().try_for_each(|line| out.spans([line]))?;
        }
        Ok(())
    })
}

fn describe(out: &mut Out, session: &Session) -> io::Result<()> {
    let mut facts = vec![("id", session.session_id.to_string())];
    facts.extend(session.origin.iter().map(|origin| ("agent", format!("{} {}", origin.format, origin.native_id))));
    facts.extend(session.cwd.iter().map(|cwd| ("folder", cwd.clone())));
    facts.extend(session.client.iter().map(|client| ("client", client.clone())));
    facts.extend(session.persona.iter().map(|persona| ("persona", persona.clone())));
    let config = Json::of(&session.config);
    let config = config.node().object();
    facts.extend(config.iter().map(|(name, value)| (name, value.string().unwrap_or_else(|| value.text().to_owned()))));
    facts.extend(session.bindings.as_map().iter().map(|(name, value)| ("binding", format!("{name} = {value}"))));
    facts.extend(session.plans.iter().map(|plan| {
        let [phase, state] = [&plan.phase, &plan.state].map(|known| known.as_deref().unwrap_or("unknown"));
        ("plan", format!("{} (phase {phase}, state {state})", plan.plan_id))
    }));
    facts.extend((!session.tags.is_empty()).then(|| ("tags", session.tags.join(", "))));
    facts.extend(session.parent_session_id.iter().map(|parent| ("subagent of", parent.to_string())));
    facts.extend(session.forked_from.iter().map(|origin| ("fork of", origin.session_id.to_string())));
    let (prompts, tokens) = (text::counted(session.prompt_count as usize, "prompt"), session.usage.tokens.all());
    facts.push(("usage", format!("{prompts}, {} tokens, {}", text::compact(tokens), text::cost(&session.usage))));
    let inherited = session.inherited_usage.filter(|usage| !usage.tokens.is_zero());
    facts.extend(
        inherited.map(|it| ("inherited", format!("{} tokens, {}", text::compact(it.tokens.all()), text::cost(&it)))),
    );
    facts.push(("created", text::local_time(&session.created_at)));
    facts.push(("updated", text::local_time(&session.updated_at)));
    facts.extend(session.archived.then(|| ("archived", "yes".to_owned())));
    facts.extend(session.trashed_at.iter().map(|at| ("deleted", text::local_time(at))));

    out.spans([(BOLD, text::title(session))])?;
    facts.iter().try_for_each(|(name, value)| out.spans([(DIM, format!("{name:12}")), (PLAIN, text::one_line(value))]))
}
