//! Writes the note that tells the next model what has happened, such as a change of agent or of folder. What the user
//! should know of that is added to the losses.

use crate::model::attribute::key;
use crate::model::shell_quoting;
use crate::service::conversation::window::Fitted;
use std::ops::ControlFlow;
use std::path::Path;

use super::{Export, Purpose};
use crate::agents;
use crate::agents::kit::{Losses, WorkSummary};
use crate::model::content::excerpt;
use crate::model::error::Result;
use crate::model::project;
use crate::model::window::Window;
use crate::service::agent_configs::{AgentConfigs, origin_agent};

const MOST_FILES: usize = 40;

#[derive(Clone, Copy)]
pub enum Occasion {
    Conversion {
        is_too_long: bool,
        is_redacted: bool,
    },
    /// The agent has the first `known` conversation records, and the note comes after those.
    Return {
        known: u64,
        is_moved: bool,
    },
}

impl Export<'_> {
    /// Returns `None` if there is nothing to tell: the agent has done all the work itself, in this folder, and gets all
    /// of it.
    pub(super) fn note(&self, occasion: Occasion, window: &Fitted<'_>, losses: &mut Losses) -> Result<Option<String>> {
        if matches!(self.target.purpose, Purpose::Lines) {
            return Ok(None);
        }
        let cwd = self.target.cwd.as_deref().unwrap_or_default();
        let workers = self.other_workers(occasion)?;
        let old_cwd =
            self.reader.attributes(&self.tree[0].id)?.into_iter().rfind(|it| it.key == key::CWD && it.at.is_none());
        let old_cwd = old_cwd.and_then(|old| old.value.node().string()).or(self.session.cwd.clone());
        let old_cwd = old_cwd.filter(|old| project::key(old) != project::key(cwd));

        let mut lines = Vec::new();
        if !workers.is_empty() {
            let turns = if matches!(occasion, Occasion::Return { .. }) {
                "The next turns were"
            } else {
                "The earlier work was"
            };
            lines.push(format!(
                "{turns} done in {}, whose tools you may not have. Go on with your own.",
                workers.join(" and ")
            ));
        }
        if !matches!(occasion, Occasion::Return { is_moved: false, .. }) {
            lines.extend(old_cwd.map(|old| {
                format!("The project has moved from {old} to {cwd}. Earlier paths may name the old folder.")
            }));
        }
        if lines.is_empty() && matches!(occasion, Occasion::Return { is_moved: true, .. }) {
            lines.push(format!("The project is now in {cwd}. Earlier paths may name another folder."));
        }
        if matches!(occasion, Occasion::Conversion { is_too_long: true, .. }) {
            lines.push(
                "It was too long to pass on whole, so old tool output is shortened or the oldest turns are left out."
                    .to_owned(),
            );
        }
        if lines.is_empty() {
            return Ok(None);
        }
        if matches!(occasion, Occasion::Conversion { is_redacted: false, .. }) {
            let id = shell_quoting::quote(self.tree[0].id.as_str());
            lines
                .push(format!("`threadkeep show {id} --full` prints the whole history. It can be long, so search it."));
        }
        if !workers.is_empty() {
            lines.extend(self.unread_rules(Path::new(cwd), losses));
        }
        if !workers.is_empty() || matches!(occasion, Occasion::Conversion { .. }) {
            lines.extend(self.describe_work(window, losses)?);
        }
        Ok(Some(format!("[Note from Threadkeep, which has carried this session here]\n{}", lines.join("\n"))))
    }

    /// The other agents and frontends whose turns the agent is given now.
    fn other_workers(&self, occasion: Occasion) -> Result<Vec<String>> {
        let (id, mut workers) = (&self.tree[0].id, Vec::new());
        let known = match occasion {
            Occasion::Return { known, .. } => known,
            Occasion::Conversion { .. } => {
                let client = || self.session.client.as_deref().map_or("another program".to_owned(), excerpt);
                let origin = self.session.origin.as_ref().and_then(|origin| agents::named(&origin.format));
                let first = origin_agent(self.reader, id)?
                    .map(|origin| origin.display_name())
                    .or(origin.map(|it| it.display_name()));
                workers.push(first.map_or_else(client, str::to_owned));
                0
            }
        };
        for agent in AgentConfigs::load(self.reader, id)?.with_turns_after(known) {
            let name = agent.display_name().to_owned();
            if !workers.contains(&name) {
                workers.push(name);
            }
        }
        workers.retain(|name| name != self.target.program.display_name());
        Ok(workers)
    }

    /// Speaks up if the project has rules for other agents, and none for this one.
    fn unread_rules(&self, cwd: &Path, losses: &mut Losses) -> Option<String> {
        let is_there = |name: &str| cwd.join(name).is_file();
        let read_by_agent = self.target.program.rules_files();
        if read_by_agent.iter().any(|name| is_there(name)) {
            return None;
        }
        let other = agents::programs().flat_map(|program| program.rules_files()).find(|name| is_there(name))?;
        let (agent, wanted) = (self.target.program.display_name(), read_by_agent.first()?);
        losses.add_notable(format!(
            "the project's rules are in {other}, and {agent} reads {wanted}; copy or link the file"
        ));
        Some(format!("The project's rules are in {other}. Read that file first."))
    }

    /// The todos and the files as they are after the last turn. The history before a summary counts too.
    fn describe_work(&self, window: &Fitted<'_>, losses: &mut Losses) -> Result<Vec<String>> {
        let mut work = WorkSummary::new(agents::tools());
        let (held_from, held) = window.held_end();
        self.reader.each_entry(self.log(), Window::starting_at(0, held_from, None).runs(), |entry| {
            // Looking for the word is much quicker than decoding each entry.
            let text = entry.text.as_str();
            if !entry.excluded
                && (text.contains("\"toolCall\"") || work.awaits_result() && text.contains("\"toolResult\""))
            {
                work.follow(&entry.decode()?);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        for entry in held {
            work.follow(entry);
        }

        let todos = work.open_todos();
        let files = work.changed_files();
        let mut lines = Vec::new();
        if !todos.is_empty() {
            let agent = self.target.program.display_name();
            losses.add_notable(format!(
                "the open todos ({}) are in a note for the model, and not in {agent}'s own list",
                todos.len()
            ));
            lines.push("Todos that are open after the last turn:".to_owned());
            lines.extend(
                todos
                    .iter()
                    .map(|(text, is_started)| format!("- {text}{}", if *is_started { " (started)" } else { "" })),
            );
        }
        if !files.is_empty() {
            lines.push("Files that were changed, the latest first:".to_owned());
            lines.extend(files.iter().take(MOST_FILES).map(|path| format!("- {path}")));
            if files.len() > MOST_FILES {
                lines.push(format!("- and {} more", files.len() - MOST_FILES));
            }
        }
        Ok(lines)
    }
}
