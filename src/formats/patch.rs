//! Finds the patches of OpenAI's `apply_patch` in a tool's input: alone, in a shell command, or in a script's strings.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";

/// A string in JavaScript, with its quotes.
pub const STRING_LITERAL: &str = r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?s:[^`\\]|\\.)*`"#;

/// How many levels of quoting to undo. A patch in a command in a script is quoted twice.
const DEEPEST_QUOTING: usize = 3;

/// A line of a patch that names a file.
pub enum Header {
    Add,
    Update,
    Delete,
    /// The file of the `Update` before it gets this path.
    MoveTo,
}

/// What `line` says and the path that it names, if it is a header.
pub fn header(line: &str) -> Option<(Header, &str)> {
    let (words, path) = line.strip_prefix("*** ")?.split_once(": ")?;
    let header = match words {
        "Add File" => Header::Add,
        "Update File" => Header::Update,
        "Delete File" => Header::Delete,
        "Move to" => Header::MoveTo,
        _ => return None,
    };
    Some((header, path.trim()))
}

/// Finds each patch in `text`, and returns it without its `*** Begin Patch` and `*** End Patch` lines.
pub fn patches_in(text: &str) -> Vec<String> {
    quoted_patches(text, DEEPEST_QUOTING)
}

/// Whether `text` is a patch and nothing else.
pub fn is_patch(text: &str) -> bool {
    text.trim_start().starts_with(BEGIN)
}

/// What a [`STRING_LITERAL`] stands for.
pub fn unquote(literal: &str) -> String {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)(?:\\u[0-9a-fA-F]{4})+|\\(.)").expect("it is valid"));
    let meaning = |escape: &Captures<'_>| match escape.get(1).map(|letter| letter.as_str()) {
        Some("n") => "\n".to_owned(),
        Some("t") => "\t".to_owned(),
        Some("r" | "\n") => String::new(),
        Some(other) => other.to_owned(),
        None => serde_json::from_str(&format!("\"{}\"", &escape[0])).unwrap_or_else(|_| escape[0].to_owned()),
    };
    ESCAPE.replace_all(&literal[1..literal.len() - 1], meaning).into_owned()
}

fn quoted_patches(text: &str, depth: usize) -> Vec<String> {
    let Some((before, after)) = text.split_once(BEGIN) else { return Vec::new() };
    let template = before.trim_end().strip_suffix('`');
    let has_escapes = template.is_some_and(|tag| !tag.ends_with("String.raw")) || !after.starts_with(['\r', '\n']);
    if !has_escapes {
        return plain_patches(text);
    }
    if depth == 0 {
        return Vec::new();
    }
    strings_of(text).iter().flat_map(|string| quoted_patches(string, depth - 1)).collect()
}

fn plain_patches(mut text: &str) -> Vec<String> {
    let mut patches = Vec::new();
    while let Some((_, rest)) = text.split_once(BEGIN) {
        let (patch, after) = rest.split_once(&format!("\n{END}")).unwrap_or((rest, ""));
        patches.push(patch.to_owned());
        text = after;
    }
    patches
}

/// The strings in a script. Literals that are joined with `+` count as one string. So do those in a list, each as a
/// line.
fn strings_of(script: &str) -> Vec<String> {
    static STRING_OR_COMMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("//.*|{STRING_LITERAL}")).expect("it is valid"));
    let (mut strings, mut end) = (Vec::<String>::new(), 0);
    for literal in STRING_OR_COMMENT.find_iter(script).filter(|found| !found.as_str().starts_with("//")) {
        let string = unquote(literal.as_str());
        match (strings.last_mut(), script[end..literal.start()].trim()) {
            (Some(last), "+") => last.push_str(&string),
            (Some(last), ",") => last.extend(["\n", &string]),
            _ => strings.push(string),
        }
        end = literal.end();
    }
    strings
}

#[cfg(test)]
mod tests {
    use super::patches_in;

    #[test]
    fn a_patch_is_found_however_it_is_quoted() {
        let spellings = [
            "*** Begin Patch\n*** Add File: é\n+a\\n`\n*** End Patch",
            "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: é\n+a\\n`\n*** End Patch\nEOF",
            r#"await tools.apply_patch("*** Begin Patch\n*** Add File: \u00e9\n+a\\n`\n*** End Patch")"#,
            "// Don't fail.\nconst patch = `*** Begin Patch\n*** Add File: é\n+a\\\\n\\`\n*** End Patch`;",
            r"const patch = ['*** Begin Patch', '*** Add File: é', '+a\\n`', '*** End Patch'].join('\n')",
            r"tools.apply_patch('*** Begin Patch\n' + '*** Add File: é\n+a\\n`\n' + '*** End Patch')",
            r#"tools.exec_command({cmd: "apply_patch <<E\n*** Begin Patch\n*** Add File: é\n+a\\n`\n*** End Patch\nE"})"#,
        ];
        for text in spellings {
            assert_eq!(patches_in(text), ["\n*** Add File: é\n+a\\n`"], "{text}");
        }
        assert_eq!(patches_in("grep '*** Begin Patch' log"), [""; 0]);
    }
}
