//! What a page says about a session at its top.

use crate::model::config::Config;
use crate::model::session::Session;
use crate::model::time::Time;
use crate::model::usage::Totals;

/// The title of the session with this index. All but the first are subagents.
pub fn title(session: &Session, index: usize) -> String {
    match (index, &session.display_title) {
        (0, title) => title.as_deref().unwrap_or("Untitled session").to_owned(),
        (_, Some(title)) => format!("Subagent {index}: {title}"),
        (_, None) => format!("Subagent {index}"),
    }
}

pub fn of(session: &Session) -> Vec<(&'static str, String)> {
    let facts = [
        ("Model", session.config.as_ref().and_then(Config::actor_identity)),
        ("Folder", session.cwd.clone()),
        ("Agent", session.origin.as_ref().map(|origin| origin.format.clone())),
        ("Started", Some(time(&session.created_at))),
        ("Updated", Some(time(&session.updated_at))),
        ("Tokens", tokens(session.usage)),
        ("Cost", cost(session.usage)),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

pub fn time(time: &Time) -> String {
    time.instant().strftime("%Y-%m-%d %H:%M UTC").to_string()
}

fn tokens(Totals { tokens, .. }: Totals) -> Option<String> {
    let counts = [
        (tokens.input_tokens, "in"),
        (tokens.output_tokens, "out"),
        (tokens.cache_read_tokens, "cache read"),
        (tokens.cache_write_tokens, "cache write"),
    ];
    let used = counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{} {what}", grouped(*count)));
    used.reduce(|all, next| format!("{all} · {next}"))
}

fn cost(usage: Totals) -> Option<String> {
    let amount = usage.cost_usd.filter(|amount| *amount > 0.0)?;
    let bound = if usage.cost_incomplete { "at least " } else { "" };
    let source = if usage.cost_estimated { " (estimated)" } else { "" };
    let decimals = if amount < 0.1 { 4 } else { 2 };
    Some(format!("{bound}${amount:.decimals$}{source}"))
}

fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}
