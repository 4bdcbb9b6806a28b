//! Adds our entries to a settings file, finds them there, and takes them out.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::document::{Document, END_OF_LIST, ancestors};
use super::hook_command;
use crate::agents::integration::{CommandSpelling, ConfigEntry, Invocation, ListedHook, SERVER_NAME};

/// The JSON pointers of the objects, lists and permissions that a file had before setup. An undo leaves them in place.
pub type PresentBeforeSetup = BTreeSet<String>;

impl ConfigEntry {
    /// Adds this entry to `file`, or updates its command to `invocation`. If the user has put something of their own in
    /// its place, that stays, and a note for the user is returned.
    pub(super) fn add(&self, file: &mut dyn Document, agent: &str, invocation: &Invocation) -> Result<Option<String>> {
        self.check_shape(file)?;
        let container = self.container();
        match self {
            Self::Hook { defaults, .. } => {
                let installed_hooks = self.hooks(file, agent);
                if installed_hooks.is_empty() {
                    let fields = [("type", json!("command")), ("command", json!(hook_command::new(agent, invocation)))];
                    let hook = Value::from_iter(fields.into_iter().chain(defaults.iter().cloned()));
                    file.set(&format!("{container}/{END_OF_LIST}"), json!({"hooks": [hook]}))?;
                }
                for (hook, installed) in installed_hooks.iter().filter(|(_, installed)| installed != invocation) {
                    let Some(command) = hook_command::repaired(hook.command(), agent, installed, invocation) else {
                        return Ok(Some("your own command for the hook is kept as it is".to_owned()));
                    };
                    file.set(&format!("{container}/{}/hooks/{}/command", hook.group, hook.index), json!(command))?;
                }
            }
            Self::Server { spelling, defaults, .. } => {
                let (server, words) = (format!("{container}/{SERVER_NAME}"), invocation.of_server());
                let mut fields = match spelling {
                    CommandSpelling::ProgramAndArgs => vec![("command", json!(words[0])), ("args", json!(words[1..]))],
                    CommandSpelling::OneList => vec![("command", json!(words))],
                };
                if let Some(existing) = file.get(&server) {
                    let Some(installed) = invocation_of_server(&existing) else {
                        return Ok(Some(format!("your own MCP server named {SERVER_NAME} is kept as it is")));
                    };
                    if installed == *invocation {
                        return Ok(None);
                    }
                } else {
                    fields.extend_from_slice(defaults);
                }
                for (name, value) in fields {
                    file.set(&format!("{server}/{name}"), value)?;
                }
            }
            Self::Permission { item, .. } => {
                if position(file, &container, item).is_none() {
                    file.set(&format!("{container}/{END_OF_LIST}"), json!(item))?;
                }
            }
        }
        Ok(None)
    }

    /// Removes this entry from `file`, together with the objects and lists that setup made for it.
    pub(super) fn remove(
        &self,
        file: &mut dyn Document,
        agent: &str,
        present_before_setup: &PresentBeforeSetup,
    ) -> Result<()> {
        let container = self.container();
        match self {
            Self::Hook { .. } => {
                let installed_hooks = self.hooks(file, agent);
                if installed_hooks.is_empty() {
                    return Ok(());
                }
                for (hook @ ListedHook { group, index, .. }, installed) in installed_hooks.iter().rev() {
                    if let Some(rest) = hook_command::users_part(hook.command(), agent, installed) {
                        file.set(&format!("{container}/{group}/hooks/{index}/command"), json!(rest))?;
                        continue;
                    }
                    file.remove(&format!("{container}/{group}/hooks/{index}"));
                    if file.is_empty(&format!("{container}/{group}/hooks")) {
                        file.remove(&format!("{container}/{group}"));
                    }
                }
            }
            Self::Server { .. } => {
                let server = format!("{container}/{SERVER_NAME}");
                if file.get(&server).as_ref().and_then(invocation_of_server).is_none() {
                    return Ok(());
                }
                file.remove(&server);
            }
            Self::Permission { item, .. } => match position(file, &container, item) {
                Some(index) if !present_before_setup.contains(&format!("{container}/{item}")) => {
                    file.remove(&format!("{container}/{index}"));
                }
                _ => return Ok(()),
            },
        }
        for pointer in ancestors(&container) {
            if !present_before_setup.contains(pointer) && file.is_empty(pointer) {
                file.remove(pointer);
            }
        }
        Ok(())
    }

    /// The parts of this entry, and the objects and lists around it, that `file` already has.
    pub(super) fn present_before_setup(&self, file: &dyn Document) -> PresentBeforeSetup {
        let container = self.container();
        let mut present: PresentBeforeSetup =
            ancestors(&container).filter(|pointer| file.get(pointer).is_some()).map(str::to_owned).collect();
        if let Self::Permission { item, .. } = self
            && position(file, &container, item).is_some()
        {
            present.insert(format!("{container}/{item}"));
        }
        present
    }

    /// Those of the file's hooks that are ours, if this entry is a hook.
    pub(super) fn hooks(&self, file: &dyn Document, agent: &str) -> Vec<(ListedHook, Invocation)> {
        let (Self::Hook { .. }, Some(Value::Array(groups))) = (self, file.get(&self.container())) else {
            return Vec::new();
        };
        let mut installed_hooks = Vec::new();
        for (group, members) in groups.iter().enumerate() {
            for (index, fields) in members["hooks"].as_array().into_iter().flatten().enumerate() {
                let hook = ListedHook { group, index, fields: fields.clone() };
                if let Some(invocation) = hook_command::invocation_in(hook.command(), agent) {
                    installed_hooks.push((hook, invocation));
                }
            }
        }
        installed_hooks
    }

    /// The JSON pointer to the object or list that this entry goes into.
    fn container(&self) -> String {
        match self {
            Self::Hook { event, .. } => format!("/hooks/{event}"),
            Self::Server { table, .. } => (*table).to_owned(),
            Self::Permission { list, .. } => (*list).to_owned(),
        }
    }

    fn check_shape(&self, file: &dyn Document) -> Result<()> {
        let container = self.container();
        for pointer in ancestors(&container) {
            let is_list = pointer == container && !matches!(self, Self::Server { .. });
            let name = pointer[1..].replace('/', ".");
            match file.get(pointer) {
                Some(value) if is_list && !value.is_array() => bail!("its `{name}` is not a list"),
                Some(value) if !is_list && !value.is_object() => bail!("its `{name}` is not an object"),
                _ => {}
            }
        }
        Ok(())
    }
}

fn position(file: &dyn Document, list: &str, item: &str) -> Option<usize> {
    file.get(list)?.as_array()?.iter().position(|listed| listed == item)
}

/// How the `server` in a settings file starts Threadkeep. `None` if setup cannot have written it.
fn invocation_of_server(server: &Value) -> Option<Invocation> {
    let spelled = [&server["command"], &server["args"]].into_iter();
    let words = spelled.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    let words: Vec<_> = words.filter_map(Value::as_str).map(str::to_owned).collect();
    Invocation::find(&words, &["mcp"]).filter(|invocation| invocation.of_server() == words)
}
