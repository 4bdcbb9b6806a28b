//! What a file's text becomes with and without our content. It does no I/O.

use anyhow::{Result, bail, ensure};

use super::document::Document;
use super::entries::PresentBeforeSetup;
use super::json::JsonDocument;
use super::toml::TomlDocument;
use crate::agents::integration::{ConfigEntry, Content, Invocation, ListedHook, Purpose};

const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Starts the line of a script that has the command.
const COMMAND_LINE: &str = "const COMMAND = ";

/// Whether a file has changed since setup wrote it. That is unknown if there is no receipt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edited {
    Yes,
    NotAsFarAsKnown,
}

impl Content {
    /// Returns `text` with this content added, and any notes for the user. `text` is `None` if the file does not exist.
    pub(super) fn added_to(
        &self,
        text: Option<&str>,
        agent: &str,
        ours: &Invocation,
        edited: Edited,
    ) -> Result<(String, Vec<String>)> {
        let (mut notes, old) = (Vec::new(), text.unwrap_or_default());
        let new = match self {
            Self::Json(entries) | Self::Toml(entries) => self.edit(old, |file| {
                for entry in entries {
                    notes.extend(entry.add(file, agent, ours)?);
                }
                Ok(())
            })?,
            Self::Script(purpose, template) => {
                let words = if *purpose == Purpose::Hook { ours.of_hook(agent) } else { ours.of_server() };
                ensure!(text.is_none() || has_heading_of(old, template), "it was not written by setup");
                if text.is_some() && edited == Edited::Yes {
                    ensure!(command_in(old) == Some(words), "you have edited it; delete it to have it written anew");
                    old.to_owned()
                } else {
                    let line = format!("{COMMAND_LINE}{}", serde_json::to_string(&words)?);
                    template.replacen(&format!("{COMMAND_LINE}[]"), &line, 1)
                }
            }
            Self::Lines(_, lines) if old.contains(lines) => old.to_owned(),
            Self::Lines(_, lines) if old.is_empty() || old.ends_with('\n') => format!("{old}{lines}"),
            Self::Lines(_, lines) => format!("{old}\n{lines}"),
        };
        Ok((new, notes))
    }

    /// Returns `text` without this content, and keeps the user's changes. `None` means that the file is our script, and
    /// should be deleted.
    pub(super) fn removed_from(
        &self,
        text: &str,
        agent: &str,
        present_before_setup: &PresentBeforeSetup,
        edited: Edited,
    ) -> Result<Option<String>> {
        Ok(match self {
            Self::Json(entries) | Self::Toml(entries) => Some(self.edit(text, |file| {
                entries.iter().try_for_each(|entry| entry.remove(file, agent, present_before_setup))
            })?),
            Self::Script(_, template) if !has_heading_of(text, template) => Some(text.to_owned()),
            Self::Script(..) if edited == Edited::Yes => bail!("you have edited it; delete it yourself"),
            Self::Script(..) => None,
            Self::Lines(_, lines) => Some(text.replacen(lines, "", 1)),
        })
    }

    /// Whether `text` says nothing at all.
    pub(super) fn is_blank(&self, text: &str) -> bool {
        text.trim().is_empty() || self.parse(text).is_some_and(|file| file.is_ok_and(|file| file.is_empty("")))
    }

    pub(super) fn present_before_setup(&self, text: &str) -> PresentBeforeSetup {
        let Some(Ok(file)) = self.parse(text) else { return PresentBeforeSetup::new() };
        self.entries().iter().flat_map(|entry| entry.present_before_setup(&*file)).collect()
    }

    pub(super) fn hook_in(&self, text: &str, agent: &str) -> Result<Option<(Invocation, Option<ListedHook>)>> {
        let Some(file) = self.parse(text).transpose()? else {
            let invocation = command_in(text).and_then(|words| Invocation::find(&words, &["hook", agent]));
            return Ok(invocation.map(|invocation| (invocation, None)));
        };
        let first = self.entries().iter().flat_map(|entry| entry.hooks(&*file, agent)).next();
        Ok(first.map(|(listed, invocation)| (invocation, Some(listed))))
    }

    fn entries(&self) -> &[ConfigEntry] {
        match self {
            Self::Json(entries) | Self::Toml(entries) => entries,
            Self::Script(..) | Self::Lines(..) => &[],
        }
    }

    /// None if this content is not for a settings file.
    fn parse(&self, text: &str) -> Option<Result<Box<dyn Document>>> {
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        match self {
            Self::Json(_) => Some(JsonDocument::parse(text).map(|file| Box::new(file) as _)),
            Self::Toml(_) => Some(TomlDocument::parse(text).map(|file| Box::new(file) as _)),
            Self::Script(..) | Self::Lines(..) => None,
        }
    }

    fn edit(&self, text: &str, change: impl FnOnce(&mut dyn Document) -> Result<()>) -> Result<String> {
        let Some(mut file) = self.parse(text).transpose()? else { return Ok(text.to_owned()) };
        let before = file.to_string();
        change(&mut *file)?;
        let after = file.to_string();
        if after == before {
            return Ok(text.to_owned());
        }
        ensure!(matches!(self.parse(&after), Some(Ok(_))), "it could not be edited without breaking it");
        Ok(if text.starts_with(BYTE_ORDER_MARK) { format!("{BYTE_ORDER_MARK}{after}") } else { after })
    }
}

/// Whether `script` has the template's first line, which shows that setup wrote it.
fn has_heading_of(script: &str, template: &str) -> bool {
    script.lines().any(|line| Some(line) == template.lines().next())
}

fn command_in(script: &str) -> Option<Vec<String>> {
    let (_, list) = script.split_once(COMMAND_LINE)?;
    serde_json::Deserializer::from_str(list).into_iter().next()?.ok()
}
