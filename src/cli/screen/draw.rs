//! Draws the screen.

use std::sync::LazyLock;

use anstyle::{AnsiColor, Effects, Style};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::{Color, Modifier};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::state::{Dialog, Purpose, Screen};
use crate::cli::terminal::snippet::highlighted;
use crate::cli::terminal::table::{self, SESSION_COLUMNS};
use crate::cli::terminal::{self, ACCENT, BOLD, Colour, DIM, NOTICE, PLAIN, text};

/// We honour NO_COLOR ourselves. crossterm would too, but it then resets bold and the like along with each colour.
static COLOUR: LazyLock<Colour> = LazyLock::new(|| {
    if std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) { Colour::On } else { Colour::Off }
});

const CHOSEN: Style = Style::new().invert();
const KEYS: [&[(&str, &str)]; 2] = [
    &[("ctrl+r", "resume"), ("ctrl+o", "resume in…"), ("ctrl+f", "fork"), ("ctrl+t", "rename"), ("ctrl+e", "export")],
    &[("ctrl+d", "delete"), ("tab", "this project or all"), ("pgup/pgdn", "scroll"), ("esc", "quit")],
];
const PICKING_KEYS: &[(&str, &str)] =
    &[("enter", "choose"), ("ctrl+f", "fork"), ("ctrl+t", "rename"), ("ctrl+e", "export")];
const EMPTY_STORE: [(Style, &str); 7] = [
    (BOLD, "There are no sessions yet."),
    (PLAIN, ""),
    (PLAIN, "Take in those of your coding agents with"),
    (PLAIN, ""),
    (ACCENT, "    threadkeep setup"),
    (PLAIN, ""),
    (PLAIN, "Run it in another terminal, and they appear here."),
];

pub fn draw(frame: &mut Frame<'_>, screen: &mut Screen) {
    let whole = frame.area();
    let footer_lines = footer(screen, whole.width.into());
    let heights = [
        Constraint::Length(1),
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(footer_lines.len() as u16),
    ];
    let [top, search, body, bottom] = Layout::vertical(heights).areas(whole);
    header(frame, top, screen);

    let hint = if screen.query.text.is_empty() { "type to search titles and conversations" } else { "" };
    let mut search_line = typed("> ", &screen.query.text, whole.width.into());
    let cursor = match &screen.dialog {
        None => Some((search_line.width() as u16, search.y)),
        Some(Dialog::Rename(..) | Dialog::Export(..)) => {
            footer_lines.get(1).map(|line| (line.width() as u16, bottom.y + 1))
        }
        Some(_) => None,
    };
    search_line.push_span(span((DIM, hint)));
    frame.render_widget(search_line, search);
    if let Some(cursor) = cursor {
        frame.set_cursor_position(cursor);
    }

    if screen.found.rows.is_empty() {
        frame.render_widget(Paragraph::new(nothing_found(screen)), body.inner(Margin::new(2, 1)));
    } else {
        // The list takes a share of the whole terminal, so that a status message does not resize it.
        let share = (whole.height / 5 * 2 + 1).max(3);
        let needed = u16::try_from(screen.found.rows.len() + 1).unwrap_or(u16::MAX);
        let [rows, rest] = Layout::vertical([Constraint::Length(share.min(needed)), Constraint::Fill(1)]).areas(body);
        list(frame, rows, screen);
        preview(frame, rest, screen);
    }
    frame.render_widget(Paragraph::new(footer_lines), bottom);
}

fn header(frame: &mut Frame<'_>, area: Rect, screen: &Screen) {
    let (found, is_here) = (&screen.found, screen.query.cwd.is_some());
    let tab = |name, is_open| (if is_open { CHOSEN } else { DIM }, name);
    frame.render_widget(line([(BOLD, "Sessions  "), tab(" This project ", is_here), tab(" All ", !is_here)]), area);
    let count = if screen.is_searching() || found.is_partial {
        "searching…".to_owned()
    } else if screen.query.text.is_empty() {
        text::counted(found.total, "session")
    } else {
        format!("{}{} of {}", found.rows.len(), if found.has_more { "+" } else { "" }, found.total)
    };
    frame.render_widget(line([(DIM, count)]).right_aligned(), area);
}

