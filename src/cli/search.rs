//! `threadkeep search`.

use std::num::NonZeroU32;
use std::process::ExitCode;

use super::context::Context;
use super::list::Filters;
use super::terminal::{self, hits};
use super::values;
use crate::model::search::Speaker;
use crate::service::queries::search::{SearchMatch, SearchOrder, SearchParams, SearchResult};

/// How many of a session's calls an overview shows. One that edited a file fifty times must not hide the others.
const CALLS_PER_SESSION: usize = 3;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadkeep search why was the checkout test flaky
  threadkeep search --file src/cart.ts
  threadkeep search '\"connection reset\"' 'migrat*' --match all --cwd . --role user")]
pub struct Args {
    /// Words, or a question in plain words. "A phrase" and prefix* work
    #[arg(required_unless_present_any = ["file", "commit"])]
    words: Vec<String>,
    /// Find the sessions that changed this file, then those that read it. The end of its path will do
    #[arg(long, value_name = "PATH")]
    file: Option<String>,
    /// Find the session that made this commit, or else those that likely did
    #[arg(long, value_name = "HASH")]
    commit: Option<String>,
    /// `best` ranks sessions, and `all` finds the entries that have every word [default: best, or all with --json]
    #[arg(long = "match", value_name = "HOW", value_parser = values::one_of::<SearchMatch>(&["all", "best"]))]
    matching: Option<SearchMatch>,
    #[command(flatten)]
    filters: Filters,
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

impl Args {
    /// Suggests what to change. It blames the path or the hash only if nothing else can be the cause.
    fn advice_without_matches(&self, matching: SearchMatch) -> &'static str {
        let Filters { cwd, agent, since, before } = &self.filters;
        let has_time = since.is_some() || before.is_some();
        if has_time || cwd.is_some() || agent.is_some() || self.session.is_some() || self.role.is_some() {
            return "none within the filters; try with fewer";
        }
        match (&self.words[..], &self.file, &self.commit) {
            ([], Some(_), None) => "no call changed or read a file with this path",
            ([], None, Some(_)) => "for a hash that no session printed, run this in the commit's repository",
            (_, None, None) if matching == SearchMatch::Best => {
                "try other words or another date, or end a word with * to match its start"
            }
            (_, None, None) => "whole words are matched; end one with * to match its start",
            _ => "no session matches all that you gave; try the words, --file or --commit alone",
        }
    }
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    let session_id = args.session.as_deref().map(|id| service.resolve(id)).transpose()?;
    // Scripts rely on each hit having every word.
    let matching = args.matching.unwrap_or(if context.wants_json { SearchMatch::All } else { SearchMatch::Best });
    let is_overview = (args.file.is_some() || args.commit.is_some()) && session_id.is_none() && !context.wants_json;
    let mut found = SearchResult::default();
    let mut has_hidden_calls = false;
    while let Some(left) = NonZeroU32::new(args.limit.get() - found.hits.len() as u32) {
        let params = SearchParams {
            query: Some(args.words.join(" ")),
            file: args.file.clone(),
            commit: args.commit.clone(),
            matching: Some(matching),
            order: args.recent.then_some(SearchOrder::Recency),
            cwd: args.filters.cwd.clone(),
            agent: args.filters.agent.clone(),
            since: args.filters.since.clone(),
            before: args.filters.before.clone(),
            role: args.role,
            session_id: session_id.clone(),
            limit: Some(if is_overview { NonZeroU32::MAX } else { left }),
            cursor: found.next_cursor.take(),
            ..SearchParams::default()
        };
        let page = context.with_progress("Indexing", |task| service.search(params, task))?;
        found.hits.extend(page.hits);
        if is_overview {
            let all = std::mem::take(&mut found.hits);
            let sessions = all.chunk_by(|a, b| a.session_id == b.session_id);
            let shown = sessions.flat_map(|calls| calls.iter().take(CALLS_PER_SESSION));
            found.hits.extend(shown.take(args.limit.get() as usize).cloned());
            has_hidden_calls |= found.hits.len() < all.len();
        }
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
            None => terminal::remark("no matches", args.advice_without_matches(matching)),
        }
        if has_hidden_calls {
            terminal::remark("more", "--session shows all calls of one session, and --limit more sessions");
        } else if found.next_cursor.is_some() {
            terminal::remark("more", "--limit shows more matches");
        }
        Ok(())
    })
}
