//! Aligned tables that fit the terminal.

use std::io;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::{DIM, Out, PLAIN, text};
use crate::model::session::Session;

const GAP: &str = "  ";
/// If the table still does not fit with each column at its `narrowest`, columns are cut further, down to this.
const MIN_LEGIBLE_WIDTH: usize = 8;

#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub heading: &'a str,
    pub style: Style,
    pub is_number: bool,
    /// How narrow it may be made. By default it is never cut.
    pub narrowest: Option<usize>,
    /// Where not all columns fit, the one with the lowest number is left out first. With `None` it always stays.
    pub drop_order: Option<u8>,
}

impl<'a> Column<'a> {
    pub const fn new(heading: &'a str, style: Style) -> Self {
        Self { heading, style, is_number: false, narrowest: None, drop_order: None }
    }

    pub const fn number(heading: &'a str) -> Self {
        Self { is_number: true, ..Self::new(heading, PLAIN) }
    }

    pub const fn shrinkable_to(self, narrowest: usize) -> Self {
        Self { narrowest: Some(narrowest), ..self }
    }

    const fn drop_order(self, order: u8) -> Self {
        Self { drop_order: Some(order), ..self }
    }
}

/// What a list and the screen say of a session.
pub const SESSION_COLUMNS: [Column<'static>; 9] = [
    Column::new("TITLE", PLAIN).shrinkable_to(26),
    Column::new("", super::NOTICE),
    Column::new("PROJECT", PLAIN).shrinkable_to(10),
    Column::new("AGENT", super::GOOD).shrinkable_to(8).drop_order(5),
    Column::new("MODEL", DIM).shrinkable_to(10).drop_order(2),
    Column::new("PERSONA", DIM).shrinkable_to(7).drop_order(3),
    Column::number("PROMPTS").drop_order(1),
    Column::number("COST").drop_order(4),
    Column::number("AGE").drop_order(6),
];

pub fn session_cells(session: &Session) -> Vec<String> {
    vec![
        text::title(session),
        if session.forked_from.is_some() { "fork" } else { "" }.to_owned(),
        session.cwd.as_deref().map(text::project).unwrap_or_default(),
        session.origin.as_ref().map(|origin| text::agent(&origin.format)).unwrap_or_default(),
        text::model(session),
        text::one_line(session.persona.as_deref().unwrap_or_default()),
        session.prompt_count.to_string(),
        text::cost(&session.usage),
        text::age(&session.updated_at),
    ]
}

/// Widens `widths` for one more row. A column that has nothing in it stays without a width.
pub fn widen(columns: &[Column<'_>], widths: &mut [usize], cells: &[String]) {
    for ((column, width), cell) in columns.iter().zip(widths).zip(cells).filter(|(_, cell)| !cell.is_empty()) {
        *width = cell.width().max(column.heading.len()).max(*width);
    }
}

pub fn total_width(widths: &[usize]) -> usize {
    widths.iter().filter(|&&width| width > 0).map(|width| width + GAP.len()).sum::<usize>().saturating_sub(GAP.len())
}

/// Makes the table fit into `room`. It first drops the columns that may go, and then narrows the others.
pub fn shrink(columns: &[Column<'_>], widths: &mut [usize], room: usize) {
    for width in widths.iter_mut() {
        *width = room.min(*width);
    }
    while total_width(&at_narrowest(columns, widths)) > room {
        let droppable = (0..columns.len()).filter_map(|index| Some((columns[index].drop_order?, index)));
        let Some((_, next)) = droppable.filter(|&(_, index)| widths[index] > 0).min() else { break };
        widths[next] = 0;
    }
    while total_width(widths) > room {
        // Narrow the column that is widest relative to its `narrowest`. If none can be narrowed, drop the last one.
        let slack = |index: usize| {
            Some((columns[index].narrowest.filter(|&least| widths[index] > least.min(MIN_LEGIBLE_WIDTH))?, index))
        };
        let loosest = (0..columns.len()).filter_map(slack).max_by_key(|&(least, index)| widths[index] * 100 / least);
        match (loosest, widths.iter().rposition(|&width| width > 0)) {
            (Some((_, index)), _) => widths[index] -= 1,
            (None, Some(last)) => widths[last] = 0,
            (None, None) => break,
        }
    }
}

fn at_narrowest(columns: &[Column<'_>], widths: &[usize]) -> Vec<usize> {
    columns.iter().zip(widths).map(|(column, &width)| width.min(column.narrowest.unwrap_or(width))).collect()
}

/// The cells of the columns that have a width, padded to it.
pub fn aligned<'a>(
    columns: &'a [Column],
    widths: &'a [usize],
    cells: &'a [impl AsRef<str>],
) -> impl Iterator<Item = (Style, String)> {
    let shown = columns.iter().zip(widths).zip(cells).filter(|((_, width), _)| **width > 0);
    shown.enumerate().map(|(index, ((column, &width), cell))| {
        let gap = if index == 0 { "" } else { GAP };
        let align = if column.is_number { text::align_right } else { text::align_left };
        (column.style, gap.to_owned() + &align(cell.as_ref(), width))
    })
}

pub fn print(out: &mut Out, columns: &[Column<'_>], mut rows: Vec<Vec<String>>) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    for cell in rows.iter_mut().flatten() {
        *cell = text::one_line(cell);
    }
    let mut widths = vec![0; columns.len()];
    for row in &rows {
        widen(columns, &mut widths, row);
    }
    shrink(columns, &mut widths, out.width.unwrap_or(usize::MAX));
    let headings: Vec<_> = columns.iter().map(|column| column.heading.to_owned()).collect();
    for (index, row) in std::iter::once(&headings).chain(&rows).enumerate() {
        let mut cells: Vec<_> = aligned(columns, &widths, row).collect();
        while cells.pop_if(|(_, cell)| cell.trim().is_empty()).is_some() {}
        if let Some((_, last)) = cells.last_mut() {
            last.truncate(last.trim_end().len());
        }
        out.spans(cells.into_iter().map(|(style, cell)| (if index == 0 { DIM } else { style }, cell)))?;
    }
    Ok(())
}
