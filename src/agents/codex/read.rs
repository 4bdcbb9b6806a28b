//! Reads a thread's rollouts in order, each after the part of another that it continues.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::history::{Context, History};
use super::rollout::{Base, Rollout};
use super::search_root::last_name;
use super::settings::Settings;
use super::usage::Counter;
use super::{BOOKKEEPING, Codex, INDEX, item, meta_of};
use crate::agents::Agent;
use crate::agents::kit::{AddedEntry, AgentCopy, ReaderState, Source, Table, Transcript};
use crate::formats::lines::Lines;
use crate::model::attribute::{ForkOrigin, key};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::{Node, Object};
use crate::model::time::Time;
use crate::model::usage::{Tokens, Usage};

/// History is copied in one go, so a longer pause than this between records ends it.
const COPY_PAUSE_MILLIS: i64 = 1000;

pub fn read(transcript: &mut Transcript<'_>, copy: &AgentCopy) -> Result<()> {
    let open = |source: &Source| {
        Rollout::open(source.input.clone(), last_name(source.path.as_str()), None)?
            .map_err(|why| source.input.refuse(None, why))
    };
    let rollouts =
        copy.sources.iter().filter(|source| source.path.as_str() != INDEX).map(open).collect::<Result<Vec<_>>>()?;
    let Some((newest, others)) = rollouts.split_first() else { return Ok(()) };
    // The thread's own files, oldest first. Segment ids start with their time.
    let mut segments =
        Vec::from_iter(others.iter().filter(|other| other.thread == newest.thread && other.id != newest.id));
    segments.sort_by_key(|segment| (segment.is_segment(), &segment.id));
    segments.push(newest);

    let start = |transcript: &mut Transcript<'_>| Reader::up_to_newest(transcript, &segments, &rollouts);
    transcript.read_main_file(&newest.input, start, |reader, transcript, record| {
        reader.line(transcript, newest, record, None)
    })?;
    Ok(())
}

/// How far a rollout has been read.
#[derive(Default)]
struct Progress {
    /// Each new tip, with the first ordinal that follows it.
    tips: Vec<(u64, Option<AddedEntry>)>,
    next_ordinal: u64,
    is_whole: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Reader {
    thread: String,
    history: History,
    settings: Settings,
    counter: Counter,
    /// By rollout id. A bookmark need not save it, because it is used only before the newest file is read.
    #[serde(skip)]
    progress: HashMap<String, Progress>,
    next_ordinal: u64,
    /// While another thread's records are being read from this one's file, the time of the last.
    copying: Option<Time>,
}

impl ReaderState for Reader {
    fn tables(&mut self) -> Vec<&mut dyn Table> {
        self.history.tables().into_iter().chain([self.counter.responses.table()]).collect()
    }
}

impl Reader {
    fn has_read(&self, base: &Base) -> bool {
        self.progress.get(&base.rollout).is_some_and(|read| read.is_whole || read.next_ordinal >= base.end)
    }

    /// Reads all that comes before the last of `segments`.
    fn up_to_newest(transcript: &mut Transcript<'_>, segments: &[&Rollout], all: &[Rollout]) -> Result<Self> {
        let mut reader = Self { thread: segments[0].thread.clone(), ..Self::default() };
        let header = segments.iter().find_map(|segment| segment.header.as_ref());
        if let Some(header) = header {
            transcript.set(key::CREATED_AT, &header.started_at.as_ref().map(Time::normalized));
            transcript.set(key::CWD, &header.cwd);
            reader.counter.is_fork = header.forked_from.is_some();
        }
        if let Some(spawn) = segments.iter().find_map(|segment| segment.spawn()) {
            transcript.set_once(key::PARENT, &SessionId::imported(Codex.name(), &spawn.parent, ""));
            transcript.set(key::PERSONA, &spawn.role);
            transcript.set(key::AUTO_TITLE, &spawn.task);
            reader.history.is_subagent = true;
        }
        // Codex started this thread for a job of its own, and does not say for which session. It is archived, to keep
        // it out of the user's list.
        if !reader.history.is_subagent
            && let Some(job) = header.and_then(|header| header.job.as_ref())
        {
            transcript.set(key::ARCHIVED, &true);
            transcript.set(key::PERSONA, job);
            transcript.set(key::AUTO_TITLE, job);
            reader.history.is_subagent = true;
        }
        let origin = match header {
            Some(header) if !reader.history.is_subagent => header.forked_from.as_ref(),
            _ => None,
        };
        let rollout_of = |base: &Base| all.iter().find(|rollout| rollout.id == base.rollout);
        for (index, segment) in segments.iter().enumerate() {
            let unread = |base: &&Base| !reader.has_read(base);
            let bases =
                std::iter::successors(segment.base().filter(unread), |base| rollout_of(base)?.base().filter(unread));
            // Kept sources come from outside, and may continue each other in a circle.
            for base in bases.take(all.len()).collect::<Vec<_>>().into_iter().rev() {
                if let Some(ancestor) = rollout_of(base) {
                    reader.rollout(transcript, ancestor, Some(base.end))?;
                }
            }
            if let Some(origin) = origin {
                let entry_id = segment.base().and(transcript.tip()).map(|tip| transcript.id(tip));
                let session_id = SessionId::imported(Codex.name(), origin, "");
                transcript.set_once(key::FORKED_FROM, &ForkOrigin { session_id, entry_id });
            }
            let is_newest = index + 1 == segments.len();
            if is_newest {
                reader.rewind_to_start_of(transcript, segment)?
            } else {
                reader.rollout(transcript, segment, None)?
            }
        }
        Ok(reader)
    }

