//! One folder is one project, however its path is spelled, and whichever path it has on another machine.

mod local;
mod repository;
mod sighting;

pub use local::{Disk, FolderMap, Machine, Projects};
pub use repository::Repository;
pub use sighting::{SessionFolder, Sighting};

/// The key under which spellings of a folder compare equal.
///
/// It works on text alone, because the folder may be another machine's. Windows paths, also as WSL
/// mounts them, ignore case and the kind of slash.
pub fn key(folder: &str) -> String {
    let folder = match folder.strip_prefix(r"\\?\") {
        Some(verbatim) => verbatim.strip_prefix(r"UNC\").map_or(verbatim.to_owned(), |share| format!(r"\\{share}")),
        None => folder.to_owned(),
    };
    let (root, path) = match folder.as_bytes() {
        [b'\\', b'\\', ..] => ("//", folder.replace('\\', "/").to_lowercase()),
        [drive, b':'] | [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic() => {
            ("", folder.replace('\\', "/").to_lowercase())
        }
        [b'/', b'm', b'n', b't', b'/', drive, rest @ ..]
            if drive.is_ascii_alphabetic() && matches!(rest, [] | [b'/', ..]) =>
        {
            ("/", folder.to_lowercase())
        }
        [b'/', ..] => ("/", folder),
        _ => ("", folder),
    };
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    format!("{root}{}", parts.join("/"))
}

/// Whether `folder` is absolute on POSIX or on Windows.
pub fn is_absolute(folder: &str) -> bool {
    match folder.as_bytes() {
        [b'/', ..] | [b'\\', b'\\', _, ..] => true,
        [drive, b':', b'/' | b'\\', ..] => drive.is_ascii_alphabetic(),
        _ => false,
    }
}

/// `folder` without separators at its end, other than that of a root.
pub fn trimmed(folder: &str) -> &str {
    let is_posix = folder.starts_with('/');
    let bare = folder.trim_end_matches(|c| c == '/' || c == '\\' && !is_posix);
    let is_root = bare.is_empty() || !is_posix && bare.ends_with(':');
    if is_root { folder.get(..=bare.len()).unwrap_or(folder) } else { bare }
}

/// Whether `folder` is the folder `project`, or lies below it.
pub fn contains(project: &str, folder: &str) -> bool {
    format!("{}/", key(folder)).starts_with(&format!("{}/", key(project).trim_end_matches('/')))
}

/// Where `folder` is after the folder `from` has moved to `to`, if it is `from` or lies below it.
pub fn moved(folder: &str, from: &str, to: &str) -> Option<String> {
    let (folder_key, from) = (key(folder), key(from));
    let below =
        folder_key.strip_prefix(from.trim_end_matches('/')).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
    // The key has lost the names' case, so they are taken from the folder itself.
    let separators: &[char] = if folder.starts_with('/') { &['/'] } else { &['/', '\\'] };
    let names: Vec<_> = folder.split(separators).filter(|name| !matches!(*name, "" | ".")).collect();
    let depth = below.split('/').filter(|name| !name.is_empty()).count();
    let separator = if to.starts_with('/') || !to.contains('\\') { '/' } else { '\\' };
    let below = names[names.len().saturating_sub(depth)..].iter();
    Some(below.fold(to.to_owned(), |path, name| format!("{}{separator}{name}", path.trim_end_matches(separator))))
}

#[cfg(test)]
mod tests {
    use super::key;

    #[test]
    fn spellings_of_one_folder_share_a_key() {
        let same = [
            ("/w/shop", "/w//shop/./"),
            (r"C:\Work\Shop", r"\\?\c:\work\shop\"),
            (r"C:\Work", "c:/work"),
            (r"\\server\share\p", r"\\?\UNC\Server\share\p"),
            ("/mnt/c/P", "/mnt/c/p"),
        ];
        for (a, b) in same {
            assert_eq!(key(a), key(b));
        }
    }

    #[test]
    fn different_folders_do_not() {
        for (a, b) in [("/w/a-b", "/w/a/b"), ("/w/Shop", "/w/shop"), ("/mnt/data/P", "/mnt/data/p"), ("/a", "a")] {
            assert_ne!(key(a), key(b));
        }
    }
}