fn nothing_found(screen: &Screen) -> Vec<Line<'static>> {
    let reason = match (screen.query.cwd.is_some(), screen.found.total) {
        _ if screen.is_searching() => "",
        (false, 0) => return EMPTY_STORE.map(|part| line([part])).into(),
        (false, _) => "Nothing matches.",
        (true, 0) => "This project has no sessions. Tab shows all.",
        (true, _) => "Nothing matches in this project. Tab searches all.",
    };
    vec![line([(DIM, reason)])]
}

fn list(frame: &mut Frame<'_>, area: Rect, screen: &mut Screen) {
    let (viewport, selected, rows) = (&mut screen.viewport, screen.selected, &screen.found.rows);
    viewport.rows = usize::from(area.height).saturating_sub(1).max(1);
    viewport.first_row = viewport.first_row.min(rows.len().saturating_sub(viewport.rows));
    viewport.first_row = viewport.first_row.clamp((selected + 1).saturating_sub(viewport.rows), selected);

    // All the rows decide the widths, so that scrolling does not shift the columns.
    let room = usize::from(area.width).saturating_sub(2);
    let mut widths = screen.found.widths;
    table::shrink(&SESSION_COLUMNS, &mut widths, room);
    widths[0] += room.saturating_sub(table::total_width(&widths));

    let headings = SESSION_COLUMNS.map(|column| column.heading);
    let headings = table::aligned(&SESSION_COLUMNS, &widths, &headings).map(|(_, heading)| (DIM, heading));
    let mut lines = vec![line([(PLAIN, "  ".to_owned())].into_iter().chain(headings))];
    for (index, row) in rows.iter().enumerate().skip(viewport.first_row).take(viewport.rows) {
        let marker = (PLAIN, if index == selected { "▸ " } else { "  " }.to_owned());
        let cells = table::session_cells(&row.session);
        let cells = [marker].into_iter().chain(table::aligned(&SESSION_COLUMNS, &widths, &cells));
        lines.push(line(cells.map(|(style, cell)| (if index == selected { CHOSEN } else { style }, cell))));
    }
    frame.render_widget(Paragraph::new(lines), area);
}

