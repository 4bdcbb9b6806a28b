//! `threadkeep stats`.

use std::io;
use std::process::ExitCode;

use jiff::tz::TimeZone;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::context::Context;
use super::list::Scope;
use super::terminal::{ACCENT, BOLD, DIM, GOOD, Out, PLAIN, text};
use crate::model::usage::Totals;
use crate::service::queries::totals::{Dimension, TotalsParams, UsageGroup};

/// The width of a number beside its bar.
const NUMBER: usize = 10;

#[derive(clap::Args)]
#[command(after_help = "~ marks a cost that is estimated from list prices, and + one that lacks some prices.

Examples:
  threadkeep stats --since 30d
  threadkeep stats --cwd . --json")]
pub struct Args {
    #[command(flatten)]
    scope: Scope,
    /// The most bars in a chart: the latest days, and the costliest models and projects
    #[arg(long, short = 'n', default_value_t = 14)]
    limit: usize,
}

#[derive(Serialize)]
struct Stats {
    total: Totals,
    days: Vec<UsageGroup>,
    models: Vec<UsageGroup>,
    projects: Vec<UsageGroup>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let service = context.open()?;
    let by = |dimension| {
        service.totals(TotalsParams {
            group_by: Some(vec![dimension]),
            cwd: args.scope.cwd.clone(),
            agent: args.scope.agent.clone(),
            since: args.scope.since.clone(),
            before: args.scope.before.clone(),
            time_zone: TimeZone::system().iana_name().map(str::to_owned),
        })
    };
    let costliest_first = |mut groups: Vec<UsageGroup>| {
        groups.sort_by_key(|group| std::cmp::Reverse(text::all_tokens(&group.usage)));
        groups.sort_by(|a, b| b.usage.known_cost().total_cmp(&a.usage.known_cost()));
        groups
    };
    let days = by(Dimension::Day)?;
    let (models, projects) =
        (costliest_first(by(Dimension::Model)?.groups), costliest_first(by(Dimension::Cwd)?.groups));
    let stats = Stats { total: days.total, days: days.groups, models, projects };

    context.print(&stats, |out| {
        let tokens = stats.total.tokens;
        let [all, input, output, cached] = [
            text::all_tokens(&stats.total),
            tokens.input_tokens,
            tokens.output_tokens,
            tokens.cache_read_tokens.saturating_add(tokens.cache_write_tokens),
        ]
        .map(text::compact);
        let total = format!("{all} tokens, {}", text::cost(&stats.total));
        out.spans([(BOLD, total), (DIM, format!("  ({input} in, {output} out, {cached} cached)"))])?;

        let charts = [
            ("DAY", &stats.days[stats.days.len().saturating_sub(args.limit)..], stats.days.len()),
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
        Ok(())
    })
}

fn label(group: &UsageGroup) -> String {
    let name = group.day.clone().or(group.model.clone()).or(group.cwd.as_deref().map(text::folder));
    text::one_line(name.as_deref().unwrap_or("(unknown)"))
}

fn chart(out: &mut Out, heading: &str, groups: &[UsageGroup], label_width: usize) -> io::Result<()> {
    let width = out.width.unwrap_or(80).min(120);
    let label_width = label_width.min(width / 3);
    let bar_width = (width - label_width).saturating_sub(2 * (NUMBER + 1)) / 2;
    let tokens = |group: &UsageGroup| text::all_tokens(&group.usage) as f64;
    let most_tokens = groups.iter().map(tokens).fold(0.0, f64::max);
    let most_cost = groups.iter().map(|group| group.usage.known_cost()).fold(0.0, f64::max);

    let heading = text::fit(heading, label_width, false);
    out.spans([(DIM, format!("\n{heading}{:>NUMBER$} {:bar_width$}{:>NUMBER$}", "TOKENS", "", "COST"))])?;
    groups.iter().try_for_each(|group| {
        let (label, count) =
            (text::fit(&label(group), label_width, false), text::compact(text::all_tokens(&group.usage)));
        out.spans([
            (PLAIN, format!("{label}{count:>NUMBER$} ")),
            (ACCENT, text::fit(&bar(tokens(group), most_tokens, bar_width), bar_width, false)),
            (PLAIN, format!("{:>NUMBER$} ", text::cost(&group.usage))),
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
