//! Telling a key or a password in a config by its name. Those are never stored.

use crate::model::json::Node;

const CREDENTIALS: [&str; 8] =
    ["apikey", "accesskey", "secretkey", "privatekey", "token", "secret", "password", "authorization"];

/// What a model's own tokens are called, as in `eos_token`.
const MODEL_TOKENS: [&str; 16] = [
    "bos", "cls", "eom", "eos", "eot", "end", "image", "mask", "middle", "pad", "prefix", "sep", "start", "stop",
    "suffix", "unk",
];

/// The first key, at any depth, that holds a credential.
pub fn credential_in(node: Node<'_>) -> Option<String> {
    let in_member = |(key, value): (&str, Node<'_>)| match value.str() {
        Some(text) => is_credential(key, &text).then(|| key.to_owned()),
        None => credential_in(value),
    };
    node.object().iter().find_map(in_member).or_else(|| node.array().into_iter().find_map(credential_in))
}

pub fn is_credential(key: &str, value: &str) -> bool {
    let letters = key.replace(['_', '-'], "").to_ascii_lowercase();
    let is_marker = value.starts_with('<') && value.ends_with('>') || value.starts_with('[') && value.ends_with(']');
    let is_models_token =
        letters.ends_with("token") && (is_marker || MODEL_TOKENS.contains(&word_before_token(key).as_str()));
    CREDENTIALS.iter().any(|name| letters.ends_with(name)) && !is_models_token
}

/// `fim_prefix_token` and `fimPrefixToken` both give `prefix`, and `backendToken` gives `backend`.
fn word_before_token(key: &str) -> String {
    let start = key.get(..key.len().saturating_sub("token".len())).unwrap_or_default().trim_end_matches(['_', '-']);
    let word = start.rsplit(['_', '-']).next().unwrap_or_default();
    let is_camel_case = word.contains(char::is_lowercase);
    let last_word_start = if is_camel_case { word.rfind(char::is_uppercase).unwrap_or(0) } else { 0 };
    word[last_word_start..].to_ascii_lowercase()
}