fn preview(frame: &mut Frame<'_>, area: Rect, screen: &mut Screen) {
    let (Some(row), Some(preview)) = (screen.found.rows.get(screen.selected), &mut screen.preview) else { return };
    let (session, width) = (&row.session, usize::from(area.width));
    let in_window = session.entry_count.saturating_sub(preview.window_start);
    let window = format!(" window: last {in_window} of {} entries ", session.entry_count);
    let folder = text::one_line(&text::folder(session.cwd.as_deref().unwrap_or("no folder")));
    let folder = text::clip(&folder, width.saturating_sub(window.len() + 4));
    let block = rule()
        .title(line([(DIM, "─ "), (BOLD, folder.as_str()), (PLAIN, " ")]))
        .title(line([(DIM, window)]).right_aligned());

    let mut lines = Vec::from_iter(row.hit.iter().map(|hit| {
        let label = if hit.session_id == session.session_id { "match: " } else { "match in a subagent: " };
        line([(DIM, label)].into_iter().chain(highlighted(&hit.snippet, width.saturating_sub(label.len())).spans()))
    }));
    screen.viewport.preview_lines = usize::from(block.inner(area).height).saturating_sub(lines.len());
    lines.extend(preview.visible(width, screen.viewport.preview_lines, *COLOUR).iter().map(|each| line(each.spans())));
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

/// A rule, and below it a question, a status message or the keys.
fn footer(screen: &Screen, width: usize) -> Vec<Line<'static>> {
    let wrapped = |style, message: &str| {
        terminal::line::Line::new(style, message).wrap(width).iter().take(5).map(|part| line(part.spans())).collect()
    };
    let hint = |hint| line([(DIM, hint)]);
    let mut lines: Vec<_> = match (&screen.dialog, &screen.status) {
        (Some(Dialog::Rename(_, title)), _) => {
            vec![typed("Title: ", title, width), hint("enter saves, ctrl+u clears, esc cancels")]
        }
        (Some(Dialog::Export(_, path)), _) => {
            vec![
                typed("Export to: ", path, width),
                hint(".md or .html for a page, any other name for a bundle; esc cancels"),
            ]
        }
        (Some(Dialog::Agent(_, chosen)), _) => {
            let agents = screen.targets.iter().enumerate();
            let agents = agents.map(|(index, agent)| {
                (if index == *chosen { CHOSEN } else { PLAIN }, format!(" {} ", text::one_line(agent.name())))
            });
            vec![
                line([(ACCENT, "Resume in: ".to_owned())].into_iter().chain(agents)),
                hint("arrows choose, enter starts, esc cancels"),
            ]
        }
        (Some(Dialog::Consent(_, consent)), _) => {
            wrapped(NOTICE, &format!("{} [y/N]", text::one_line(&consent.question)))
        }
        (None, Some(status)) => wrapped(status.style, &status.text),
        (None, None) => {
            let pair = |(key, meaning): &(&str, &str)| [(ACCENT, (*key).to_owned()), (DIM, format!(" {meaning}  "))];
            let first = if screen.purpose == Purpose::Pick { PICKING_KEYS } else { KEYS[0] };
            [first, KEYS[1]].map(|keys| line(keys.iter().flat_map(pair))).into()
        }
    };
    lines.resize(lines.len().max(KEYS.len()), Line::default());
    lines.insert(0, line([(DIM, "─".repeat(width))]));
    lines
}

/// A line that is being typed. Of a long one, the end is shown.
fn typed(label: &'static str, input: &str, width: usize) -> Line<'static> {
    let mut used = label.len() + 1;
    let shown = input.grapheme_indices(true).rev().take_while(|(_, grapheme)| {
        used += grapheme.width();
        used <= width
    });
    line([(ACCENT, label), (PLAIN, shown.last().map_or("", |(start, _)| &input[start..]))])
}

fn rule() -> Block<'static> {
    Block::new().borders(Borders::TOP).border_style(Modifier::DIM)
}

fn line(spans: impl IntoIterator<Item = (Style, impl Into<String>)>) -> Line<'static> {
    spans.into_iter().map(span).collect()
}

/// Converts a span from anstyle, which the commands use, to ratatui.
fn span((style, text): (Style, impl Into<String>)) -> Span<'static> {
    let colours = [
        (AnsiColor::Cyan, Color::Cyan),
        (AnsiColor::Green, Color::Green),
        (AnsiColor::Yellow, Color::Yellow),
        (AnsiColor::Red, Color::Red),
    ];
    let effects = [
        (Effects::BOLD, Modifier::BOLD),
        (Effects::DIMMED, Modifier::DIM),
        (Effects::INVERT, Modifier::REVERSED),
        (Effects::ITALIC, Modifier::ITALIC),
        (Effects::UNDERLINE, Modifier::UNDERLINED),
        (Effects::STRIKETHROUGH, Modifier::CROSSED_OUT),
    ];
    let mut converted = ratatui::style::Style::reset();
    for (from, to) in colours {
        if *COLOUR == Colour::On && style.get_fg_color() == Some(from.into()) {
            converted = converted.fg(to);
        }
    }
    for (from, to) in effects {
        if style.get_effects().contains(from) {
            converted = converted.add_modifier(to);
        }
    }
    Span::styled(text.into(), converted)
}
