//! The files that an import never opens.

/// Whether a file beside transcripts is of the kind that holds keys or tokens.
pub fn is_named_like_credentials(name: &str) -> bool {
    const STEMS: [&str; 9] =
        ["auth", "config", "google_accounts", "mcp", "models", "opencode", "settings", "token", "tokens"];
    const WORDS: [&str; 6] = ["credential", "creds", "oauth", "-auth", "secret", "apikey"];
    let name = name.to_ascii_lowercase();
    let is_hidden = name.starts_with('.');
    let is_json_document = name.contains(".json") && !name.ends_with(".jsonl");
    let is_settings = name.split('.').next().is_some_and(|stem| STEMS.contains(&stem));
    is_hidden || (is_json_document && (is_settings || WORDS.iter().any(|word| name.contains(word))))
}
