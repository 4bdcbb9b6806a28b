//! Gives an agent its *native files*: those that it already knows the session by, with any later turns added.
//!
//! They are either the agent's copy on this machine, or the files that an import has kept. Unlike a conversion, they
//! lose nothing.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::io::{self, Read};

use super::note_for_model::Occasion;
use super::{Draft, Export, FoundCopy, Purpose, SAME_AGENT_PERCENT, additions};
use crate::agents::kit::{AgentCopy, Input, Losses, Operand, ReturningSession};
use crate::agents::leaks;
use crate::formats::output::write_failed;
use crate::model::attribute::key;
use crate::model::config::Config;
use crate::model::error::{Error, Result};
use crate::model::fit::Size;
use crate::model::link::{Fit, Written};
use crate::model::project;
use crate::model::source::{SafePath, SourceInfo};
use crate::model::window::Window;
use crate::service::agent_configs::origin_agent;
use crate::service::conversation::window::Fitted;
use crate::service::import::copy::CopyState;
use crate::store::Log;

/// Files in the agent's format that hold the start of the session.
struct NativeFiles<'a> {
    native_id: String,
    main: (SafePath, Bytes<'a>),
    others: BTreeMap<SafePath, Bytes<'a>>,
    /// How many of the session's conversation records they hold.
    known: u64,
    /// The position of the first entry that they lack.
    start: u64,
    is_reconfigured: bool,
    is_moved: bool,
    /// Present if they are the agent's copy on this machine, and not the kept sources.
    found: Option<(&'a AgentCopy, &'a CopyState)>,
    agent_has_it: bool,
    losses: Losses,
}

enum Bytes<'a> {
    Kept(&'a Log, SourceInfo),
    OnDisk(Input),
}

