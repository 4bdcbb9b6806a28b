//! Reads scalars out of the simple YAML that agents write: maps in block style.

/// The value of the top-level `key`, or `None` if it is missing, null or empty. A value of several lines is joined.
pub fn value(text: &str, key: &str) -> Option<String> {
    let mut lines = text.lines();
    let first = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?.trim();
    let is_block = first.starts_with(['|', '>']);
    let mut pieces = if is_block { Vec::new() } else { vec![first] };
    pieces.extend(lines.take_while(|line| line.is_empty() || line.starts_with(' ')).map(str::trim));
    pieces.retain(|piece| !piece.is_empty());
    if matches!(first, "null" | "~") {
        return None;
    }
    let written = pieces.join(" ");
    let value = if is_block { written } else { unquote(written) };
    (!value.is_empty()).then_some(value)
}

fn unquote(written: String) -> String {
    let inside = |quote| written.strip_prefix(quote)?.strip_suffix(quote);
    if let Some(text) = inside('\'') {
        text.replace("''", "'")
    } else if let Some(text) = inside('"') {
        serde_json::from_str(&written).unwrap_or_else(|_| text.to_owned())
    } else {
        written
    }
}

/// The lines of the map under `key`, without their indentation, so that the other functions can read them.
pub fn section(text: &str, key: &str) -> String {
    let is_heading = |line: &str| line.strip_prefix(key).is_some_and(|rest| rest.starts_with(':'));
    let below = text.lines().skip_while(|line| !is_heading(line)).skip(1).filter(|line| !line.trim().is_empty());
    let lines: Vec<_> = below.take_while(|line| line.starts_with(' ')).collect();
    let indent = lines.first().map_or(0, |first| first.len() - first.trim_start_matches(' ').len());
    Vec::from_iter(lines.iter().filter_map(|line| line.get(indent..))).join("\n")
}

/// The top-level keys.
pub fn keys(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.starts_with([' ', '#'])).filter_map(|line| Some(line.split_once(':')?.0))
}

#[cfg(test)]
mod tests {
    use super::value;

    #[test]
    fn a_value_is_read_in_each_spelling() {
        let cases = [
            ("name: Café checkout\r\nid: 1", Some("Café checkout")),
            ("name: 'Tea: it''s \"hot\"'", Some("Tea: it's \"hot\"")),
            (r#"name: "a \"b\" \u00e9""#, Some("a \"b\" é")),
            ("name: |-\n  'One'\n\n  name: 'two'\nid: 1", Some("'One' name: 'two'")),
            ("name: a long\n  name\nid: 1", Some("a long name")),
            ("name_of: x\nname: null", None),
            ("name:\nid: 1", None),
        ];
        for (text, name) in cases {
            assert_eq!(value(text, "name").as_deref(), name, "{text}");
        }
    }
}
