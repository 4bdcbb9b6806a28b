//! The dates that a question names, in English or as ISO 8601.

use std::ops::Range;

use jiff::civil::Date;
use jiff::{Span, ToSpan};

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const NUMBERS: [&str; 12] =
    ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];
/// A date without a year may be in any of this many.
const YEARS_BACK: i16 = 10;

/// A date at the start of some words.
#[derive(Debug, PartialEq, Eq)]
pub struct NamedDate {
    /// How many of the words name it.
    pub words: usize,
    /// The days that it can mean.
    pub days: Vec<Range<Date>>,
    /// How a session of any time may speak of it, as of "4 March". One that says "yesterday" means another day.
    pub name: Option<String>,
}

#[derive(Clone, Copy)]
enum Unit {
    Day,
    Week,
    Month,
    Year,
}

impl NamedDate {
    /// `words` are in lower case, and `previous` is the word before them.
    pub fn starting(words: &[&str], previous: &str, today: Date) -> Option<Self> {
        if let Some((length, days)) = relative_date(words, today) {
            let name = words[..length].iter().find(|word| WEEKDAYS.contains(word) || **word == "weekend");
            return Some(Self { words: length, days: vec![days], name: name.map(|name| name.to_string()) });
        }
        let (length, days) = calendar_date(words, previous, today)?;
        (!days.is_empty()).then(|| Self { words: length, days, name: Some(words[..length].join(" ")) })
    }
}

fn relative_date(words: &[&str], today: Date) -> Option<(usize, Range<Date>)> {
    let back = |unit: Unit, count: i16| today.saturating_sub(unit.times(count));
    let until_today = |start: Date| start..Unit::Day.around(today).end;
    Some(match *words {
        ["today" | "tonight", ..] => (1, Unit::Day.around(today)),
        ["this", "morning" | "afternoon" | "evening", ..] => (2, Unit::Day.around(today)),
        ["yesterday", ..] => (1, Unit::Day.around(back(Unit::Day, 1))),
        ["last", "night", ..] => (2, Unit::Day.around(back(Unit::Day, 1))),
        ["day", "before", "yesterday", ..] => (3, Unit::Day.around(back(Unit::Day, 2))),
        ["last", "weekend", ..] => {
            let monday = Unit::Week.around(today).start;
            (2, monday.saturating_sub(2.days())..monday)
        }
        ["on" | "last", day, ..] if let Some(wanted) = WEEKDAYS.iter().position(|name| *name == day) => {
            let days_since = (i16::from(today.weekday().to_monday_zero_offset()) + 6 - wanted as i16) % 7 + 1;
            (2, Unit::Day.around(back(Unit::Day, days_since)))
        }
        ["this", unit, ..] => (2, Unit::named(unit)?.around(today)),
        ["last" | "previous", unit, ..] if let Some(unit) = Unit::named(unit) => (2, unit.around(back(unit, 1))),
        ["past", unit, ..] if let Some(unit) = Unit::named(unit) => (2, until_today(back(unit, 1))),
        ["last" | "past", amount, unit, ..] => (3, until_today(back(Unit::named(unit)?, count(amount)?))),
        ["couple", "of", unit, "ago", ..] => (4, Unit::named(unit)?.ago(2, today)),
        ["few" | "several", unit, "ago", ..] => {
            let unit = Unit::named(unit)?;
            (3, unit.ago(5, today).start..unit.ago(2, today).end)
        }
        [amount, unit, "ago", ..] => (3, Unit::named(unit)?.ago(count(amount)?, today)),
        _ => return None,
    })
}

fn calendar_date(words: &[&str], previous: &str, today: Date) -> Option<(usize, Vec<Range<Date>>)> {
    let first = *words.first()?;
    if first.contains(['-', '/']) {
        let first = first.replace('/', "-");
        let day = first.parse().map(|day| Unit::Day.around(day));
        let days = day.or_else(|_| format!("{first}-01").parse().map(|day| Unit::Month.around(day)));
        return Some((1, vec![days.ok()?]));
    }
    // Alone, "may", "march" and "2048" are more often something else.
    let is_announced =
        matches!(previous, "in" | "of" | "during" | "around" | "since" | "from" | "last" | "early" | "mid" | "late");
    let (length, month, day) = match *words {
        [day, "of", name, ..] if let (Some(day), Some(month)) = (day_of_month(day), month(name)) => {
            (3, month, Some(day))
        }
        [day, name, ..] if let (Some(day), Some(month)) = (day_of_month(day), month(name)) => (2, month, Some(day)),
        [name, day, ..] if let (Some(day), Some(month)) = (day_of_month(day), month(name)) => (2, month, Some(day)),
        _ if let Some(month) = month(first) => (1, month, None),
        _ if is_announced => return Some((1, vec![Unit::Year.around(Date::new(year(first)?, 1, 1).ok()?)])),
        _ => return None,
    };
    let in_year = |year| {
        let unit = if day.is_some() { Unit::Day } else { Unit::Month };
        Date::new(year, month, day.unwrap_or(1)).ok().map(|date| unit.around(date))
    };
    match words.get(length).copied().and_then(year) {
        Some(year) => Some((length + 1, vec![in_year(year)?])),
        None if day.is_some() || is_announced => {
            Some((length, (0..YEARS_BACK).filter_map(|back| in_year(today.year() - back)).collect()))
        }
        None => None,
    }
}

