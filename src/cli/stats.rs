//! `threadkeep stats`.

use std::io;
use std::process::ExitCode;

use jiff::tz::TimeZone;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::context::Context;
use super::list::Filters;
use super::terminal::table::{self, Column};
use super::terminal::{ACCENT, BOLD, DIM, GOOD, Out, PLAIN, text};
use crate::model::usage::Totals;
use crate::service::queries::totals::Dimension::{Agent, Cwd, Day, Model};
use crate::service::queries::totals::{TotalsParams, UsageGroup};

/// The width of a number beside its bar.
const NUMBER_WIDTH: usize = 10;
/// In the table, the most columns for a model's name, and the fewest for a project's.
const MODEL_HEADING: usize = 26;
const PROJECT_LABEL: usize = 20;

#[derive(clap::Args)]
#[command(after_help = "~ marks a cost that is estimated from list prices, and + one that lacks some prices.

Examples:
  threadkeep stats --since 30d
  threadkeep stats --cwd . --json")]
pub struct Args {
    #[command(flatten)]
    filters: Filters,
    /// The most bars in a chart: the latest days, and the costliest agents, models and projects
    #[arg(long, short = 'n', default_value_t = 14)]
    limit: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Stats {
    total: Totals,
    days: Vec<UsageGroup>,
    models: Vec<UsageGroup>,
    projects: Vec<UsageGroup>,
    agents: Vec<UsageGroup>,
    projects_by_model: Vec<UsageGroup>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let Filters { cwd, agent, since, before, .. } = args.filters;
    let time_zone = TimeZone::system().iana_name().map(str::to_owned);
    let (total, [days, rest @ ..]) = context.open()?.totals_by(
        [&[Day], &[Agent], &[Model], &[Cwd], &[Cwd, Model]],
        &TotalsParams { group_by: None, cwd, agent, since, before, time_zone },
    )?;
    let [agents, models, projects, projects_by_model] = rest.map(costliest_first);
    let stats = Stats { total, days, models, projects, agents, projects_by_model };

    context.print(&stats, |out| {
        let tokens = stats.total.tokens;
        let [all, input, output, cached] = [
            stats.total.tokens.all(),
            tokens.input_tokens,
            tokens.output_tokens,
            tokens.cache_read_tokens.saturating_add(tokens.cache_write_tokens),
        ]
        .map(text::compact);
        let total = format!("{all} tokens, {}", text::cost(&stats.total));
        out.spans([(BOLD, total), (DIM, format!("  ({input} in, {output} out, {cached} cached)"))])?;

        // Sessions that a frontend made have no agent.
        let agents = if stats.agents.iter().any(|group| group.agent.is_some()) { &stats.agents[..] } else { &[] };
        let charts = [
            ("DAY", &stats.days[stats.days.len().saturating_sub(args.limit)..], stats.days.len()),
            ("AGENT", &agents[..agents.len().min(args.limit)], agents.len()),
            ("MODEL", &stats.models[..stats.models.len().min(args.limit)], stats.models.len()),
            ("PROJECT", &stats.projects[..stats.projects.len().min(args.limit)], stats.projects.len()),
        ];
        let labels = charts.iter().flat_map(|(_, groups, _)| *groups).map(|group| label(group).width());
        let label_width = labels.max().unwrap_or(0);
        for (heading, groups, count) in charts.into_iter().filter(|(_, groups, _)| !groups.is_empty()) {
            chart(out, heading, groups, label_width)?;
            if count > groups.len() {
                out.spans([(DIM, format!("and {} more", count - groups.len()))])?;
            }
        }
        Ok(cost_by_project_and_model(out, &stats, args.limit)?)
    })
}

fn costliest_first(mut groups: Vec<UsageGroup>) -> Vec<UsageGroup> {
    groups.sort_by_key(|group| std::cmp::Reverse(group.usage.tokens.all()));
    groups.sort_by(|a, b| b.usage.known_cost().total_cmp(&a.usage.known_cost()));
    groups
}

/// A row for each project, and a column for each of the costliest models that fit. The rest share a last column.
fn cost_by_project_and_model(out: &mut Out, stats: &Stats, limit: usize) -> io::Result<()> {
    if stats.projects.is_empty() {
        return Ok(());
    }
    let headings: Vec<_> = stats.models.iter().map(|model| text::clip(&label(model), MODEL_HEADING)).collect();
    let mut room = out.width.unwrap_or(usize::MAX).saturating_sub(PROJECT_LABEL + NUMBER_WIDTH + 2);
    let mut shown = 0;
    for heading in headings.iter().take(limit) {
        let needed = heading.width().max(NUMBER_WIDTH) + 2;
        if needed > room {
            break;
        }
        room -= needed;
        shown += 1;
    }
    let (models, others) = stats.models.split_at(shown);

    let mut columns = vec![Column::new("PROJECT BY MODEL", PLAIN).shrinkable_to(PROJECT_LABEL)];
    columns.extend(headings[..shown].iter().map(|heading| Column::number(heading)));
    let mut models_by_column: Vec<_> = models.chunks(1).collect();
    if !others.is_empty() {
        columns.push(Column::number("others"));
        models_by_column.push(others);
    }
    let row = |project: &UsageGroup| {
        let cost_with = |models: &[UsageGroup]| {
            let is_wanted =
                |cell: &&UsageGroup| cell.cwd == project.cwd && models.iter().any(|each| each.model == cell.model);
            let sum = stats.projects_by_model.iter().filter(is_wanted).map(|cell| cell.usage).reduce(Totals::plus);
            sum.map_or_else(|| "-".to_owned(), |sum| text::cost(&sum))
        };
        let cells = models_by_column.iter().copied().map(cost_with);
        [label(project)].into_iter().chain(cells).collect()
    };
    out.line("")?;
    table::print(out, &columns, stats.projects.iter().take(limit).map(row).collect())
}

fn label(group: &UsageGroup) -> String {
    let name =
        group.day.clone().or(group.model.clone()).or(group.agent.clone()).or(group.cwd.as_deref().map(text::folder));
    text::one_line(name.as_deref().unwrap_or("(unknown)"))
}

fn chart(out: &mut Out, heading: &str, groups: &[UsageGroup], label_width: usize) -> io::Result<()> {
    let width = out.width.unwrap_or(80).min(120);
    let label_width = label_width.min(width / 3);
    let bar_width = (width - label_width).saturating_sub(2 * (NUMBER_WIDTH + 1)) / 2;
    let tokens = |group: &UsageGroup| group.usage.tokens.all() as f64;
    let most_tokens = groups.iter().map(tokens).fold(0.0, f64::max);
    let most_cost = groups.iter().map(|group| group.usage.known_cost()).fold(0.0, f64::max);

    let heading = text::align_left(heading, label_width);
    out.spans([(DIM, format!("\n{heading}{:>NUMBER_WIDTH$} {:bar_width$}{:>NUMBER_WIDTH$}", "TOKENS", "", "COST"))])?;
    groups.iter().try_for_each(|group| {
        let (label, count) = (text::align_left(&label(group), label_width), text::compact(group.usage.tokens.all()));
        out.spans([
            (PLAIN, format!("{label}{count:>NUMBER_WIDTH$} ")),
            (ACCENT, text::align_left(&bar(tokens(group), most_tokens, bar_width), bar_width)),
            (PLAIN, format!("{:>NUMBER_WIDTH$} ", text::cost(&group.usage))),
            (GOOD, bar(group.usage.known_cost(), most_cost, bar_width)),
        ])
    })
}

/// A bar in eighths of a column. Anything above zero shows.
fn bar(value: f64, most: f64, width: usize) -> String {
    const PARTS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = if value > 0.0 { (value / most * (8 * width) as f64).ceil() as usize } else { 0 };
    "█".repeat(eighths / 8) + PARTS[eighths % 8]
}
