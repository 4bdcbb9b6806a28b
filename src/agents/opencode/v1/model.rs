//! Which model to name. A document must name one, and opencode fails on one that it does not know.

use crate::model::config::Config;

/// Written in place of a model that opencode may not know.
pub const STAND_IN: (&str, &str) = ("anthropic", "claude-sonnet-4-5");

/// Anthropic's models that opencode knows without fetching its catalogue.
const BUILT_IN: &[&str] = &[
    "claude-fable-5",
    "claude-fable-5-1",
    "claude-haiku-4-5",
    "claude-haiku-4-5-20251001",
    "claude-haiku-5-5",
    "claude-opus-4-5",
    "claude-opus-4-5-20251101",
    "claude-opus-4-6",
    "claude-opus-4-7",
    "claude-opus-4-8",
    "claude-opus-5",
    "claude-opus-5-5",
    "claude-sonnet-4-5",
    "claude-sonnet-4-5-20250929",
    "claude-sonnet-4-6",
    "claude-sonnet-5",
    "claude-sonnet-5-5",
];

/// The session's provider and model, if a document can name them.
pub fn writable(config: &Config, is_native: bool) -> Option<(String, String)> {
    let own = config.provider().zip(config.model());
    own.filter(|(provider, model)| is_native || provider == STAND_IN.0 && BUILT_IN.contains(&model.as_str()))
}

/// The session's model as `--model` takes it, if opencode has its provider under the same name.
pub fn selectable(config: &Config, is_native: bool) -> Option<String> {
    let provider = config.provider().filter(|own| is_native || matches!(&**own, "anthropic" | "google" | "openai"))?;
    Some(format!("{provider}/{}", config.model()?))
}
