//! `threadkeep show`.

use std::num::NonZeroU64;
use std::process::ExitCode;

use serde::Serialize;

use super::context::Context;
use super::terminal::line::{Line, UNLIMITED};
use super::terminal::transcript::{Block, Detail, LayoutOptions, Transcript};
use super::terminal::{BOLD, DIM, PLAIN, pager, text};
use super::which::WhichSession;
use crate::model::entry::EncodedEntry;
use crate::model::json::Json;
use crate::model::session::Session;
use crate::service::conversation::entry_range::Extent;
use crate::service::sessions::get::SessionParams;

/// The columns that the facts' names take.
const NAME_WIDTH: usize = 12;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadkeep show --last --tail 20
  threadkeep show 3f2a --around 91c0
  threadkeep show 3f2a --json | jq .session.plans")]
pub struct Args {
    #[command(flatten)]
    which: WhichSession,
    /// Fold nothing: also show reasoning, events, ids, boilerplate and all of the tools' input and output
    #[arg(long)]
    full: bool,
    /// Only this entry and its neighbours. It may be on any branch, or in a subagent
    #[arg(long, value_name = "ENTRY")]
    around: Option<String>,
    /// How many entries --around shows on each side
    #[arg(long, short = 'C', value_name = "N", default_value = "10", requires = "around")]
    context: u64,
    /// Only the last entries
    #[arg(long, value_name = "N", conflicts_with = "around")]
    tail: Option<NonZeroU64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown<'a> {
    session: &'a Session,
    window_start: u64,
    /// The position of the first entry on its branch, if only a part was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<u64>,
    /// The position from which the entries are not on the active branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    abandoned_from: Option<u64>,
    entries: &'a [EncodedEntry],
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    let named = args.which.find(&service, context)?;
    let (id, extent) = match (&args.around, args.tail) {
        (Some(prefix), _) => {
            let (id, entry) = service.resolve_entry_in_tree(&named, prefix)?;
            (id, Extent::Around { entry, each_side: args.context })
        }
        (None, Some(count)) => (named, Extent::Last(count.get())),
        (None, None) => (named, Extent::Whole),
    };
    let session = service.get(SessionParams { session_id: id.clone() })?.session;
    let range = service.entry_range(&id, &extent)?;
    // A pager may stay open for days.
    drop(service);

    let shown = Shown {
        session: &session,
        window_start: range.window_start,
        start: (extent != Extent::Whole).then_some(range.wanted.start),
        abandoned_from: range.abandoned_from,
        entries: range.wanted_entries(),
    };
    context.print(&shown, |out| {
        let detail = if args.full { Detail::Full } else { Detail::Folded };
        let options = LayoutOptions { width: out.width, colour: out.colour, detail };
        let (facts, transcript) = (facts(&session, out.width), Transcript::new(&range, &session)?);
        let start = match range.focus {
            Some(_) => {
                let before_focus = transcript.blocks(options).take_while(|block| !block.is_focus);
                facts.len() + before_focus.flat_map(Block::into_lines).count()
            }
            None => 0,
        };
        let lines = || facts.iter().cloned().chain(transcript.blocks(options).flat_map(Block::into_lines));
        Ok(pager::print(out, lines, start, || context.release_signals())?)
    })
}

/// The title, and what is known of the session.
fn facts(session: &Session, width: Option<usize>) -> Vec<Line> {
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
    if !session.tags.is_empty() {
        facts.push(("tags", session.tags.join(", ")));
    }
    facts.extend(session.parent_session_id.iter().map(|parent| ("subagent of", parent.to_string())));
    facts.extend(session.forked_from.iter().map(|origin| ("fork of", origin.session_id.to_string())));
    let (prompts, tokens) = (text::counted(session.prompt_count as usize, "prompt"), session.usage.tokens.all());
    facts.push(("usage", format!("{prompts}, {} tokens, {}", text::compact(tokens), text::cost(&session.usage))));
    if let Some(usage) = &session.inherited_usage
        && !usage.tokens.is_zero()
    {
        facts.push(("inherited", format!("{} tokens, {}", text::compact(usage.tokens.all()), text::cost(usage))));
    }
    facts.push(("created", text::local_time(&session.created_at)));
    facts.push(("updated", text::local_time(&session.updated_at)));
    if session.archived {
        facts.push(("archived", "yes".to_owned()));
    }
    facts.extend(session.trashed_at.iter().map(|at| ("deleted", text::local_time(at))));

    let width = width.unwrap_or(UNLIMITED);
    let mut lines = Line::new(BOLD, &text::title(session)).wrap(width);
    for (name, value) in facts {
        let parts = Line::new(PLAIN, &text::one_line(&value)).wrap(width.saturating_sub(NAME_WIDTH));
        for (index, part) in parts.into_iter().enumerate() {
            let name = if index == 0 { name } else { "" };
            lines.push(Line::new(DIM, &format!("{name:NAME_WIDTH$}")).followed_by(part));
        }
    }
    lines
}
