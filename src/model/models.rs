//! What is known of models by their names.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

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
