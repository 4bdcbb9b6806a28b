//! Spells paths as the system's other programs do. Outside Windows there is only one spelling.

use std::io;
use std::path::{Component, Path, PathBuf};

/// Windows takes a longer path only with the prefix `\\?\`. Some room is left for a suffix such as `-journal`.
const LONGEST_PLAIN_PATH: usize = 200;

/// `path` with its links resolved, for a user or another program to read.
///
/// To compare two paths, use [`Path::canonicalize`], which gives a long path and a short one the same prefix.
pub fn real(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().map(|canonical| usual_spelling(&canonical))
}

/// On Windows, `path` in full, with backslashes, and without `\\?\` unless it needs that.
pub fn usual_spelling(path: &Path) -> PathBuf {
    if !cfg!(windows) {
        return path.to_owned();
    }
    let plain = path.to_str().and_then(without_verbatim_prefix).map(PathBuf::from);
    let path = plain.as_deref().filter(|plain| is_taken_literally(plain)).unwrap_or(path);
    match std::path::absolute(path) {
        Ok(absolute) => absolute.components().collect(),
        Err(_) => path.to_owned(),
    }
}

/// Whether the system reads the absolute `path` as the file that it spells.
///
/// Windows reads `NUL` as a device and `a:b` as a hidden part of the file `a`, and drops a name's last dots and spaces.
pub fn is_taken_literally(path: &Path) -> bool {
    if !cfg!(windows) {
        return true;
    }
    let has_colon = |part| matches!(part, Component::Normal(name) if name.as_encoded_bytes().contains(&b':'));
    std::path::absolute(path).is_ok_and(|read| read == path) && !path.components().any(has_colon)
}

/// Adds `suffix` to the file's name, as in `sessions.db-wal`.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn without_verbatim_prefix(path: &str) -> Option<String> {
    let rest = path.strip_prefix(r"\\?\").filter(|rest| rest.len() <= LONGEST_PLAIN_PATH)?;
    match rest.strip_prefix(r"UNC\") {
        Some(share) => Some(format!(r"\\{share}")),
        None => (rest.get(1..3) == Some(r":\")).then(|| rest.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_windows_has_other_spellings_and_keeps_a_prefix_that_is_needed() {
        let long = format!(r"\\?\C:\{}", "a".repeat(250));
        let cases = [
            (r"\\?\C:\Work\shop", r"C:\Work\shop"),
            (r"\\?\UNC\server\share\shop", r"\\server\share\shop"),
            (r"C:\Users\dev\.codex/hooks.json", r"C:\Users\dev\.codex\hooks.json"),
            ("C:/Work/shop/", r"C:\Work\shop"),
            (r"\\?\C:\Work\dot.", r"\\?\C:\Work\dot."),
            (r"\\?\Volume{1}\shop", r"\\?\Volume{1}\shop"),
            (&long, &long),
        ];
        for (path, on_windows) in cases {
            let expected = if cfg!(windows) { on_windows } else { path };
            assert_eq!(usual_spelling(Path::new(path)).to_str(), Some(expected));
        }
    }

    #[test]
    fn only_windows_reads_some_names_as_something_else() {
        assert!(is_taken_literally(Path::new(r"C:\Work/.claude/a.b c.jsonl")));
        for path in [r"C:\Work\NUL", r"C:\Work\ab:c", r"C:\Work\a.", r"C:\Work\a "] {
            assert_eq!(is_taken_literally(Path::new(path)), !cfg!(windows), "{path}");
        }
    }
}
