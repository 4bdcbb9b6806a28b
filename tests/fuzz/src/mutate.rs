//! Changes that leave JSON and SQL valid. Nearly every change of single bytes ends at the parser.

use std::ops::Range;

use fastrand::Rng;
use serde_json::value::RawValue;

const ODD_VALUES: [&str; 14] = [
    "null",
    "true",
    "0",
    "-1",
    "0.5",
    "1e999",
    "9223372036854775807",
    "18446744073709551615",
    "[]",
    "{}",
    r#""""#,
    r#""\u0000\ud800é""#,
    r#""9999-12-31T23:59:59.999-23:59""#,
    r#""../x""#,
];

const ODD_CELLS: [&str; 10] =
    ["NULL", "0", "-1", "0.5", "1e999", "9223372036854775807", "''", "'{}'", "'../x'", "x'00ff'"];

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    match mutated(&data[..size], &mut Rng::with_seed(seed.into())).filter(|new| new.len() <= max_size) {
        Some(new) => {
            data[..new.len()].copy_from_slice(&new);
            new.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
});

/// None leaves the change to libFuzzer.
fn mutated(text: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let (old, new): (Range<usize>, &[u8]) = match rng.u8(..12) {
        0 => (line(text, rng)?, b""),
        1 => (line(text, rng).map(|line| line.start..line.start)?, &text[line(text, rng)?]),
        2 => (value(text, b"\":", rng)?, rng.choice(ODD_VALUES)?.as_bytes()),
        3 => (value(text, b"\":", rng)?, &text[value(text, b"\":", rng)?]),
        // Another value of a like key makes repeated ids, cycles and references to later records.
        4 | 5 => {
            let old = value(text, b"\":", rng)?;
            let key_ending = &text[old.start.saturating_sub(rng.usize(3..8))..old.start];
            (old, &text[value(text, key_ending, rng)?])
        }
        6 => (cell(text, rng)?, rng.choice(ODD_CELLS)?.as_bytes()),
        7 => (cell(text, rng)?, &text[cell(text, rng)?]),
        _ => return None,
    };
    Some([&text[..old.start], new, &text[old.end..]].concat())
}

fn line(text: &[u8], rng: &mut Rng) -> Option<Range<usize>> {
    let start = after(text, b"\n", rng)?;
    Some(start..start + text[start..].iter().position(|&byte| byte == b'\n')? + 1)
}

/// A JSON value that follows `mark`.
fn value(text: &[u8], mark: &[u8], rng: &mut Rng) -> Option<Range<usize>> {
    let start = after(text, mark, rng)?;
    let mut values = serde_json::Deserializer::from_slice(&text[start..]).into_iter::<&RawValue>();
    values.next()?.ok().map(|_| start..start + values.byte_offset())
}

/// One of the values that an SQL statement inserts.
fn cell(text: &[u8], rng: &mut Rng) -> Option<Range<usize>> {
    let mut start = after(text, b"VALUES(", rng)?;
    let (mut cells, mut is_quoted) = (Vec::new(), false);
    for (at, byte) in text.iter().enumerate().skip(start) {
        match byte {
            b'\'' => is_quoted = !is_quoted,
            b',' | b')' if !is_quoted => cells.push(std::mem::replace(&mut start, at + 1)..at),
            b'\n' => break,
            _ => {}
        }
    }
    rng.choice(cells)
}

/// The end of the first `mark` from some place on.
fn after(text: &[u8], mark: &[u8], rng: &mut Rng) -> Option<usize> {
    let from = rng.usize(..=text.len());
    memchr::memmem::find(&text[from..], mark).map(|at| from + at + mark.len())
}
