//! What is known of models by their names.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::LazyLock;

use genai_prices::{Calculator, PriceRequest};
use regex::Regex;
use serde::Deserialize;

/// The context that an unknown model is taken to have. Hardly any model that runs an agent has less.
pub const CAREFUL_CONTEXT: u64 = 128_000;

/// The `[contexts]` of `config.toml`: how many tokens a request to each model can have.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct UserContexts(BTreeMap<String, NonZeroU64>);

#[derive(Deserialize)]
struct Table {
    retired: Vec<String>,
    of_other_makers: Vec<String>,
    contexts: BTreeMap<String, u64>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("models.toml")).expect("a test reads this table"));

impl UserContexts {
    pub fn of(&self, model: &str) -> Option<u64> {
        find(&self.0, model).map(|tokens| tokens.get())
    }
}

/// How many tokens a request to `model` can have, if that is known.
pub fn context(model: &str) -> Option<u64> {
    if model.ends_with("[1m]") {
        return Some(1_000_000);
    }
    let listed = TABLE.contexts.iter().rfind(|(start, _)| without_vendor(model).starts_with(*start));
    listed.map(|(_, tokens)| *tokens).or_else(|| {
        // The library finds a model by a loose name only when it is asked for a price.
        let found = genai_prices::calculate(&PriceRequest::new(plain_name(model), &Default::default())).ok()?;
        let provider = Calculator::bundled().providers().find(|provider| provider.id() == found.provider_id)?;
        provider.models().find(|model| model.id() == found.model_id)?.context_window()
    })
}

/// Whether the model's maker has stopped serving it. Other providers do not count, since resellers serve a model for
/// longer.
pub fn is_retired(provider: &str, model: &str) -> bool {
    matches!(provider, "anthropic" | "google") && TABLE.retired.iter().any(|start| model.starts_with(start))
}

/// Whether `provider` can only be the name of the API through which another company has served `model`.
pub fn is_served_elsewhere(provider: &str, model: &str) -> bool {
    let name = without_vendor(model).to_lowercase();
    // Resellers write `claude-haiku-4.5`, where Anthropic knows only `claude-haiku-4-5`.
    let is_resold = name.starts_with("claude-") && (provider == "openai" || name.contains('.'));
    matches!(provider, "anthropic" | "openai")
        && (is_resold || TABLE.of_other_makers.iter().any(|start| name.starts_with(start)))
}

/// Whether Anthropic may refuse this model's reasoning once anything before it has changed, as it does from
/// Claude 5.1 on. A name without a version may be any model.
pub fn binds_reasoning(model: &str) -> bool {
    let mut numbers = plain_name(model).split(['-', '.']).filter_map(|part| part.parse::<u32>().ok());
    match numbers.next() {
        Some(major) if model.contains("claude") => (major, numbers.next().unwrap_or(0)) >= (5, 1),
        _ => true,
    }
}

/// The row for `model`, or else for its [plain name](plain_name).
pub fn find<'t, T>(table: &'t BTreeMap<String, T>, model: &str) -> Option<&'t T> {
    [model, without_vendor(model), plain_name(model)].into_iter().find_map(|name| table.get(name))
}

/// The name without a vendor or a region before it, and without a date, a revision or `[1m]` after it.
fn plain_name(model: &str) -> &str {
    static ENDING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"([-@][0-9]{4}-?[0-9]{2}-?[0-9]{2})?(-v[0-9]+:[0-9]+)?(\[1m\])?$").expect("it is valid")
    });
    let name = without_vendor(model);
    ENDING.find(name).map_or(name, |ending| &name[..ending.start()])
}

fn without_vendor(model: &str) -> &str {
    let name = model.rsplit('/').next().unwrap_or(model);
    name.rsplit_once("anthropic.").map_or(name, |(_, name)| name)
}
