//! Copilot CLI logs subagents' events in their session's file. This module makes a source of each subagent's lines.

use std::collections::HashMap;
use std::sync::Arc;

use memchr::memmem::Finder;

use super::{CopilotCli, EVENTS, event};
use crate::agents::Agent;
use crate::agents::kit::{AgentCopy, Input, Source};
use crate::formats::lines::{Lines, Place};
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::{Json, Object};

struct Subagent {
    id: String,
    /// The subagent that started it, by its index.
    parent: Option<usize>,
    has_run: bool,
    first_line: Place,
    line_numbers: Vec<u64>,
    /// A hash of its lines, so that an import does not read it again when only its session has grown.
    stamp: Hash,
}

#[derive(Default)]
struct Subagents {
    all: Vec<Subagent>,
    by_name: HashMap<String, usize>,
}

/// The subagents of `session`, parents first. `start` is the session's first event, which says where and when they ran.
pub fn of(session: &AgentCopy, folder: &str, start: Option<&Json>) -> Result<Vec<AgentCopy>> {
    let log = session.main()?;
    let start = start.map(|start| format!("{start}\n")).unwrap_or_default();
    let (mut copies, mut nearest_ids) = (Vec::new(), Vec::<SessionId>::new());
    for subagent in find(log)? {
        let parent = subagent.parent.map_or(&session.id, |parent| &nearest_ids[parent]).clone();
        if !subagent.has_run {
            nearest_ids.push(parent);
            continue;
        }
        let id = SessionId::imported(CopilotCli.name(), &session.native_id, &subagent.id);
        let native_id = subagent.id.clone();
        // The agent has no such file, and an export writes none.
        let source = Source::new(EVENTS, &format!("{folder}/subagent.jsonl"), subagent.into_input(log, &start))?;
        let mut copy =
            AgentCopy { id: id.clone(), parent: Some(parent), ..AgentCopy::new(&CopilotCli, &native_id, vec![source]) };
        copy.search_context.is_vouched_for = true;
        copies.push(copy);
        nearest_ids.push(id);
    }
    Ok(copies)
}

fn find(log: &Input) -> Result<Vec<Subagent>> {
    let (mut lines, mut found) = (Lines::open(log)?, Subagents::default());
    let signs = event::SIGNS_OF_A_SUBAGENT.map(Finder::new);
    while let Some((_, line)) = lines.next_line()? {
        if signs.iter().any(|sign| sign.find(line).is_some()) {
            lines.with_records(|_, events| {
                for event in events {
                    found.add(event, lines.start_of_line());
                }
            });
        }
    }
    Ok(found.all)
}

impl Subagents {
    fn add(&mut self, event: &Object<'_>, line: Place) {
        let data = event.get("data").object();
        let names = event::subagent_names(event, &data);
        let Some(id) = names.first() else { return };
        let index = names.iter().find_map(|name| self.by_name.get(name).copied()).unwrap_or(self.all.len());
        if index == self.all.len() {
            self.all.push(Subagent {
                id: id.clone(),
                parent: self.by_name.get(&*data.tag("parentId")).copied(),
                has_run: false,
                first_line: line,
                line_numbers: Vec::new(),
                stamp: Hash::default(),
            });
        }
        self.by_name.extend(names.into_iter().map(|name| (name, index)));

        let subagent = &mut self.all[index];
        subagent.has_run |=
            matches!(&*event.tag("type"), "user.message" | "assistant.message" | "session.usage_record");
        subagent.stamp = Hash::of_parts(&[&subagent.stamp.0, event.get("data").text().as_bytes()]);
        subagent.line_numbers.push(line.line + 1);
    }
}

impl Subagent {
    fn into_input(self, log: &Input, start: &str) -> Input {
        let stamp = Hash::of_parts(&[&self.stamp.0, start.as_bytes()]);
        let (path, log, start) = (log.path.clone(), log.clone(), start.to_owned());
        Input::lazy(path, stamp, Arc::new(move || self.lines(&log, &start)))
    }

    /// Damage is left out, since the session's own reading reports it.
    fn lines(&self, log: &Input, start: &str) -> Result<Vec<u8>> {
        let (mut lines, mut text) = (Lines::open_at(log, self.first_line)?, start.to_owned());
        while Some(&lines.place().line) < self.line_numbers.last() && lines.advance()? {
            if self.line_numbers.binary_search(&lines.place().line).is_ok() {
                lines.with_records(|_, events| {
                    let is_subagents =
                        |logged: &&Object<'_>| !event::subagent_names(logged, &logged.get("data").object()).is_empty();
                    for event in events.iter().filter(is_subagents) {
                        text.extend([event.keeping(|_| true).text(), "\n"]);
                    }
                });
            }
        }
        Ok(text.into_bytes())
    }
}
