//! Terminal escape codes, which tools print and people paste.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Colours, links and character sets, which take no room, or else any other control sequence.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b(?:(\[[0-9;:]*[mK]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z])|\[[0-?]*[ -/]*[@-~])")
        .expect("the pattern is valid")
});

/// `text` as a terminal would show it. A code that moves the cursor becomes a space.
pub fn without_escapes(text: &str) -> Cow<'_, str> {
    if !text.contains('\x1b') {
        return text.into();
    }
    ESCAPE.replace_all(text, |code: &Captures<'_>| if code.get(1).is_some() { "" } else { " " })
}
