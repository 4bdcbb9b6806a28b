//! One page of a b-tree, and the rows in its cells.

use rusqlite::types::Value;

use super::bytes::{PAGE_BYTES, PageNumber, u16_at, u32_at};
use super::pages::Pages;

const FILE_HEADER_BYTES: usize = 100;
/// How much of a row SQLite keeps in its page. The rest goes to a chain of overflow pages.
const MOST_LOCAL_WITH_ROWID: usize = PAGE_BYTES - 35;
const MOST_LOCAL_WITHOUT_ROWID: usize = (PAGE_BYTES - 12) * 64 / 255 - 23;
const LEAST_LOCAL: usize = (PAGE_BYTES - 12) * 32 / 255 - 23;

pub struct Node {
    page: Vec<u8>,
    header: usize,
    is_leaf: bool,
    /// False for an index or a table without rowids, whose inner pages hold rows too.
    has_rowids: bool,
}

pub struct RawRow {
    pub rowid: Option<i64>,
    pub values: Vec<Value>,
}

impl Node {
    /// `None` if the page is of another kind, or lost.
    pub fn read(pages: &Pages, number: PageNumber) -> Option<Self> {
        let (page, header) = (pages.get(number), if number == 1 { FILE_HEADER_BYTES } else { 0 });
        let (is_leaf, has_rowids) = match page[header] {
            2 => (false, false),
            5 => (false, true),
            10 => (true, false),
            13 => (true, true),
            _ => return None,
        };
        Some(Self { page, header, is_leaf, has_rowids })
    }

    pub fn children(&self) -> Vec<PageNumber> {
        if self.is_leaf {
            return Vec::new();
        }
        self.cell_offsets().chain([self.header + 8]).filter_map(|offset| u32_at(&self.page, offset)).collect()
    }

    /// Each cell's row, or `None` for one that cannot be read.
    pub fn rows<'a>(&'a self, pages: &'a Pages) -> impl Iterator<Item = Option<RawRow>> + 'a {
        let has_rows = self.is_leaf || !self.has_rowids;
        self.cell_offsets().filter(move |_| has_rows).map(|offset| self.row(pages, offset))
    }

    fn cell_offsets(&self) -> impl Iterator<Item = usize> {
        let count = usize::from(u16_at(&self.page, self.header + 3).unwrap_or(0));
        let first = self.header + if self.is_leaf { 8 } else { 12 };
        (0..count).map_while(move |index| u16_at(&self.page, first + 2 * index)).map(usize::from)
    }

    fn row(&self, pages: &Pages, offset: usize) -> Option<RawRow> {
        let mut cell = self.page.get(offset + if self.is_leaf { 0 } else { 4 }..)?;
        let size = usize::try_from(take_varint(&mut cell)?).ok()?;
        let rowid = if self.has_rowids { Some(take_varint(&mut cell)?.cast_signed()) } else { None };
        let most_local = if self.has_rowids { MOST_LOCAL_WITH_ROWID } else { MOST_LOCAL_WITHOUT_ROWID };
        if size <= most_local {
            return Some(RawRow { rowid, values: decode_values(cell.get(..size)?)? });
        }
        if size / PAGE_BYTES > pages.count as usize {
            return None;
        }
        let filling_last_page = LEAST_LOCAL + (size - LEAST_LOCAL) % (PAGE_BYTES - 4);
        let local = if filling_last_page <= most_local { filling_last_page } else { LEAST_LOCAL };
        let (mut payload, mut next) = (cell.get(..local)?.to_vec(), u32_at(cell, local)?);
        while payload.len() < size {
            if next == 0 {
                return None;
            }
            let overflow = pages.get(next);
            next = u32_at(&overflow, 0)?;
            payload.extend(overflow[4..].iter().take(size - payload.len()));
        }
        Some(RawRow { rowid, values: decode_values(&payload)? })
    }
}

/// A payload is the length of its header, a code for each value's type and size, and then the values.
fn decode_values(payload: &[u8]) -> Option<Vec<Value>> {
    let header_length = usize::try_from(take_varint(&mut &*payload)?).ok()?;
    let (mut header, mut body) = payload.split_at_checked(header_length)?;
    take_varint(&mut header)?;
    let mut values = Vec::new();
    while !header.is_empty() {
        let code = usize::try_from(take_varint(&mut header)?).ok()?;
        values.push(match code {
            0 => Value::Null,
            1..=6 => {
                let (high, rest) = body.split_off(..[1, 2, 3, 4, 6, 8][code - 1])?.split_first()?;
                Value::Integer(
                    rest.iter().fold(high.cast_signed().into(), |sum: i64, &byte| sum << 8 | i64::from(byte)),
                )
            }
            7 => Value::Real(f64::from_be_bytes(body.split_off(..8)?.try_into().ok()?)),
            8 | 9 => Value::Integer(i64::from(code == 9)),
            10 | 11 => return None,
            _ if code % 2 == 0 => Value::Blob(body.split_off(..(code - 12) / 2)?.to_vec()),
            // The row's other values may still be of use, and a checksum tells whether this one mattered.
            _ => Value::Text(String::from_utf8_lossy(body.split_off(..(code - 13) / 2)?).into_owned()),
        });
    }
    body.is_empty().then_some(values)
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for _ in 0..8 {
        let byte = *bytes.split_off_first()?;
        value = value << 7 | u64::from(byte & 0x7F);
        if byte < 0x80 {
            return Some(value);
        }
    }
    Some(value << 8 | u64::from(*bytes.split_off_first()?))
}