impl<'a> Export<'a> {
    /// Returns `None` if no native files can be used, so that the session has to be converted.
    pub(super) fn reuse_native_files(&self, window: &Fitted<'_>) -> Result<Option<Draft>> {
        let copies = match self.target.purpose {
            Purpose::Lines => return Ok(None),
            Purpose::Export { .. } => &[],
            Purpose::Resume { copies } => copies,
        };
        let attempt = |native: Option<NativeFiles<'a>>| {
            let Some(native) = native else { return Ok(None) };
            let draft = self.write_native(native, window)?;
            Ok(draft.filter(|draft| self.endangered(draft).is_none()))
        };
        // A copy in this folder comes first. If that is the original, and behind, its kept files are next. Otherwise a
        // copy from another folder is, as it has more of the session in the agent's own words.
        let (elsewhere, here): (Vec<_>, Vec<_>) =
            copies.iter().partition(|copy| copy.state.as_ref().is_some_and(|state| state.is_moved));
        let original_is_here = here.iter().any(|copy| self.is_original(copy));
        let original = || self.kept_original(copies).and_then(attempt);
        let first_usable = |copies: Vec<&'a FoundCopy>| -> Result<Option<Draft>> {
            for copy in copies {
                if let Some(draft) = attempt(self.found_copy(copy)?)? {
                    return Ok(Some(draft));
                }
            }
            Ok(None)
        };
        if let Some(draft) = first_usable(here)? {
            return Ok(Some(draft));
        }
        if original_is_here {
            match original()? {
                Some(draft) => Ok(Some(draft)),
                None => first_usable(elsewhere),
            }
        } else {
            match first_usable(elsewhere)? {
                Some(draft) => Ok(Some(draft)),
                None => original(),
            }
        }
    }

    fn is_original(&self, copy: &FoundCopy) -> bool {
        self.session.origin.as_ref().is_some_and(|origin| origin.native_id == copy.tree.root.native_id)
    }

    /// The agent's copy, if it is current, or if we wrote it and it only lacks the latest turns.
    fn found_copy(&self, FoundCopy { tree, state }: &'a FoundCopy) -> Result<Option<NativeFiles<'a>>> {
        let (Some(state), Some(main)) = (state, tree.root.sources.first()) else { return Ok(None) };
        let start = if state.has_all {
            Some(self.log().state.tip.length)
        } else {
            additions::start(self.reader, self.log(), state.reached)?
        };
        let Some(start) = start else { return Ok(None) };
        let last_known = start.checked_sub(1).map(|last| self.reader.entry_at(self.log(), last)).transpose()?;
        let is_current = state.has_all && !state.is_reconfigured && !state.is_moved;
        let is_in_place = self.target.home.locate(main.path.as_str()) == std::path::Path::new(&main.input.path);
        let can_grow = state.written.is_some()
            && last_known.map(|entry| entry.id) == state.tip
            && (is_in_place || state.is_moved || self.target.program.layout().inbox.is_some());
        let others = tree.copies().flat_map(|copy| &copy.sources).skip(1);
        let others = others.filter(|source| state.is_moved && self.target.program.is_session_path(&source.path));
        Ok((is_current || can_grow).then(|| NativeFiles {
            native_id: tree.root.native_id.clone(),
            main: (main.path.clone(), Bytes::OnDisk(main.input.clone())),
            others: others.map(|source| (source.path.clone(), Bytes::OnDisk(source.input.clone()))).collect(),
            known: state.reached,
            start,
            is_reconfigured: state.is_reconfigured,
            is_moved: state.is_moved,
            found: Some((&tree.root, state)),
            agent_has_it: true,
            losses: Losses::default(),
        }))
    }

    /// The kept files of the whole tree, if the session came from this agent and has only gained turns since.
    fn kept_original(&self, copies: &[FoundCopy]) -> Result<Option<NativeFiles<'a>>> {
        let reader = self.reader;
        let log = &self.tree[0].log;
        let program = self.target.program;
        let is_from_it = origin_agent(reader, &self.tree[0].id)?.is_some_and(|origin| origin.name() == program.name());
        if !is_from_it {
            return Ok(None);
        }
        let Some(origin) = &self.session.origin else { return Ok(None) };
        let main = self.native_sources(log)?.into_iter().find_map(|source| Some((source.covers?, source)));
        let Some((covers, main)) = main else { return Ok(None) };
        let Some(start) = additions::start(reader, log, covers.records)? else { return Ok(None) };

        // The agent may have moved the session itself, so we go by the last folder that its files named. Such a value
        // has no time.
        let attributes = reader.attributes(&self.session.session_id)?;
        let recorded_cwd = attributes.iter().rfind(|each| each.key == key::CWD && each.at.is_none());
        let wanted = self.target.cwd.as_deref().map(project::key);
        let is_moved = recorded_cwd.is_some_and(|cwd| cwd.value.node().str().as_deref().map(project::key) != wanted);
        let mut found = copies.iter().filter(|copy| self.is_original(copy)).peekable();
        let agent_has_it = found.peek().is_some();
        let has_gone_on = |copy: &FoundCopy| copy.state.as_ref().is_none_or(|it| it.written.is_some() && !it.is_moved);
        if found.any(has_gone_on) {
            return Ok(None);
        }

        let mut losses = Losses::default();
        if attributes.iter().any(|each| each.key == key::TITLE && each.at.is_some()) {
            losses.add("the title given here is not in the agent's own files");
        }
        Ok(Some(NativeFiles {
            native_id: origin.native_id.clone(),
            others: self.kept_besides(&main, &mut losses)?,
            main: (main.path.clone(), Bytes::Kept(log, main)),
            known: covers.records,
            start,
            is_reconfigured: covers.config != self.session.config.as_ref().map(Config::hash),
            is_moved,
            found: None,
            agent_has_it,
            losses,
        }))
    }

    fn kept_besides(&self, main: &SourceInfo, losses: &mut Losses) -> Result<BTreeMap<SafePath, Bytes<'a>>> {
        let mut others = BTreeMap::new();
        for (index, member) in self.tree.iter().enumerate() {
            let native = self.native_sources(&member.log)?;
            // A subagent's lines may lie in its session's file, so its own source need not be one to write.
            let kept = self.reader.sources(&member.log)?;
            let covers = kept.iter().filter(|source| source.name.is_original()).find_map(|source| source.covers);
            if index > 0 && covers.is_none_or(|covers| covers.records != member.log.state.conversation_length) {
                losses.add("what was added to a subagent here is left out");
            }
            for source in native.into_iter().filter(|source| source.path != main.path) {
                // Members may have kept one shared file at different lengths.
                if !matches!(others.get(&source.path), Some(Bytes::Kept(_, other)) if other.size >= source.size) {
                    others.insert(source.path.clone(), Bytes::Kept(&member.log, source));
                }
            }
        }
        Ok(others)
    }

    /// The kept files that may be written for this agent.
    fn native_sources(&self, log: &Log) -> Result<Vec<SourceInfo>> {
        let mut sources = self.reader.sources(log)?;
        sources.retain(|source| self.target.program.is_session_path(&source.path) && source.name.is_original());
        Ok(sources)
    }

    /// None if the files would be too large for the model, or if the agent could not go on with them.
    fn write_native(&self, native: NativeFiles<'a>, window: &Fitted<'_>) -> Result<Option<Draft>> {
        let log = self.log();
        let earlier = native.found.and_then(|(_, state)| state.written.as_ref());
        let added = Window::starting_at(native.start, log.state.tip.length, None);
        let added = Fitted::measure(self.reader, log, added, self.recipient())?;
        let Some(size) = self.size_of_native(earlier, window.plan.whole_tokens, added.plan.whole_tokens) else {
            return Ok(None);
        };
        let is_changed = native.is_reconfigured || native.is_moved || added.entry_count > 0;
        let (path, main) = &native.main;
        let is_current = native.found.is_some() && !is_changed;
        let kept = LazyCell::new(|| match main {
            Bytes::OnDisk(input) => Ok(input.clone()),
            Bytes::Kept(..) => Input::spool(path.as_str(), self.open(main)?).map_err(Error::export),
        });
        // An export gives the files back as they are, whatever is installed.
        let is_export = matches!(self.target.purpose, Purpose::Export { .. });
        if Operand::new(&native.native_id).is_none()
            || !is_export && !self.can_go_on(&native, &kept.clone()?, is_current, window)?
        {
            return Ok(None);
        }
        let mut draft = Draft {
            files: self.new_files()?,
            present: None,
            losses: native.losses.clone(),
            size,
            was_moved: native.is_moved || native.found.is_some_and(|(_, state)| state.names_other_folder),
            native_id: native.native_id.clone(),
            link: None,
        };
        let fit = earlier.and_then(|earlier| earlier.fit);
        if size.tokens < window.plan.whole_tokens
            && let Some(Fit { limit, .. }) = fit
        {
            draft.losses.add_notable(format!(
                "the agent's copy was fitted into {limit} tokens; another `maxTokens` makes a new one"
            ));
        }
        if is_current {
            return Ok(Some(Draft { present: Some(kept.clone()?), ..draft }));
        }

        let sent = if is_changed || !is_export && self.target.program.imports_under_new_id() {
            let note = self.note(
                Occasion::Return { known: native.known, is_moved: native.is_moved },
                &added,
                &mut draft.losses,
            )?;
            let (path, _) = self.placed(path, &native)?;
            let sent = self.render((added, note), native.is_moved, None, &mut draft, |outgoing, out| {
                self.target.program.amend(outgoing, &kept.clone()?, out).map(|()| (path, ()))
            })?;
            Some(sent.0)
        } else {
            draft.files.add(path, |out| io::copy(&mut self.open(main)?, out).map(drop).map_err(write_failed))?;
            None
        };
        // Subagents name their parent by an id that a new copy does not have.
        let is_new_copy = sent.is_some() && self.target.program.imports_under_new_id();
        let left_out = if is_new_copy { native.others.len() } else { 0 };
        draft.losses.add_many("a subagent's own conversation is left out", left_out as u64);
        for (path, bytes) in native.others.iter().skip(left_out) {
            self.task.check()?;
            let (path, content) = self.placed(path, &native)?;
            let mut bytes = content.map_or_else(|| self.open(bytes), |new| Ok(Box::new(io::Cursor::new(new))))?;
            draft.files.add(&path, |out| io::copy(&mut bytes, out).map(drop).map_err(write_failed))?;
        }
        self.relocate(&mut draft.files)?;
        draft.link = sent.map(|sent| self.link_to(&draft, native.found, sent, fit)).transpose()?;
        Ok(Some(draft))
    }

    fn can_go_on(&self, native: &NativeFiles<'_>, main: &Input, is_current: bool, window: &Fitted<'_>) -> Result<bool> {
        let NativeFiles { agent_has_it, is_moved, .. } = *native;
        let choice = &self.target.choice;
        let has_bound_reasoning = window.has_bound_reasoning()?;
        let is_masked = (has_bound_reasoning || window.has_masked_reasoning) && leaks::were_masked_in(main)?;
        // The signature of masked reasoning would give the model the secret again. A conversion leaves that reasoning
        // out.
        if is_masked && window.has_masked_reasoning {
            return Ok(false);
        }
        let with = ReturningSession {
            main,
            launch: choice,
            agent_has_it,
            is_current,
            is_moved,
            has_bound_reasoning,
            is_masked,
        };
        Ok(self.target.program.can_resume_from_native_files(&with) && (agent_has_it || !window.has_bad_image()?))
    }

    /// Estimates the size of the native files, or returns `None` if they are too large and the session has to be
    /// converted.
    ///
    /// Without `maxTokens`, we trust an agent to cope with what it has written itself and a little more, unless it is
    /// given another model.
    fn size_of_native(&self, earlier: Option<&Written>, whole_tokens: u64, added_tokens: u64) -> Option<Size> {
        let fit = earlier.and_then(|it| it.fit).filter(|fit| fit.handoff == self.log().state.tip.marks.handoff);
        let tokens = whole_tokens.saturating_sub(fit.map_or(0, |fit| fit.left_out_tokens));
        let context = self.target.context;
        let limit = self.target.max_tokens.filter(|&limit| limit > 0);
        let is_as_wanted = match self.target.max_tokens {
            Some(_) => fit.is_none_or(|fit| Some(fit.limit) == limit) && limit.is_none_or(|limit| tokens <= limit),
            None => {
                let has_coped = added_tokens <= context / 20 && !self.target.choice.is_named;
                has_coped || tokens <= self.target.share_of_context(SAME_AGENT_PERCENT)
            }
        };
        is_as_wanted.then_some(Size { tokens, limit })
    }

    /// A file's path, and its content if a move changes that.
    fn placed(&self, path: &SafePath, native: &NativeFiles<'_>) -> Result<(SafePath, Option<Vec<u8>>)> {
        match &self.target.cwd {
            Some(cwd) if native.is_moved => {
                let moved = self.target.program.move_file(path, cwd)?;
                Ok((moved.path, moved.content))
            }
            _ => Ok((path.clone(), None)),
        }
    }

    fn open<'s>(&'s self, bytes: &'s Bytes<'a>) -> Result<Box<dyn Read + 's>> {
        Ok(match bytes {
            Bytes::Kept(log, source) => Box::new(self.reader.open_source(log, source)),
            Bytes::OnDisk(input) => Box::new(input.read_from(0)?),
        })
    }
}
