//! Writes a session as a trajectory, with its subagents embedded and one step a line.

use std::io::Write;

use super::files::EMBEDDED;
use super::steps::{self, Origin, Step, Steps};
use super::{Atif, COPIED, VERSION, media, metrics};
use crate::agents::Agent;
use crate::agents::kit::{ExportedSessions, History, Losses, Member};
use crate::formats::output::write_failed;
use crate::formats::page::tool::is_result_of_subagent;
use crate::model::config::Config;
use crate::model::content::{Content, Part};
use crate::model::entry::{Entry, Item, Role};
use crate::model::error::{Error, Result};
use crate::model::json::{Json, Members, object};
use crate::model::session::Session;
use crate::model::time::Time;
use crate::model::usage::{Totals, Usd};

pub fn write(exported: &mut dyn ExportedSessions, out: &mut dyn Write) -> Result<Losses> {
    let members = exported.members();
    Writer { exported, members: &members, out, losses: Losses::default() }.write()
}

struct Writer<'a> {
    exported: &'a mut dyn ExportedSessions,
    members: &'a [Member],
    out: &'a mut dyn Write,
    losses: Losses,
}

impl Writer<'_> {
    fn write(mut self) -> Result<Losses> {
        if self.members[0].session.entry_count == 0 {
            return Err(Error::export("the session is empty, and a trajectory needs at least one step"));
        }
        self.trajectory(0)?;
        self.put("\n")?;
        Ok(self.losses)
    }

    fn trajectory(&mut self, index: usize) -> Result<()> {
        let subagents: Vec<_> = self.subagents_of(index).collect();
        self.put("{\n")?;
        for (key, value) in Json::of(&header(&self.members[index].session)).node().object().iter() {
            self.put(&format!("{}: {},\n", Json::of(key), value.text()))?;
        }
        let step_count = self.steps(index, &subagents)?;
        self.put(&format!(",\n\"final_metrics\": {}", Json::of(&self.final_metrics(index, step_count))))?;
        if !subagents.is_empty() {
            self.put(&format!(",\n\"{EMBEDDED}\": ["))?;
            for (count, &subagent) in subagents.iter().enumerate() {
                self.put(if count == 0 { "\n" } else { ",\n" })?;
                self.trajectory(subagent)?;
            }
            self.put("\n]")?;
        }
        self.put("\n}")
    }

    /// Returns how many it has written.
    fn steps(&mut self, index: usize, subagents: &[usize]) -> Result<usize> {
        let history = self.exported.history(index)?;
        let steps = steps::of(&history, &mut self.losses);
        self.put("\"steps\": [")?;
        for (count, step) in steps.all.iter().enumerate() {
            let fields = object! {"step_id": count + 1}.and(self.step(step, &steps, &history, subagents)?);
            self.put(if count == 0 { "\n" } else { ",\n" })?;
            self.put(Json::of(&fields).text())?;
        }
        if steps.all.is_empty() {
            // ATIF wants at least one.
            self.put(&format!("\n{}", Json::of(&object! {"step_id": 1, "source": "system", "message": ""})))?;
        }
        self.put("\n]").map(|()| steps.all.len().max(1))
    }

    fn step(&mut self, step: &Step, steps: &Steps, history: &History, subagents: &[usize]) -> Result<Members> {
        let (first, context) = (&history.entries[step.entries[0]], &history.entry_contexts[step.entries[0]]);
        let was_copied = first.meta.as_ref().is_some_and(|meta| meta.node().object().get(COPIED).is_true());
        let is_copied = was_copied || step.origin != Origin::Original;
        // A repeated prompt must not count as one that was typed again.
        let is_synthetic =
            matches!(first.item, Item::Message { synthetic: true, .. }) || step.origin == Origin::Repeated;
        let mut extra = object! {"synthetic": is_synthetic.then_some(true), "partial": first.partial.then_some(true)};
        let fields = match &first.item {
            _ if steps::is_of_reply(first) => {
                let usage = step.usage.as_ref();
                // The trajectory that a step was copied from already counts its usage.
                let counted_usage = if is_copied { None } else { usage };
                let metrics = counted_usage.map(|usage| {
                    let extra = object! {"reply_id": usage.reply_id};
                    metrics::OF_STEP.write(usage.tokens(), usage.cost_usd.map(Usd::amount), extra)
                });
                let model = usage.and_then(|usage| usage.model.as_ref()).or(context.model.as_ref());
                let reply = self.reply(step, steps, &history.entries, subagents)?;
                object! {"source": "agent", "model_name": model}.and(reply).with("metrics", &metrics)
            }
            Item::Message { role: Role::User, content, .. } => {
                object! {"source": "user", "message": self.content(&[content])?}
            }
            Item::Anchor { content, .. } if first.item.as_handoff().is_some() => {
                extra = extra.with("context_management", &object! {"type": "compaction", "boundary": "replace"});
                let results = [object! {"content": self.content(&[content])?}];
                object! {"source": "system", "message": "Compacted", "observation": object! {"results": results}}
            }
            // Its call is not in the history.
            Item::ToolResult { .. } => {
                let results = [self.result(first, subagents)?];
                object! {"source": "system", "message": "", "observation": object! {"results": results}}
            }
            other => object! {"source": "system", "message": self.content(other.content().as_slice())?},
        };
        // ATIF's tools are written in Python, which cannot parse very early times.
        let timestamp = first.at.as_ref().filter(|at| at.millis() >= 0).map(Time::normalized);
        let end = object! {"is_copied_context": is_copied.then_some(true), "extra": extra.unless_empty()};
        Ok(object! {"timestamp": timestamp}.and(fields).and(end))
    }

    fn reply(&mut self, step: &Step, steps: &Steps, entries: &[Entry], subagents: &[usize]) -> Result<Members> {
        let (mut contents_of_reply, mut calls, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for position in &step.entries {
            let item = &entries[*position].item;
            contents_of_reply.extend(item.content());
            if let Item::ToolCall { call_id, name, input } = item {
                calls.push(call(call_id, name, input));
                if let Some(&result) = steps.result_of_call.get(position) {
                    results.push(object! {"source_call_id": call_id}.and(self.result(&entries[result], subagents)?));
                }
            }
        }
        Ok(object! {
            "message": self.content(&contents_of_reply)?,
            "reasoning_content": self.reasoning(&contents_of_reply),
            "tool_calls": (!calls.is_empty()).then_some(&calls),
            "observation": (!results.is_empty()).then(|| object! {"results": results}),
        })
    }

    fn result(&mut self, result: &Entry, subagents: &[usize]) -> Result<Members> {
        let mut sessions = subagents.iter().map(|&index| &self.members[index].session);
        let subagent = sessions.find(|session| is_result_of_subagent(result, session));
        let reference = subagent.map(|session| [object! {"trajectory_id": session.session_id}]);
        let is_error = matches!(result.item, Item::ToolResult { is_error: Some(true), .. });
        Ok(object! {
            "content": self.content(result.item.content().as_slice())?,
            "subagent_trajectory_ref": reference,
            "extra": is_error.then(|| object! {"is_error": true}),
        })
    }

    /// A string, or parts if there is an image or a sound.
    fn content(&mut self, contents: &[&Content]) -> Result<Json> {
        let (mut parts, mut texts) = (Vec::new(), Vec::new());
        let as_part = |texts: &mut Vec<String>| {
            let texts = std::mem::take(texts);
            (!texts.is_empty()).then(|| object! {"type": "text", "text": texts.join("\n")})
        };
        for content in contents {
            for block in content.blocks().iter() {
                match (&block.part, media::write(&block.part, self.exported)?) {
                    (_, Some(part)) => parts.extend(as_part(&mut texts).into_iter().chain([part])),
                    (Part::Image(media) | Part::File(media), None) => texts.push(self.losses.note_for(media)),
                    (Part::Opaque { .. }, None) => self.losses.add("a provider's own block is left out"),
                    (Part::Thinking(_), None) => {}
                    (text, None) => texts.push(text.to_text()),
                }
            }
        }
        if parts.is_empty() {
            return Ok(Json::of(&texts.join("\n")));
        }
        parts.extend(as_part(&mut texts));
        Ok(Json::of(&parts))
    }

    fn reasoning(&mut self, contents: &[&Content]) -> Option<String> {
        let mut texts = Vec::new();
        for content in contents {
            let Content::Blocks(blocks) = content else { continue };
            for block in blocks {
                if let Part::Thinking(thinking) = &block.part {
                    if thinking.signature.is_some() {
                        self.losses.add("a signature or encrypted reasoning is left out");
                    }
                    texts.extend(Some(thinking.text.as_str()).filter(|text| !text.is_empty()));
                }
            }
        }
        (!texts.is_empty()).then(|| texts.join("\n\n"))
    }

    /// In ATIF the tokens are the trajectory's own, while the cost is a real one and includes the subagents'.
    fn final_metrics(&self, index: usize, step_count: usize) -> Members {
        let (tokens, with_subagents) = (self.members[index].session.usage.tokens, self.cost_with_subagents(index));
        let cost = with_subagents.cost_usd.filter(|&cost| cost > 0.0 && !with_subagents.cost_incomplete);
        let (reported, estimated) = if with_subagents.cost_estimated { (None, cost) } else { (cost, None) };
        let has_subagents = self.subagents_of(index).next().is_some();
        let extra =
            object! {"estimated_cost_usd": estimated, "tokens_exclude_subagents": has_subagents.then_some(true)};
        let is_unknown = tokens.is_zero() && cost.is_none();
        let totals = if is_unknown {
            object! {}
        } else {
            metrics::OF_TRAJECTORY.write(tokens, reported, extra)
        };
        totals.with("total_steps", &step_count)
    }

    fn cost_with_subagents(&self, index: usize) -> Totals {
        let Member { session, pays_for_subagents, .. } = &self.members[index];
        if *pays_for_subagents {
            return session.usage;
        }
        self.subagents_of(index).map(|subagent| self.cost_with_subagents(subagent)).fold(session.usage, Totals::plus)
    }

    fn subagents_of(&self, index: usize) -> impl Iterator<Item = usize> {
        (index + 1..self.members.len()).filter(move |&other| self.members[other].parent == Some(index))
    }

    fn put(&mut self, text: &str) -> Result<()> {
        self.out.write_all(text.as_bytes()).map_err(write_failed)
    }
}

