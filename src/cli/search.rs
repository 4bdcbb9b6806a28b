//! `threadkeep search`.

use std::num::NonZeroU32;
use std::process::ExitCode;

use super::context::Context;
use super::list::Scope;
use super::terminal::{self, hits};
use super::values;
use crate::model::search::Speaker;
use crate::service::queries::search::{SearchMatch, SearchOrder, SearchParams, SearchResult};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadkeep search why was the checkout test flaky
  threadkeep search '\"connection reset\"' 'migrat*' --match all --cwd . --role user")]
pub struct Args {
    /// Words, or a question in plain words. "A phrase" and prefix* work
    #[arg(required = true)]
    words: Vec<String>,
    /// `best` ranks sessions, and `all` finds the entries that have every word [default: best, or all with --json]
    #[arg(long = "match", value_name = "HOW", value_parser = values::one_of::<SearchMatch>(&["all", "best"]))]
    matching: Option<SearchMatch>,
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
    // Scripts rely on each hit having every word.
    let matching = args.matching.unwrap_or(if context.wants_json { SearchMatch::All } else { SearchMatch::Best });
    let mut found = SearchResult::default();
    while let Some(left) = NonZeroU32::new(args.limit.get() - found.hits.len() as u32) {
        let params = SearchParams {
            query: args.words.join(" "),
            matching: Some(matching),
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
        let sessions = hits::by_session(&service, &found.hits)?;
        hits::print(out, &sessions)?;
        out.flush()?;
        match sessions.first() {
            Some(first) => terminal::remark("to read a hit", &first.show_command()),
            None => terminal::remark("no matches", "whole words are matched; end one with * to match its start"),
        }
        if found.next_cursor.is_some() {
            terminal::remark("more", "--limit shows more matches");
        }
        Ok(())
    })
}