    /// Goes to where `rollout` starts.
    fn rewind_to_start_of(&mut self, transcript: &mut Transcript<'_>, rollout: &Rollout) -> Result<()> {
        (self.copying, self.next_ordinal) = (None, 0);
        // Without its first record, all that can be done is to go on from the file before.
        match rollout.header {
            Some(_) => transcript.rewind(rollout.base().and_then(|base| self.tip_at(base))),
            None => Ok(()),
        }
    }

    /// Reads one of the thread's own files, or an ancestor up to the ordinal `end`.
    fn rollout(&mut self, transcript: &mut Transcript<'_>, rollout: &Rollout, end: Option<u64>) -> Result<()> {
        self.rewind_to_start_of(transcript, rollout)?;
        let (mut lines, mut tips) = (Lines::open(&rollout.input)?, vec![(0, transcript.tip())]);
        // What an ancestor gained later, damage included, is no part of this thread.
        while end.is_none_or(|end| self.next_ordinal < end) && lines.advance()? {
            transcript.read_line(&lines, |transcript, record| {
                self.line(transcript, rollout, record, end)?;
                if tips.last().is_none_or(|(_, tip)| *tip != transcript.tip()) {
                    tips.push((self.next_ordinal, transcript.tip()));
                }
                Ok(())
            })?;
        }
        if let Some(end) = end.filter(|&end| self.next_ordinal < end) {
            let why = format!("a fork continues its first {end} records, but it has fewer");
            return Err(rollout.input.refuse(None, why));
        }
        self.progress
            .insert(rollout.id.clone(), Progress { tips, next_ordinal: self.next_ordinal, is_whole: end.is_none() });
        Ok(())
    }

    fn line(
        &mut self,
        transcript: &mut Transcript<'_>,
        rollout: &Rollout,
        record: &Object<'_>,
        end: Option<u64>,
    ) -> Result<()> {
        let ordinal = record.get("ordinal").u64().unwrap_or(self.next_ordinal);
        self.next_ordinal = ordinal.saturating_add(1);
        if end.is_some_and(|end| ordinal >= end) {
            return Ok(());
        }
        transcript.set_inheriting(self.is_copy(rollout, record, ordinal) || end.is_some());
        self.record(transcript, rollout, record)
    }

    fn tip_at(&self, base: &Base) -> Option<AddedEntry> {
        self.progress.get(&base.rollout)?.tips.iter().rfind(|(ordinal, _)| *ordinal <= base.end)?.1
    }

    /// Whether a subagent or a legacy fork copied `record` from its origin.
    fn is_copy(&mut self, rollout: &Rollout, record: &Object<'_>, ordinal: u64) -> bool {
        if let Some(start) = rollout.header.as_ref().and_then(|header| header.first_uncopied_ordinal) {
            return ordinal < start;
        }
        let at = || record.get("timestamp").time().unwrap_or_default();
        if meta_of(record).is_some_and(|meta| meta.tag("id") != rollout.thread) {
            self.copying = Some(at());
        } else if let Some(before) = self.copying.take() {
            let payload = record.get("payload").object();
            let is_this_threads = payload.tag("thread_id") == rollout.thread
                || is_younger(&payload.tag("turn_id"), &rollout.thread)
                || at().millis() - before.millis() > COPY_PAUSE_MILLIS;
            self.copying = (!is_this_threads).then(at);
        }
        self.copying.is_some()
    }

