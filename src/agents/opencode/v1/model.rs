//! Which model to name. A document must name one, and opencode fails on one that it does not know.

use crate::agents::kit::{LaunchConfig, OutgoingSession};

/// The provider and model to write into messages, if opencode may not know the session's.
pub fn placeholder(session: &OutgoingSession<'_>) -> (String, String) {
    let LaunchConfig { model, agent_settings, .. } = session.launch;
    // opencode's screen prefers a real model in the last user message to `--model` and to the user's default.
    if model.is_some() || session.is_resumed_here {
        return ("unknown".to_owned(), "unknown".to_owned());
    }
    // An export may be run with `opencode run`, which fails without a real one.
    agent_settings
        .provider
        .clone()
        .zip(agent_settings.model.clone())
        .unwrap_or(("anthropic".to_owned(), "claude-sonnet-5-5".to_owned()))
}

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

/// The provider and the model, if a document can name them.
pub fn writable(launch: &LaunchConfig) -> Option<(String, String)> {
    let is_built_in =
        |(provider, model): &(String, String)| provider == "anthropic" && BUILT_IN.contains(&model.as_str());
    launch.model.clone().filter(|model| launch.is_from_same_agent() || is_built_in(model))
}
