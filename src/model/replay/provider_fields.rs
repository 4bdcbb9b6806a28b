//! Which of an entry's provider options, citations and cache marks go into a request.

use super::{Api, Providers};
use crate::model::json::{Json, SmallMap};

/// Fields to add to a block, a call or a result, as the API spells them.
pub type ProviderFields = SmallMap;

/// The key under which a block holds provider options of its own.
const OPTIONS: &str = "providerOptions";
/// The keys of a block that some API defines. Any other is the caller's own, and no provider's concern.
const BLOCK_FIELDS: [&str; 5] = ["annotations", "cache_control", "citations", "logprobs", "thoughtSignature"];
/// How SDKs for JavaScript spell some fields of the APIs that use snake case.
const ALIASES: [(&str, &str); 2] = [("cacheControl", "cache_control"), ("itemId", "id")];

pub const NAMESPACE: &str = "namespace";
/// What OpenAI's Responses API says of an item besides its content. No other recipient misses them.
pub const ITEM_FIELDS: [&str; 4] = ["id", NAMESPACE, "phase", "type"];

/// Who gets a replay. An agent's files, which have no `api`, take only [`ITEM_FIELDS`].
pub struct Recipient<'a> {
    pub providers: Providers<'a>,
    pub api: Option<Api<'a>>,
}

#[derive(Default)]
pub struct Selection {
    pub fields: ProviderFields,
    pub has_dropped: bool,
}

impl Recipient<'_> {
    /// Selects from `{provider: {field: value}}`.
    pub fn select_options(&self, options: Option<&Json>) -> Selection {
        let mut selection = Selection::default();
        let by_provider = options.map(|options| options.node().object()).unwrap_or_default();
        for (provider, fields) in by_provider.iter() {
            let api = self.api.filter(|api| api.vendor.is_some() && self.providers.target == Some(provider));
            for (key, value) in fields.object().iter().filter(|(_, value)| !value.is_null()) {
                // A key in camel case is an SDK's own option, which an API that uses snake case would refuse.
                let name = api.and_then(|api| {
                    if api.is_camel_case {
                        return Some(key);
                    }
                    let name = unaliased(key);
                    (!name.contains(char::is_uppercase) && !api.foreign_fields.contains(&name)).then_some(name)
                });
                match name {
                    None if ITEM_FIELDS.contains(&key)
                        && self.api.is_none()
                        && self.providers.target == Some(provider) =>
                    {
                        selection.add(Some(key), value.to_json());
                    }
                    None if ITEM_FIELDS.contains(&key) => {}
                    name => selection.add(name, value.to_json()),
                }
            }
        }
        selection
    }

    /// Selects from the keys that a block has beyond those of its type.
    pub fn select_block_keys(&self, extra: &SmallMap) -> Selection {
        let Providers { target, session } = self.providers;
        // They name no provider, so they go to the API's vendor, and to the service that the session uses.
        let api = self.api.filter(|api| target.is_some() && (target == api.vendor || target == session));
        let mut selection = self.select_options(extra.get(OPTIONS));
        for (key, value) in extra {
            let name = unaliased(key);
            if BLOCK_FIELDS.contains(&name) && !matches!(value.text(), "null" | "[]") {
                let is_defined = api.is_some_and(|api| api.block_fields.contains(&name));
                selection.add(is_defined.then_some(name), value.clone());
            }
        }
        selection
    }
}

impl Selection {
    /// A value without a `name` is dropped.
    fn add(&mut self, name: Option<&str>, value: Json) {
        match name {
            Some(name) => self.fields.insert(name.to_owned(), value),
            None => self.has_dropped = true,
        }
    }
}

fn unaliased(key: &str) -> &str {
    ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, name)| name)
}

/// The namespace of a call, whichever provider has given it.
pub fn namespace_in(options: Option<&Json>) -> Option<String> {
    options?.node().object().iter().find_map(|(_, fields)| fields.object().get(NAMESPACE).string())
}
