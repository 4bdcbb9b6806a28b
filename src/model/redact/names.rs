//! What the name of a variable, a field or a flag says about its value.

use super::values::words;

/// Every name of a credential has one of these in it.
pub const CUES: [&str; 9] = ["pass", "pw", "secret", "token", "key", "auth", "cred", "salt", "_pat"];

/// The surer the name, the less the value has to look like a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Named {
    /// `db_password`
    Password,
    /// `pass` and `pwd`, which have other meanings too.
    PerhapsPassword,
    /// `client_secret`, `token` and `apiKey`
    Secret,
    /// `STRIPE_KEY` and `token_for_deploys`
    Key,
    /// `key` and `salt`
    PerhapsKey,
}

/// After `key` or `token`, these name something about it.
const PROPERTIES: &[&str] = &[
    "addr",
    "address",
    "algorithm",
    "arn",
    "checksum",
    "commit",
    "count",
    "digest",
    "dir",
    "endpoint",
    "file",
    "filename",
    "fingerprint",
    "format",
    "guid",
    "hash",
    "id",
    "identifier",
    "ids",
    "index",
    "integrity",
    "label",
    "length",
    "name",
    "path",
    "pattern",
    "prefix",
    "ref",
    "regex",
    "rev",
    "sha",
    "signature",
    "size",
    "thumbprint",
    "type",
    "uri",
    "url",
    "uuid",
    "version",
];

/// After `password`, these say which one it is, or how it is written.
const VARIANTS: &[&str] = &[
    "admin",
    "b",
    "base",
    "confirm",
    "confirmation",
    "data",
    "dev",
    "hex",
    "live",
    "local",
    "new",
    "old",
    "plain",
    "prod",
    "production",
    "staging",
    "test",
    "value",
];

/// Before `key`, these leave no doubt.
const SECRET_KEYS: &[&str] = &[
    "access",
    "account",
    "api",
    "app",
    "auth",
    "client",
    "encryption",
    "license",
    "master",
    "private",
    "secret",
    "signing",
    "subscription",
];

/// Before `key` or `token`, these make it something that anybody may know.
const PUBLIC: &[&str] = &[
    "cache",
    "cancellation",
    "continuation",
    "foreign",
    "host",
    "idempotency",
    "next",
    "object",
    "page",
    "pagination",
    "partition",
    "pub",
    "public",
    "publishable",
    "row",
    "site",
    "sort",
    "verifying",
];

impl Named {
    /// `before` is the word in front of the name, as in `API key`.
    pub fn of(name: &str, before: &str) -> Option<Self> {
        let is_number = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit());
        let words: Vec<_> = words(name).filter(|word| !is_number(word)).map(str::to_ascii_lowercase).collect();
        let (at, named) = (0..words.len()).rev().find_map(|at| {
            let qualifier = at.checked_sub(1).map(|previous| words[previous].as_str());
            Some((at, Self::of_word(&words[at], qualifier, before)?))
        })?;
        let qualifier = at.checked_sub(1).map_or(before, |previous| &words[previous]);
        let after = &words[at + 1..];
        if is_among(PUBLIC, qualifier) && named != Self::Password || after.iter().any(|word| is_property(word)) {
            None
        } else if after.iter().all(|word| is_among(VARIANTS, word)) {
            Some(named)
        } else {
            Some(if matches!(named, Self::Password | Self::Secret) { Self::Key } else { Self::PerhapsKey })
        }
    }

    /// Names are also written without a break, as `PGPASSWORD` and `apikey` are.
    fn of_word(word: &str, qualifier: Option<&str>, before: &str) -> Option<Self> {
        let ends_with = |ends: &[&str]| ends.iter().any(|end| word.ends_with(end));
        Some(match (word, qualifier) {
            _ if ends_with(&["password", "passwd", "passphrase", "passcode"]) => Self::Password,
            ("pass" | "pwd", Some(_)) => Self::Password,
            _ if word == "pw" || ends_with(&["pass", "pwd"]) => Self::PerhapsPassword,
            ("credential" | "credentials", _) | ("auth", Some(_)) => Self::Secret,
            _ if ends_with(&["secret", "token", "apikey"]) => Self::Secret,
            ("key", _) if is_among(SECRET_KEYS, qualifier.unwrap_or(before)) => Self::Secret,
            _ if word.strip_suffix("key").is_some_and(|start| is_among(SECRET_KEYS, start)) => Self::Secret,
            ("key" | "keys" | "pat" | "salt", Some(_)) => Self::Key,
            ("creds" | "passwords" | "secrets" | "tokens", _) => Self::Key,
            ("key" | "salt" | "auth", None) => Self::PerhapsKey,
            _ => return None,
        })
    }
}

/// Whether a value after this word is a hash, an id or the like.
pub fn is_property(word: &str) -> bool {
    is_among(PROPERTIES, word)
}

fn is_among(list: &[&str], word: &str) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}
