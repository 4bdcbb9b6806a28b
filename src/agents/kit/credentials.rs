//! The files that an import never opens.

/// Whether a file beside transcripts is of the kind that holds keys or tokens.
pub fn is_named_like_credentials(name: &str) -> bool {
    const STEMS: [&str; 9] =
        ["auth", "config", "google_accounts", "mcp", "models", "opencode", "settings", "token", "tokens"];
    const WORDS: [&str; 6] = ["credential", "creds", "oauth", "-auth", "secret", "apikey"];
    let name = name.to_ascii_lowercase();
    let is_settings = name.split('.').next().is_some_and(|stem| STEMS.contains(&stem));
    let is_transcript = name.ends_with(".jsonl");
    name.starts_with('.')
        || name.contains(".json") && !is_transcript && (is_settings || WORDS.iter().any(|w| name.contains(w)))
}
