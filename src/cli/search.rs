//! `threadkeep search`.

use std::num::NonZeroU32;
use std::process::ExitCode;

use super::context::Context;
use super::list::Scope;
use super::terminal::snippet::highlighted;
use super::terminal::{self, ACCENT, BOLD, DIM, PLAIN, text};
use super::values;
use crate::model::json::Json;
use crate::model::search::Speaker;
use crate::service::queries::search::{SearchOrder, SearchParams, SearchResult};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadkeep search flaky checkout
  threadkeep search '\"connection reset\"' 'migrat*' --cwd . --role user")]
pub struct Args {
    /// Words that must all occur in an entry. "A phrase" and prefix* work
    #[arg(required = true)]
    words: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    /// Only this session and its subagents
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only what this speaker said
    #[arg(long, value_parser = values::one_of::<Speaker>(&["user", "assistant", "tool", "system"]))]
    role: Option<Speaker>,
    /// The latest first, instead of the best
    #[arg(long)]
    recent: bool,
    /// The most matches to show
    #[arg(long, short = 'n', default_value = "20")]
    limit: NonZeroU32,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    let session_id = args.session.as_deref().map(|id| service.resolve(id)).transpose()?;
    let mut found = SearchResult::default();
    while let Some(left) = NonZeroU32::new(args.limit.get() - found.hits.len() as u32) {
        let params = SearchParams {
            query: args.words.join(" "),
            matching: None,
            order: args.recent.then_some(SearchOrder::Recency),
            cwd: args.scope.cwd.clone(),
            agent: args.scope.agent.clone(),
            since: args.scope.since.clone(),
            before: args.scope.before.clone(),
            role: args.role,
            session_id: session_id.clone(),
            limit: Some(left),
            cursor: found.next_cursor.take(),
        };
        let page = context.working("Indexing", |task| service.search(params, task))?;
        found.hits.extend(page.hits);
        found.next_cursor = page.next_cursor;
        if found.next_cursor.is_none() {
            break;
        }
    }

    context.print(&found, |out| {
        let width = out.width.unwrap_or(usize::MAX);
        for hit in &found.hits {
            let id = service.short_id(&hit.session_id)?;
            let role = Json::of(&hit.role).node().string();
            let about: String =
                role.into_iter().chain(hit.at.as_ref().map(text::age)).map(|fact| format!("  {fact}")).collect();
            let title = text::one_line(hit.display_title.as_deref().unwrap_or_default());
            let title = text::clip(&title, width.saturating_sub(id.len() + about.len() + 2));
            out.spans([(ACCENT, id), (BOLD, format!("  {title}")), (DIM, about)])?;
            out.spans(
                [(PLAIN, "  ".to_owned())].into_iter().chain(highlighted(&hit.snippet, width.saturating_sub(2))),
            )?;
        }
        out.flush()?;
        if found.next_cursor.is_some() {
            terminal::remark("more", "--limit shows more matches");
        } else if found.hits.is_empty() {
            terminal::remark("no matches", "whole words are matched; end one with * to match its start");
        }
        Ok(())
    })
}