fn header(session: &Session) -> Members {
    let format = session.origin.as_ref().map(|origin| origin.format.as_str());
    // A session that was imported from ATIF keeps the agent's name that its trajectory had.
    let metadata = if format == Some(Atif.name()) { session.metadata.as_ref() } else { None };
    let imported = metadata.map(|metadata| metadata.node().object().get("agent").object()).unwrap_or_default();
    let name = imported.get("name").string();
    let provider = session.config.as_ref().and_then(Config::provider);
    let agent = object! {
        "name": name.as_deref().or(format).or(session.client.as_deref()).unwrap_or("unknown"),
        "version": imported.get("version").string().as_deref().unwrap_or("unknown"),
        "model_name": session.config.as_ref().and_then(Config::model),
        "extra": object! {"provider": provider}.unless_empty(),
    };
    let extra =
        object! {"title": session.display_title, "cwd": session.cwd, "redacted": session.redacted.then_some(true)};
    object! {
        "schema_version": VERSION,
        "session_id": session.session_id,
        "trajectory_id": session.session_id,
        "agent": agent,
        "extra": extra.unless_empty(),
    }
}

/// ATIF wants an object as the arguments, while some tools take plain text.
fn call(call_id: &str, name: &str, input: &Json) -> Members {
    let call = object! {"tool_call_id": call_id, "function_name": name};
    if input.text().starts_with('{') {
        return call.with("arguments", input);
    }
    call.with("arguments", &object! {"input": input}).with("extra", &object! {"arguments_wrapped": true})
}
