//! Text that fits its columns, and numbers as people read them.

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::agents::{self, Agent};
use crate::model::config::Config;
use crate::model::report::FormatWarning;
use crate::model::report::{ImportStatus, Imported};
use crate::model::session::{Session, Shelf};
use crate::model::time::Time;
use crate::model::usage::Totals;

pub use crate::formats::page::text::one_line;
pub use crate::model::escapes::is_control;

pub const UNTITLED: &str = "(untitled)";

/// `text` in at most `width` columns, with `…` for what is cut.
pub fn clip(text: &str, width: usize) -> String {
    match width {
        _ if text.width() <= width => text.to_owned(),
        0 => String::new(),
        _ => format!("{}…", start_of(text, width - 1)),
    }
}

/// `text` in exactly `width` columns, with any padding after it.
pub fn align_left(text: &str, width: usize) -> String {
    let text = clip(text, width);
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

/// `text` in exactly `width` columns, with any padding before it.
pub fn align_right(text: &str, width: usize) -> String {
    let text = clip(text, width);
    format!("{}{text}", " ".repeat(width.saturating_sub(text.width())))
}

fn start_of(text: &str, width: usize) -> &str {
    let mut used = 0;
    let overflow = text.grapheme_indices(true).find(|(_, grapheme)| {
        used += grapheme.width();
        used > width
    });
    overflow.map_or(text, |(at, _)| &text[..at])
}

pub fn title(session: &Session) -> String {
    one_line(session.display_title.as_deref().unwrap_or(UNTITLED))
}

/// The command that starts the agent of this format, or else the format's name.
/// How long ago `time` was, such as `3d` or `now`.
pub fn agent(format: &str) -> String {
    one_line(agents::named(format).and_then(Agent::program).map_or(format, |program| program.executable()))
}

/// The last name in the path of a project's folder, which may be another platform's.
pub fn project(cwd: &str) -> String {
    one_line(folder(cwd).rsplit(['/', '\\']).find(|name| !name.is_empty()).unwrap_or(cwd))
}

/// The model's name without `claude-`, which would make all of Anthropic's models look alike in a narrow column.
pub fn model(session: &Session) -> String {
    let model = session.config.as_ref().and_then(Config::model).unwrap_or_default();
    one_line(model.strip_prefix("claude-").unwrap_or(&model))
}

/// What an import did with a session, and where the session is if lists do not show it.
pub fn import_status(imported: &Imported) -> String {
    let status = match imported.status {
        ImportStatus::Created => "added",
        ImportStatus::Unchanged => "unchanged",
        ImportStatus::Extended => "updated",
        ImportStatus::Forked => "forked",
    };
    let remarks = [
        (imported.reread, ", read again"),
        (imported.healed, ", healed"),
        (imported.restored, ", restored"),
        (imported.shelf == Some(Shelf::Archived), ", in the archive"),
        (imported.shelf == Some(Shelf::Trashed), ", in the trash"),
    ];
    let mut line = status.to_owned();
    for (applies, remark) in remarks {
        if applies {
            line.push_str(remark);
        }
    }
    line
}

/// A path with `~` for the home folder.
pub fn folder(path: &str) -> String {
    if let Some(home) = std::env::home_dir()
        && let Ok(below) = Path::new(path).strip_prefix(home)
    {
        return Path::new("~").join(below).to_string_lossy().into_owned();
    }
    path.to_owned()
}

pub fn age(time: &Time) -> String {
    const UNITS: [(i64, &str); 5] = [(31_536_000, "y"), (2_592_000, "mo"), (86_400, "d"), (3_600, "h"), (60, "m")];
    let seconds = Timestamp::now().as_second() - time.instant().as_second();
    let unit = UNITS.iter().find(|(length, _)| seconds >= *length);
    unit.map_or_else(|| "now".to_owned(), |(length, name)| format!("{}{name}", seconds / length))
}

pub fn local_time(time: &Time) -> String {
    time.instant().to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

pub fn local_date(time: &Time) -> String {
    time.instant().to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d").to_string()
}

/// `~` marks an estimate, and `+` a sum that lacks some prices.
pub fn cost(usage: &Totals) -> String {
    let (about, more) = (if usage.cost_estimated { "~" } else { "" }, if usage.cost_incomplete { "+" } else { "" });
    usage.cost_usd.map_or_else(|| "?".to_owned(), |cost| format!("{about}${cost:.2}{more}"))
}

/// A count such as `950`, `12.3k` or `4.0M`.
pub fn compact(count: u64) -> String {
    let unit = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")].into_iter().find(|(size, _)| count as f64 >= *size);
    unit.map_or_else(|| count.to_string(), |(size, name)| format!("{:.1}{name}", count as f64 / size))
}

/// A count with its noun, such as `1 session` or `2 sessions`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn format_warning(warning: &FormatWarning) -> String {
    one_line(&format!("{}: {}", folder(&warning.path), warning.message))
}
