//! Whether a path in a tool call is the file that a user means. It works on text alone, as [`super::project`] does.

use super::project;

/// `path` as seen from `folder`. An empty folder leaves it as it is.
pub fn join(folder: &str, path: &str) -> String {
    let stands_alone = folder.is_empty() || project::is_absolute(path) || path.starts_with("~/");
    if stands_alone { path.to_owned() } else { format!("{}/{path}", folder.trim_end_matches('/')) }
}

/// The last name in `path`.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).find(|name| !name.is_empty()).unwrap_or_default()
}

/// Whether `path` starts with `./` or `../`, and so is no trailing part but counts from a folder.
pub fn starts_with_dots(path: &str) -> bool {
    matches!(path.split(['/', '\\']).next(), Some("." | ".."))
}

/// `path`, and if it is in the folder `home`, its other spelling: with `~/` or without.
pub fn spellings(path: String, home: Option<&str>) -> Vec<String> {
    let other = home.and_then(|home| match path.strip_prefix("~/") {
        Some(below) => Some(join(home, below)),
        None => project::moved(&path, home, "~"),
    });
    [path].into_iter().chain(other).collect()
}

/// A file that a user asks for, by its absolute path or by the last names of that.
#[derive(Debug)]
pub struct SoughtFile {
    keys: Vec<String>,
}

impl SoughtFile {
    /// One file that has several paths, which all end in the same name.
    pub fn any_of(paths: impl IntoIterator<Item = String>) -> Self {
        let key_of =
            |path: String| if project::is_absolute(&path) { key(&path) } else { key(&path.replace('\\', "/")) };
        Self { keys: paths.into_iter().map(key_of).collect() }
    }

    pub fn name(&self) -> &str {
        self.keys.first().map_or("", |key| file_name(key))
    }

    /// Whether a session means this file by `path`. It has been in each of `folders`, and is now in the last.
    pub fn is_meant_by(&self, path: &str, folders: &[String]) -> bool {
        let Some(current) = folders.last() else {
            return self.is(path) || !path.starts_with('/') && self.is(&path.replace('\\', "/"));
        };
        folders.iter().any(|folder| {
            let absolute = join(folder, path);
            self.is(&absolute) || project::moved(&absolute, folder, current).is_some_and(|moved| self.is(&moved))
        })
    }

    fn is(&self, path: &str) -> bool {
        let path = key(path);
        self.keys.iter().any(|sought| {
            if project::is_absolute(sought) {
                return path == *sought;
            }
            // The trailing part is put behind the path's own start, which decides whether case counts.
            let start = path.rmatch_indices('/').nth(sought.matches('/').count()).map_or("", |(at, _)| &path[..=at]);
            path == key(&format!("{start}{sought}"))
        })
    }
}

/// [`project::key`] without `..`.
fn key(path: &str) -> String {
    let (key, mut names) = (project::key(path), Vec::new());
    for name in key.split('/') {
        match (name, names.last()) {
            ("..", Some(&last)) if !matches!(last, "" | "..") => {
                names.pop();
            }
            _ => names.push(name),
        }
    }
    names.join("/")
}

#[cfg(test)]
mod tests {
    use super::SoughtFile;

    #[test]
    fn a_file_is_known_however_it_is_spelled() {
        let cases: [(&str, &str, &[&str], bool); _] = [
            ("src/cart.ts", "/w/shop/src/cart.ts", &["/w/shop"], true),
            ("shop/src/cart.ts", "./src/cart.ts", &["/w/shop"], true),
            ("/w/shop/cart.ts", "../cart.ts", &["/w/shop/src"], true),
            ("/w/shop/cart.ts", "cart.ts", &["/w/other"], false),
            ("/cart.ts", "cart.ts", &["/w/shop"], false),
            ("cart.ts", "mycart.ts", &["/w/shop"], false),
            ("rc/cart.ts", "src/cart.ts", &["/w/shop"], false),
            ("Cart.ts", "cart.ts", &["/w/shop"], false),
            ("src/cart.ts", "src/cart.ts", &[], true),
            ("src/cart.ts", r"src\cart.ts", &[], true),
            ("SRC/cart.ts", r"src\Cart.ts", &[r"C:\Shop"], true),
            (r"src\cart.ts", "src/cart.ts", &["/w/shop"], true),
            ("c:/shop/cart.ts", r"\\?\C:\Shop\Cart.ts", &[r"C:\Shop"], true),
            (r"\\host\share\cart.ts", "cart.ts", &[r"\\Host\Share"], true),
            ("/new/cart.ts", "/old/cart.ts", &["/old", "/new"], true),
            ("/old/cart.ts", "cart.ts", &["/old", "/new"], true),
            ("/new/src/Cart.ts", r"src\Cart.ts", &[r"C:\Shop", "/new"], true),
            ("/new/cart.ts", "/older/cart.ts", &["/old", "/new"], false),
        ];
        for (sought, path, folders, expected) in cases {
            let folders: Vec<_> = folders.iter().map(ToString::to_string).collect();
            assert_eq!(
                SoughtFile::any_of([sought.to_owned()]).is_meant_by(path, &folders),
                expected,
                "{sought} and {path}"
            );
        }
    }
}
