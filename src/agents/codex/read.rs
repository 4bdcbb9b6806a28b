//! Reads a thread's rollouts in order, each after the part of another that it continues.

use std::collections::HashMap;
use std::ops::ControlFlow;

use super::history::{Context, History};
use super::rollout::{Base, Rollout};
use super::settings::Settings;
use super::site::last_name;
use super::usage::Counter;
use super::{BOOKKEEPING, Codex, INDEX, item, meta_of};
use crate::agents::Agent;
use crate::agents::kit::{Added, AgentCopy, Transcript};
use crate::model::attribute::{ForkOrigin, key};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::{Node, Object};
use crate::model::time::Time;
use crate::model::usage::{Tokens, Usage};

/// History is copied in one go, so a longer pause than this between records ends it.
const COPY_PAUSE_MILLIS: i64 = 1000;

pub fn read(transcript: &mut Transcript<'_>, copy: &AgentCopy) -> Result<()> {
    let mut lineage = HashMap::new();
    for source in copy.sources.iter().filter(|source| source.path.as_str() != INDEX) {
        let rollout = Rollout::open(source.input.clone(), last_name(source.path.as_str()), None)?;
        let rollout = rollout.map_err(|why| source.input.refuse(None, why))?;
        lineage.entry(rollout.id.clone()).or_insert(rollout);
    }
    // The thread's own files. The first sorts first, and segment ids start with their time.
    let mut segments: Vec<_> = lineage.values().filter(|rollout| rollout.thread == copy.native_id).collect();
    segments.sort_by_key(|segment| (segment.is_segment(), &segment.id));

    let mut reader = Reader::default();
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

    let origin = header.and_then(|header| header.forked_from.as_ref()).filter(|_| !reader.history.is_subagent);
    for segment in segments {
        let unread = |base: &&Base| !reader.has_read(base);
        let bases = std::iter::successors(segment.base().filter(unread), |base| {
            lineage.get(&base.rollout)?.base().filter(unread)
        });
        // Kept sources come from outside, and may continue each other in a circle.
        for base in bases.take(lineage.len()).collect::<Vec<_>>().into_iter().rev() {
            let Some(ancestor) = lineage.get(&base.rollout) else { continue };
            reader.rollout(transcript, ancestor, Some(base.end))?;
        }
        if let Some(origin) = origin {
            let entry_id = segment.base().and(transcript.tip()).map(|tip| transcript.id(tip));
            let session_id = SessionId::imported(Codex.name(), origin, "");
            transcript.set_once(key::FORKED_FROM, &ForkOrigin { session_id, entry_id });
        }
        reader.rollout(transcript, segment, None)?;
    }
    Ok(())
}

/// How far a rollout has been read.
#[derive(Default)]
struct Progress {
    /// Each new tip, with the first ordinal that follows it.
    tips: Vec<(u64, Option<Added>)>,
    next_ordinal: u64,
    is_whole: bool,
}

#[derive(Default)]
struct Reader {
    history: History,
    settings: Settings,
    counter: Counter,
    progress: HashMap<String, Progress>,
    /// While another thread's records are being read from this one's file, the time of the last.
    copying: Option<Time>,
}

impl Reader {
    fn has_read(&self, base: &Base) -> bool {
        self.progress.get(&base.rollout).is_some_and(|read| read.is_whole || read.next_ordinal >= base.end)
    }

    /// Reads one of the thread's own files, or an ancestor up to the ordinal `end`.
    fn rollout(&mut self, transcript: &mut Transcript<'_>, rollout: &Rollout, end: Option<u64>) -> Result<()> {
        // Without its first record, all that can be done is to go on from the file before.
        if rollout.header.is_some() {
            transcript.rewind(rollout.base().and_then(|base| self.tip_at(base)))?;
        }
        let mut read = Progress { tips: vec![(0, transcript.tip())], next_ordinal: 0, is_whole: end.is_none() };
        let is_past = |ordinal| end.is_some_and(|end| ordinal >= end);
        self.copying = None;
        transcript.read_lines_until(&rollout.input, |transcript, record| {
            let ordinal = record.get("ordinal").u64().unwrap_or(read.next_ordinal);
            read.next_ordinal = ordinal.saturating_add(1);
            if !is_past(ordinal) {
                transcript.inheriting = self.is_copy(rollout, record, ordinal) || end.is_some();
                self.record(transcript, rollout, record)?;
                if read.tips.last().is_none_or(|(_, tip)| *tip != transcript.tip()) {
                    read.tips.push((read.next_ordinal, transcript.tip()));
                }
            }
            // What an ancestor gained later, damage included, is no part of this thread.
            Ok(if is_past(read.next_ordinal) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        if let Some(end) = end.filter(|&end| read.next_ordinal < end) {
            return Err(rollout
                .input
                .refuse(None, format!("a fork continues its first {end} records, but it has fewer")));
        }
        self.progress.insert(rollout.id.clone(), read);
        Ok(())
    }

    fn tip_at(&self, base: &Base) -> Option<Added> {
        self.progress.get(&base.rollout)?.tips.iter().rfind(|(ordinal, _)| *ordinal <= base.end)?.1
    }

    /// Whether a subagent or a legacy fork copied `record` from its origin.
    fn is_copy(&mut self, rollout: &Rollout, record: &Object<'_>, ordinal: u64) -> bool {
        if let Some(start) = rollout.header.as_ref().and_then(|header| header.own_start) {
            return ordinal < start;
        }
        let at = || record.get("timestamp").time().unwrap_or_default();
        if meta_of(record).is_some_and(|meta| meta.tag("id") != rollout.thread) {
            self.copying = Some(at());
        } else if let Some(before) = self.copying.take() {
            let payload = record.get("payload").object();
            let is_own = payload.tag("thread_id") == rollout.thread
                || is_younger(&payload.tag("turn_id"), &rollout.thread)
                || at().millis() - before.millis() > COPY_PAUSE_MILLIS;
            self.copying = (!is_own).then(at);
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
            ("event_msg", "thread_rolled_back") => {
                self.history.roll_back(transcript, payload.get("num_turns").u64().unwrap_or(0))
            }
            ("event_msg", "thread_name_updated") if !transcript.inheriting => {
                transcript.set(key::TITLE, &payload.get("thread_name").string());
                Ok(())
            }
            ("event_msg", "token_count") => {
                let tokens = self.counter.running_total(&payload);
                self.count(transcript, tokens, payload.get("model"), at)
            }
            ("token_usage_record", _) => {
                let tokens = self.counter.request(&payload);
                self.count(transcript, tokens, payload.get("model"), at)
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

    fn configure(&mut self, transcript: &mut Transcript<'_>, fields: &Object<'_>, at: Option<Time>) -> Result<()> {
        self.settings.update(fields);
        transcript.configure(self.settings.config(), at)
    }

    fn count(
        &self,
        transcript: &mut Transcript<'_>,
        tokens: Option<Tokens>,
        model: Node<'_>,
        at: Option<Time>,
    ) -> Result<()> {
        let Some(tokens) = tokens.filter(|tokens| !tokens.is_zero()) else { return Ok(()) };
        transcript.usage(Usage { model: model.string().or_else(|| self.settings.model.clone()), ..tokens.into() }, at)
    }
}

/// Whether both ids are of the kind that starts with its time, and `id` was made later.
fn is_younger(id: &str, than: &str) -> bool {
    let timed = |id| uuid::Uuid::try_parse(id).ok().filter(|id| id.get_version_num() == 7);
    timed(id).zip(timed(than)).is_some_and(|(id, than)| id > than)
}