    fn record(&mut self, transcript: &mut Transcript<'_>, rollout: &Rollout, record: &Object<'_>) -> Result<()> {
        if let Some(meta) = meta_of(record) {
            if meta.tag("id") == rollout.thread {
                self.settings.update(&meta);
            }
            return Ok(());
        }
        let (kind, payload, at) = (record.tag("type"), record.get("payload").object(), record.get("timestamp").time());
        match (&*kind, &*payload.tag("type")) {
            ("response_item", _) => self.item(transcript, rollout, &payload, record.get("synthetic").bool(), at),
            (kind, _) if item::BARE.contains(&kind) => self.item(transcript, rollout, record, None, at),
            ("compacted", _) => {
                let context = Context { entry_seed: &rollout.entry_seed, provider: self.settings.provider(), at };
                self.history.compact(transcript, &context, &payload)
            }
            ("turn_context", _) => {
                transcript.set_once(key::CWD, &payload.get("cwd").string());
                self.configure(transcript, &payload, at)
            }
            ("event_msg", "thread_settings_applied") => {
                self.configure(transcript, &payload.get("thread_settings").object(), at)
            }
            ("event_msg", "user_message") => self.history.prompts.shown_prompt(transcript, &payload.tag("message")),
            ("event_msg", "agent_message") => self.history.prompts.reject_guesses(transcript),
            ("event_msg", "item_completed") => self.shown_item(transcript, &payload.get("item").object()),
            ("event_msg", "thread_rolled_back") => {
                self.history.roll_back(transcript, payload.get("num_turns").u64().unwrap_or(0))
            }
            ("event_msg", "thread_name_updated") if !transcript.is_inheriting() => {
                transcript.set(key::TITLE, &payload.get("thread_name").string());
                Ok(())
            }
            ("event_msg", "token_count") => {
                let tokens = self.counter.running_total(&payload);
                // A copied record has neither its original's time nor its id, so it gets none.
                if transcript.is_inheriting() && rollout.thread == self.thread {
                    return self.count(transcript, tokens, None, payload.get("model"), None);
                }
                let reply_id = format!("{}/{}", rollout.entry_seed, self.next_ordinal);
                self.count(transcript, tokens, Some(reply_id), payload.get("model"), at)
            }
            ("token_usage_record", _) => {
                let tokens = self.counter.request(&payload);
                self.count(transcript, tokens, payload.get("response_id").string(), payload.get("model"), at)
            }
            (kind, _) => {
                if !BOOKKEEPING.contains(&kind) && !record.has("record_type") {
                    transcript.unknown(kind);
                }
                Ok(())
            }
        }
    }

    fn item(
        &mut self,
        transcript: &mut Transcript<'_>,
        rollout: &Rollout,
        native: &Object<'_>,
        synthetic: Option<bool>,
        at: Option<Time>,
    ) -> Result<()> {
        // A file need not record any settings.
        transcript.configure(self.settings.config(), at.clone())?;
        let context = Context { entry_seed: &rollout.entry_seed, provider: self.settings.provider(), at };
        self.history.add(transcript, &context, native, synthetic)
    }

    /// Paginated rollouts have these events in place of `user_message` and `agent_message`.
    fn shown_item(&mut self, transcript: &mut Transcript<'_>, item: &Object<'_>) -> Result<()> {
        match &*item.tag("type") {
            "UserMessage" => {
                let typed = item.get("content").array().into_iter().find_map(|part| part.object().get("text").string());
                self.history.prompts.shown_prompt(transcript, &typed.unwrap_or_default())
            }
            "AgentMessage" => self.history.prompts.reject_guesses(transcript),
            _ => Ok(()),
        }
    }

    fn configure(&mut self, transcript: &mut Transcript<'_>, fields: &Object<'_>, at: Option<Time>) -> Result<()> {
        self.settings.update(fields);
        transcript.configure(self.settings.config(), at)
    }

    fn count(
        &self,
        transcript: &mut Transcript<'_>,
        tokens: Option<Tokens>,
        reply_id: Option<String>,
        model: Node<'_>,
        at: Option<Time>,
    ) -> Result<()> {
        let Some(tokens) = tokens.filter(|tokens| !tokens.is_zero()) else { return Ok(()) };
        let model = model.string().or_else(|| self.settings.model.clone());
        transcript.usage(Usage { model, reply_id, ..tokens.into() }, at)
    }
}

/// Whether both ids are of the kind that starts with its time, and `id` was made later.
fn is_younger(id: &str, than: &str) -> bool {
    let timed = |id| uuid::Uuid::try_parse(id).ok().filter(|id| id.get_version_num() == 7);
    timed(id).zip(timed(than)).is_some_and(|(id, than)| id > than)
}
