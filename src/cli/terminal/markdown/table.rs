//! A Markdown table that fits a width.

use pulldown_cmark::Alignment;

use crate::cli::terminal::line::Line;
use crate::cli::terminal::{DIM, PLAIN};

const BETWEEN_CELLS: &str = " │ ";
const BETWEEN_RULES: &str = "─┼─";
/// Where a column would have to be narrower, each row becomes a list instead.
const NARROWEST_COLUMN: usize = 8;

pub struct Table {
    alignments: Vec<Alignment>,
    /// Row by row, the headings first. The parser gives each row as many cells as there are columns.
    cells: Vec<Line>,
}

impl Table {
    pub fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, cells: Vec::new() }
    }

    pub fn add_cell(&mut self, cell: Line) {
        self.cells.push(cell);
    }

    pub fn lines(&self, room: usize) -> Vec<Line> {
        let mut rows = self.cells.chunks(self.alignments.len().max(1));
        let headings = rows.next().unwrap_or_default();
        let Some(widths) = self.widths(room) else { return as_lists(headings, rows, room) };

        let rule: Vec<_> = widths.iter().map(|&width| "─".repeat(width)).collect();
        let rule = Line::new(DIM, &rule.join(BETWEEN_RULES));
        let rows: Vec<_> = rows.map(|row| self.row(row, &widths)).collect();
        // Rows of several lines would run into each other.
        let body = if rows.iter().any(|row| row.len() > 1) { rows.join(&rule) } else { rows.concat() };
        [self.row(headings, &widths), vec![rule], body].concat()
    }

    /// The widest columns give way first. `None` if that is not enough.
    fn widths(&self, room: usize) -> Option<Vec<usize>> {
        let count = self.alignments.len();
        let widest = |column| self.cells.iter().skip(column).step_by(count).map(Line::width).max().unwrap_or(0);
        let wanted: Vec<_> = (0..count).map(widest).collect();
        let for_cells = room.checked_sub(count.saturating_sub(1) * BETWEEN_CELLS.chars().count())?;
        let capped = |cap: usize| wanted.iter().map(|&width| width.min(cap)).collect::<Vec<_>>();
        (NARROWEST_COLUMN..=for_cells).rev().map(capped).find(|widths| widths.iter().sum::<usize>() <= for_cells)
    }

    fn row(&self, cells: &[Line], widths: &[usize]) -> Vec<Line> {
        let wrapped: Vec<_> = cells.iter().zip(widths).map(|(cell, &width)| cell.clone().wrap(width)).collect();
        let mut lines = vec![Line::default(); wrapped.iter().map(Vec::len).max().unwrap_or(0)];
        for (column, parts) in wrapped.into_iter().enumerate() {
            let mut parts = parts.into_iter();
            for line in &mut lines {
                let cell = padded(parts.next().unwrap_or_default(), widths[column], self.alignments[column]);
                *line = std::mem::take(line).and(DIM, if column == 0 { "" } else { BETWEEN_CELLS }).followed_by(cell);
            }
        }
        lines
    }
}

fn padded(cell: Line, width: usize, alignment: Alignment) -> Line {
    let spare = width.saturating_sub(cell.width());
    let before = match alignment {
        Alignment::None | Alignment::Left => 0,
        Alignment::Center => spare / 2,
        Alignment::Right => spare,
    };
    Line::new(PLAIN, &" ".repeat(before)).followed_by(cell).and(PLAIN, &" ".repeat(spare - before))
}

/// Each cell on a line of its own, after its heading.
fn as_lists<'a>(headings: &[Line], rows: impl Iterator<Item = &'a [Line]>, room: usize) -> Vec<Line> {
    let named = |(heading, cell): (&Line, &Line)| heading.clone().and(DIM, ": ").followed_by(cell.clone()).wrap(room);
    let lists: Vec<Vec<_>> = rows.map(|row| headings.iter().zip(row).flat_map(named).collect()).collect();
    if lists.is_empty() {
        return headings.iter().flat_map(|heading| heading.clone().wrap(room)).collect();
    }
    lists.join(&Line::default())
}
