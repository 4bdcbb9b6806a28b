//! `threadkeep search`.

use std::num::NonZeroU32;
use std::process::ExitCode;

use anstyle::Style;

use super::context::Context;
use super::list::Scope;
use super::terminal::{self, ACCENT, BOLD, DIM, NOTICE, PLAIN, text};
use super::values;
use crate::model::json::Json;
use crate::model::search::{Snippet, Speaker};
use crate::service::search::{SearchOrder, SearchParams, SearchResult};

/// How many characters stay before the first match, where a snippet is too wide.
const LEAD: usize = 16;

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

/// The snippet in at most `width` columns, with its matches marked.
pub fn highlighted(snippet: &Snippet, width: usize) -> Vec<(Style, String)> {
    let is_too_wide = text::clip(&snippet.snippet, width) != snippet.snippet;
    let skipped = snippet.matches.first().filter(|_| is_too_wide).map_or(0, |first| first.start.saturating_sub(LEAD));
    let safe = snippet.snippet.chars().map(|each| if text::is_control(each) { ' ' } else { each });
    let shown: String =
        safe.enumerate().skip(skipped).map(|(at, each)| if at == skipped && at > 0 { '…' } else { each }).collect();

    let mut spans = Vec::<(Style, String)>::new();
    for (at, character) in (skipped..).zip(text::clip(&shown, width).chars()) {
        let is_match = snippet.matches.iter().any(|range| (range.start..range.end).contains(&at));
        let style = if is_match { NOTICE.bold() } else { PLAIN };
        match spans.last_mut().filter(|(own, _)| *own == style) {
            Some((_, span)) => span.push(character),
            None => spans.push((style, character.into())),
        }
    }
    spans
}
