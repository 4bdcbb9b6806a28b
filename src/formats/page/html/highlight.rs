//! Highlights code with a few CSS classes, so that the style sheet can colour it for light and for dark.

use std::sync::LazyLock;

use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::formats::page::text::escape;

/// Grammars are slow, and slowest on minified text. Past these sizes, code is shown without colours.
const LINE_BYTES: usize = 2 << 10;
const BLOCK_BYTES: usize = 64 << 10;
const PAGE_BYTES: usize = 2 << 20;

/// The class of each TextMate scope. The first that fits the innermost scope counts.
const CLASSES: [(&str, &str); 15] = [
    ("comment", "comment"),
    ("string", "string"),
    ("constant", "constant"),
    ("keyword.operator", ""),
    ("keyword", "keyword"),
    ("storage", "keyword"),
    ("entity.name.tag", "constant"),
    ("entity", "name"),
    ("variable.function", "name"),
    ("support.function", "name"),
    ("support", "constant"),
    ("markup.inserted", "added"),
    ("markup.deleted", "removed"),
    ("markup.heading", "keyword"),
    ("meta.diff", "comment"),
];

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);
static SCOPES: LazyLock<Vec<(Scope, &str)>> =
    LazyLock::new(|| CLASSES.iter().filter_map(|&(scope, class)| Some((Scope::new(scope).ok()?, class))).collect());

#[derive(Default)]
pub struct Highlighter {
    highlighted_bytes: usize,
}

impl Highlighter {
    pub fn block(&mut self, language: &str, code: &str) -> String {
        let code = code.trim_end_matches('\n');
        format!("<pre><code>{}</code></pre>", self.spans(language, code).unwrap_or_else(|| escape(code)))
    }

    fn spans(&mut self, language: &str, code: &str) -> Option<String> {
        let is_too_large = code.len() > BLOCK_BYTES || code.lines().any(|line| line.len() > LINE_BYTES);
        if language.is_empty() || is_too_large || self.highlighted_bytes > PAGE_BYTES {
            return None;
        }
        let language = match language {
            "shell" | "console" => "sh",
            "jsx" => "tsx",
            other => other,
        };
        let (mut parser, mut stack) = (ParseState::new(GRAMMARS.find_syntax_by_token(language)?), ScopeStack::new());
        self.highlighted_bytes += code.len();

        let mut runs: Vec<(&str, String)> = Vec::new();
        for line in code.split_inclusive('\n') {
            for (text, operation) in ScopeRegionIterator::new(&parser.parse_line(line, &GRAMMARS).ok()?, line) {
                stack.apply(operation).ok()?;
                let class = class_of(&stack);
                match runs.last_mut() {
                    Some((last, run)) if *last == class || text.is_empty() => run.push_str(text),
                    _ => runs.push((class, text.to_owned())),
                }
            }
        }
        let span = |(class, run): (&str, String)| match class {
            "" => escape(&run),
            _ => format!(r#"<span class="{class}">{}</span>"#, escape(&run)),
        };
        Some(runs.into_iter().map(span).collect())
    }
}

fn class_of(stack: &ScopeStack) -> &'static str {
    let class = |&scope: &Scope| SCOPES.iter().find(|(prefix, _)| prefix.is_prefix_of(scope)).map(|&(_, class)| class);
    stack.as_slice().iter().rev().find_map(class).unwrap_or_default()
}
