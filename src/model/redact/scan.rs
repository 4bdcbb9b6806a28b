//! Finds and masks credentials in one text.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::rules::{FRAGMENTS, RULES};

/// A longer value is a document, of which its key says nothing.
const KEYED_VALUE_BYTES: usize = 2 << 10;

static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let expand = |pattern: &str| FRAGMENTS.iter().fold(pattern.to_owned(), |all, (name, part)| all.replace(name, part));
    RULES.iter().map(|rule| Regex::new(&expand(rule.pattern)).expect("a test compiles every rule")).collect()
});

/// `text` with its credentials masked, or `None` if it has none. `found` is told each one's rule.
///
/// `key` is the name that the text is the value of, since `hunter2` is a secret only as a `password`.
pub fn mask(key: Option<&str>, text: &str, mut found: impl FnMut(&'static str)) -> Option<String> {
    let mut secrets = match key.filter(|_| text.len() <= KEYED_VALUE_BYTES) {
        Some(key) => {
            let quote = if text.contains(['"', '\\']) { '\'' } else { '"' };
            let start = key.len() + 2;
            let within = |at: usize| at.saturating_sub(start).min(text.len());
            let all = find(&format!("{key}={quote}{text}{quote}")).into_iter();
            all.map(|(span, rule)| (within(span.start)..within(span.end), rule)).collect()
        }
        None => find(text),
    };
    secrets.retain(|(span, _)| !span.is_empty());
    secrets.sort_by_key(|(span, _)| span.start);

    let (mut masked, mut copied) = (String::new(), 0);
    let mut secrets = secrets.into_iter().peekable();
    while let Some((mut span, mut rule)) = secrets.next() {
        while let Some((overlap, other)) = secrets.next_if(|(next, _)| next.start < span.end) {
            (span.end, rule) = (span.end.max(overlap.end), rule.min(other));
        }
        masked.extend([&text[copied..span.start], "[REDACTED:", RULES[rule].name, "]"]);
        found(RULES[rule].name);
        copied = span.end;
    }
    (copied > 0).then(|| masked + &text[copied..])
}

/// Each secret's place, and the index of its rule.
fn find(text: &str) -> Vec<(Range<usize>, usize)> {
    let mut secrets = Vec::new();
    for (index, pattern) in PATTERNS.iter().enumerate().filter(|(_, pattern)| pattern.is_match(text)) {
        let matches = pattern.captures_iter(text).filter_map(|groups| groups.iter().flatten().last());
        secrets.extend(matches.filter(|it| (RULES[index].accepts)(it.as_str())).map(|it| (it.range(), index)));
    }
    secrets
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `sample` with each `{n}` replaced by n characters.
    fn fill(sample: &str) -> String {
        let characters = |count: &regex::Captures<'_>| "Q7Z3".chars().cycle().take(count[1].parse().unwrap()).collect();
        Regex::new(r"\{(\d+)\}")
            .unwrap()
            .replace_all(sample, |count: &regex::Captures<'_>| -> String { characters(count) })
            .into()
    }

    #[test]
    fn every_rule_masks_all_of_its_sample_once() {
        for (rule, pattern) in RULES.iter().zip(PATTERNS.iter()) {
            let (sample, mut found) = (fill(rule.sample), Vec::new());
            assert!(pattern.is_match(&sample), "{sample}");
            let masked = mask(None, &sample, |name| found.push(name)).unwrap_or(sample);
            assert_eq!((found, masked.contains("Q7")), (vec![rule.name], false), "{masked}");
            assert_eq!(mask(None, &masked, drop), None);
        }
    }

    #[test]
    fn only_the_secret_is_masked() {
        let cases = [
            ("A=1\nAPI_TOKEN=\"two words\"\nB=2", "A=1\nAPI_TOKEN=\"[REDACTED:env-secret]\"\nB=2"),
            ("  3→SMTP_PASS=a&b;c\r\n", "  3→SMTP_PASS=[REDACTED:env-secret]\r\n"),
            ("GH_TOKEN=ghp_{36} make", "GH_TOKEN=[REDACTED:github-token] make"),
            ("redis://:p@ss{4}@cache/0", "redis://:[REDACTED:url-password]@cache/0"),
            (r"one\nsk-{48}\ntwo", r"one\n[REDACTED:openai-key]\ntwo"),
            ("\x1b[32mAKIA{16}\x1b[0m", "\x1b[32m[REDACTED:aws-access-key]\x1b[0m"),
            ("密钥是sk-{48}。", "密钥是[REDACTED:openai-key]。"),
            (r#"{\"password\":\"hunter2\"}"#, r#"{\"password\":\"[REDACTED:password]\"}"#),
            ("/feed?access_token={24}&page=2", "/feed?access_token=[REDACTED:named-secret]&page=2"),
        ];
        for (text, expected) in cases {
            assert_eq!(mask(None, &fill(text), drop).as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_key_makes_its_value_a_secret() {
        let masked = ["dbPassword", "name"].map(|key| mask(Some(key), "say \"é\"", drop));
        assert_eq!(masked, [Some("[REDACTED:password]".to_owned()), None]);
    }

    #[test]
    fn hashes_ids_code_and_placeholders_are_left_alone() {
        let harmless = [
            "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
            "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
            "session 3f2b8c1e-9a4d-4e6f-b1c7-5d8e2a9f0b34, call toolu_01A09q90qw90lq917835lq9",
            "token = next_token()",
            "let token = self.lexer.peek_token_after_whitespace;",
            "const accessToken = refreshedAccessTokenValue;",
            "TOKEN=next_token() MAX_TOKENS=4096 PRIMARY_KEY=id PWD=/work/shop",
            "password: String, secret: Option<Base64Secret>",
            "connect(password=password, api_key=config.api_key)",
            r#"{"password": "Enter your password", "token": "identifier"}"#,
            "API_KEY=${API_KEY} SECRET=$SECRET TOKEN=<token> DB_PASSWORD=\nAPI_KEY=your-key-here",
            "Authorization: Bearer $TOKEN, or Authorization: Bearer YOUR_TOKEN",
            "the bearer authentication-scheme-name",
            "https://example.com:8080/a@b ssh://git@example.com:22/x postgres://app:${PASSWORD}@db",
            "task-0123456789abcdef0123456789 sk-learn-compatible-estimators ghp_xxxxxxxxxxxxxxxxxxxxxxxx",
            "if line == '-----BEGIN PRIVATE{0} KEY-----' { read_the_lines_of_a_key_until('-----END PRIVATE{0} KEY-----') }",
        ];
        for text in harmless {
            assert_eq!(mask(None, &fill(text), drop), None);
        }
    }
}