fn month(word: &str) -> Option<i8> {
    let is_named = |name: &&str| *name == word || (matches!(word.len(), 3 | 4) && name.starts_with(word));
    MONTHS.iter().position(is_named).map(|index| index as i8 + 1)
}

fn day_of_month(word: &str) -> Option<i8> {
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
    digits.parse().ok().filter(|day| (1..=31).contains(day))
}

fn year(word: &str) -> Option<i16> {
    word.parse().ok().filter(|year| (1990..2100).contains(year))
}

fn count(word: &str) -> Option<i16> {
    match word {
        "a" => Some(1),
        "couple" => Some(2),
        "few" => Some(4),
        _ if let Some(index) = NUMBERS.iter().position(|number| *number == word) => Some(index as i16 + 1),
        _ => word.parse().ok().filter(|count| (1..1_000).contains(count)),
    }
}

impl Unit {
    fn named(word: &str) -> Option<Self> {
        match word.strip_suffix('s').unwrap_or(word) {
            "day" => Some(Self::Day),
            "week" => Some(Self::Week),
            "month" => Some(Self::Month),
            "year" => Some(Self::Year),
            _ => None,
        }
    }

    fn times(self, count: i16) -> Span {
        match self {
            Self::Day => count.days(),
            Self::Week => count.weeks(),
            Self::Month => count.months(),
            Self::Year => count.years(),
        }
    }

    /// The day, week, month or year of the calendar that has `date`. A week starts on Monday.
    fn around(self, date: Date) -> Range<Date> {
        let start = match self {
            Self::Day => date,
            Self::Week => date.saturating_sub(date.weekday().to_monday_zero_offset().days()),
            Self::Month => date.first_of_month(),
            Self::Year => date.first_of_year(),
        };
        start..start.saturating_add(self.times(1))
    }

    /// People round, so "two weeks ago" reaches half a week to either side.
    fn ago(self, count: i16, today: Date) -> Range<Date> {
        let half: i16 = match self {
            Self::Day => 0,
            Self::Week => 3,
            Self::Month => 15,
            Self::Year => 182,
        };
        let middle = today.saturating_sub(self.times(count));
        middle.saturating_sub(half.days())..middle.saturating_add((half + 1).days())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_name_a_date_gives_its_days() {
        let thursday = jiff::civil::date(2026, 4, 16);
        let cases = [
            ("on yesterday", "1: 2026-04-15..2026-04-16"),
            ("the day before yesterday", "3: 2026-04-14..2026-04-15"),
            ("it last week then", "2: 2026-04-06..2026-04-13"),
            ("it last weekend", "2: 2026-04-11..2026-04-13"),
            ("it last month", "2: 2026-03-01..2026-04-01"),
            ("it this year", "2: 2026-01-01..2027-01-01"),
            ("it on monday", "2: 2026-04-13..2026-04-14"),
            ("it last thursday", "2: 2026-04-09..2026-04-10"),
            ("the past week", "2: 2026-04-09..2026-04-17"),
            ("the last 3 days", "3: 2026-04-13..2026-04-17"),
            ("it two weeks ago", "3: 2026-03-30..2026-04-06"),
            ("a couple of days ago", "4: 2026-04-14..2026-04-15"),
            ("a few days ago", "3: 2026-04-11..2026-04-15"),
            ("on 2026-03-04", "1: 2026-03-04..2026-03-05"),
            ("on 2026/03/04", "1: 2026-03-04..2026-03-05"),
            ("on 03/04/2026", "none"),
            ("on 2025-12", "1: 2025-12-01..2026-01-01"),
            ("in march", "1: 2026-03-01..2026-04-01 and 9 more"),
            ("of may 2023", "2: 2023-05-01..2023-06-01"),
            ("the 4th of march 2024", "4: 2024-03-04..2024-03-05"),
            ("on feb 29", "2: 2024-02-29..2024-03-01 and 1 more"),
            ("in 2025", "1: 2025-01-01..2026-01-01"),
            ("it may fail", "none"),
            ("port 2025", "none"),
            ("the last commit message", "none"),
            ("on 2026-13-40", "none"),
            ("on february 31", "none"),
            ("it 99999 years ago", "none"),
        ];
        for (text, expected) in cases {
            let words: Vec<_> = text.split(' ').collect();
            let found = NamedDate::starting(&words[1..], words[0], thursday).map_or("none".to_owned(), |date| {
                let more =
                    if date.days.len() > 1 { format!(" and {} more", date.days.len() - 1) } else { String::new() };
                format!("{}: {}..{}{more}", date.words, date.days[0].start, date.days[0].end)
            });
            assert_eq!(found, expected, "{text}");
        }
    }
}
