//! `threadkeep list`.

use std::num::NonZeroU32;
use std::process::ExitCode;

use super::context::Context;
use super::terminal::table::{self, Column};
use super::terminal::{self, ACCENT};
use super::{sync, values};
use crate::model::error::Result;
use crate::model::session::Shelf;
use crate::model::time::Time;
use crate::service::Service;
use crate::service::sessions::list::{BindingFilter, ListParams, ListResult};
use crate::service::sync::RemoteListParams;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  threadkeep list --cwd .
  threadkeep list --agent codex --since 7d
  threadkeep list --remote
  threadkeep list --json | jq -r '.sessions[].sessionId'")]
pub struct Args {
    #[command(flatten)]
    filters: Filters,
    /// Only sessions with this in their title
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// Only sessions with this persona
    #[arg(long)]
    persona: Option<String>,
    /// Only sessions with this tag
    #[arg(long)]
    tag: Option<String>,
    /// Only sessions that are linked to this plan
    #[arg(long, value_name = "PLAN_ID")]
    plan: Option<String>,
    /// Only sessions with this binding
    #[arg(long, value_name = "NAME[=VALUE]")]
    binding: Option<String>,
    /// This session's subagents
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// The archive
    #[arg(long)]
    archived: bool,
    /// The trash
    #[arg(long)]
    trash: bool,
    /// The remote's sessions, without pulling them [default: `remote` in config.toml]
    #[arg(long, value_name = "FOLDER|URL")]
    #[arg(conflicts_with_all = ["agent", "since", "before", "title", "persona", "tag", "plan", "binding", "parent"])]
    remote: Option<Option<String>>,
    /// The most sessions to list
    #[arg(long, short = 'n', default_value = "30")]
    limit: NonZeroU32,
}

// The filters that `list`, `search` and `stats` share.
#[derive(clap::Args)]
pub struct Filters {
    /// Only this project
    #[arg(long, value_name = "FOLDER", value_parser = values::folder)]
    pub cwd: Option<String>,
    /// Only what came from this agent
    #[arg(long, value_parser = values::origin)]
    pub agent: Option<String>,
    /// From this date on, or this long ago, such as 2026-01-31 or 7d
    #[arg(long, value_name = "WHEN", value_parser = values::time)]
    pub since: Option<Time>,
    /// Before this date, or this long ago
    #[arg(long, value_name = "WHEN", value_parser = values::time)]
    pub before: Option<Time>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    let parent = args.parent.as_deref().map(|parent| service.resolve(parent)).transpose()?;
    let shelves = match (args.archived, args.trash) {
        (false, false) => None,
        (true, false) => Some(vec![Shelf::Archived]),
        (false, true) => Some(vec![Shelf::Trashed]),
        (true, true) => Some(vec![Shelf::Archived, Shelf::Trashed]),
    };
    if let Some(url) = args.remote {
        let (remote, cwd) = (url.map(Into::into), args.filters.cwd);
        return sync::list(
            &service,
            RemoteListParams { remote, cwd, shelves, limit: Some(args.limit), cursor: None },
            context,
        );
    }
    let listed = first_sessions(&service, args.limit.get() as usize, || ListParams {
        cwd: args.filters.cwd.clone(),
        agent: args.filters.agent.clone(),
        since: args.filters.since.clone(),
        before: args.filters.before.clone(),
        parent_session_id: parent.clone(),
        shelves: shelves.clone(),
        persona: args.persona.clone(),
        binding: args.binding.as_deref().map(|binding| match binding.split_once('=') {
            Some((name, value)) => BindingFilter { name: name.to_owned(), value: Some(value.to_owned()) },
            None => BindingFilter { name: binding.to_owned(), value: None },
        }),
        plan_id: args.plan.clone(),
        tag: args.tag.clone(),
        title: args.title.clone(),
        ..ListParams::default()
    })?;

    context.print(&listed, |out| {
        let mut rows = Vec::new();
        for session in &listed.sessions {
            rows.push([vec![service.short_id(&session.session_id)?], table::session_cells(session)].concat());
        }
        table::print(out, &[&[Column::new("ID", ACCENT)], &table::SESSION_COLUMNS[..]].concat(), rows)?;
        out.flush()?;
        if listed.next_cursor.is_some() {
            terminal::remark("more", "these are the last used; --limit lists more");
        } else if listed.sessions.is_empty() {
            let advice = match service.count(None)? {
                0 if service.has_backup_with_more() => "a backup has some, which `threadkeep restore` brings back",
                0 => "`threadkeep setup` takes in those of your agents",
                _ => "none matches",
            };
            terminal::remark("no sessions", advice);
        }
        Ok(())
    })
}

/// Up to `limit` sessions, from as many pages as that takes.
pub fn first_sessions(service: &Service, limit: usize, params: impl Fn() -> ListParams) -> Result<ListResult> {
    let mut all = ListResult { sessions: Vec::new(), next_cursor: None };
    while let Some(left) = NonZeroU32::new((limit - all.sessions.len()).try_into().unwrap_or(u32::MAX)) {
        let page = service.list(ListParams { limit: Some(left), cursor: all.next_cursor.take(), ..params() })?;
        all.sessions.extend(page.sessions);
        all.next_cursor = page.next_cursor;
        if all.next_cursor.is_none() {
            break;
        }
    }
    Ok(all)
}
