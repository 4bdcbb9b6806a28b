//! Which files make up a thread: its segments, its ancestors, its subagents and its lines of the index.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::rollout::{Rollout, recover_ids};
use super::search_root::{SearchRoot, last_name};
use super::{Codex, INDEX, MAIN};
use crate::agents::kit::{AgentCopy, DiskFile, Findings, Folder, Input, Source, Tree};
use crate::formats::lines::{self, Lines};
use crate::model::attribute::{Change, key};
use crate::model::error::Result;
use crate::model::json::Object;

pub fn gather(files: Vec<DiskFile>, findings: &mut Findings) {
    let mut by_search_root = BTreeMap::<SearchRoot, Vec<DiskFile>>::new();
    for file in files {
        by_search_root.entry(SearchRoot::containing(&file.folder.path())).or_default().push(file);
    }
    for (search_root, files) in by_search_root {
        let Some(folder) = findings.note_failure(search_root.folder()).flatten() else { continue };
        let mut index_of_rollouts = RolloutIndex::with_titles(&search_root, &folder, findings);
        let open = |file: &DiskFile| search_root.open(file)?.map_err(|why| file.input().refuse(None, why));
        let mut waiting: Vec<_> = files.iter().filter_map(|file| findings.note_failure(open(file))).collect();
        let mut neighbours = search_root.neighbours(&folder, &files, &waiting, findings);
        recover_ids(waiting.iter_mut().chain(&mut neighbours).collect());
        for neighbour in neighbours {
            if !index_of_rollouts.rollouts.contains_key(&neighbour.id) {
                index_of_rollouts.add(neighbour);
            }
        }
        waiting.sort_by_key(|rollout| rollout.is_renamed && rollout.is_segment());
        // Several files may be copies of one rollout. Each round takes one file for each id, so that all get imported.
        while !waiting.is_empty() {
            let mut ids = BTreeSet::new();
            let (now, later): (Vec<_>, _) = waiting.into_iter().partition(|rollout| ids.insert(rollout.id.clone()));
            let wanted = now.iter().map(|rollout| rollout.thread.clone()).collect();
            for rollout in now {
                index_of_rollouts.add(rollout);
            }
            index_of_rollouts.trees(&wanted, findings);
            waiting = later;
        }
    }
}

/// The rollouts and titles below one [`SearchRoot`].
#[derive(Default)]
struct RolloutIndex {
    rollouts: HashMap<String, Rollout>,
    /// The ids of each thread's rollouts, each after a flag for a segment. That sorts them oldest first, because a
    /// segment's id starts with its time.
    threads: HashMap<String, BTreeSet<(bool, String)>>,
    subagents: HashMap<String, BTreeSet<String>>,
    /// Each thread's lines of the index.
    titles: HashMap<String, Vec<u8>>,
}

impl RolloutIndex {
    fn with_titles(search_root: &SearchRoot, folder: &Folder, findings: &mut Findings) -> Self {
        let mut index_of_rollouts = Self::default();
        if let SearchRoot::Agent(_) = search_root {
            let index = findings.note_failure(folder.look_up(last_name(INDEX))).unwrap_or_default();
            if let Some(index) = findings.files_in(index).pop() {
                findings.note_failure(index_of_rollouts.read_titles(&index.input()));
            }
        }
        index_of_rollouts
    }

    fn read_titles(&mut self, index: &Input) -> Result<()> {
        let mut lines = Lines::open(index)?;
        while let Some((_, line)) = lines.next_line()? {
            if let Some(thread) =
                str::from_utf8(line).ok().and_then(|line| Object::parse(line).ok()?.get("id").string())
            {
                self.titles.entry(thread).or_default().extend(line.iter().chain(b"\n"));
            }
        }
        Ok(())
    }

    fn add(&mut self, rollout: Rollout) {
        let is_segment = rollout.is_segment();
        // A renamed copy of a segment has a made-up id, and would be read as a further segment.
        let is_original =
            |known: &Rollout| known.is_segment() && !known.is_renamed && known.started_at() == rollout.started_at();
        if is_segment && rollout.is_renamed && self.segments(&rollout.thread).any(is_original) {
            return;
        }
        self.threads.entry(rollout.thread.clone()).or_default().insert((is_segment, rollout.id.clone()));
        if let Some(spawn) = rollout.spawn() {
            self.subagents.entry(spawn.parent.clone()).or_default().insert(rollout.thread.clone());
        }
        self.rollouts.insert(rollout.id.clone(), rollout);
    }

    /// A thread's files, oldest first.
    fn segments(&self, thread: &str) -> impl DoubleEndedIterator<Item = &Rollout> {
        self.threads.get(thread).into_iter().flatten().filter_map(|(_, id)| self.rollouts.get(id))
    }

    fn parent(&self, thread: &str) -> Option<&str> {
        Some(&self.segments(thread).find_map(Rollout::spawn)?.parent)
    }

    /// Adds a tree for each of the `wanted` threads that is not a subagent of another of them.
    fn trees(&self, wanted: &BTreeSet<String>, findings: &mut Findings) {
        for thread in wanted {
            let parents = std::iter::successors(self.parent(thread), |thread| self.parent(thread));
            let parents: Vec<_> = parents.take(self.threads.len()).collect();
            if parents.contains(&thread.as_str()) {
                let refusal = |known: &Rollout| known.input.refuse(None, "the thread is a subagent of itself");
                findings.failures.extend(self.segments(thread).next().map(refusal));
            } else if !parents.iter().any(|parent| wanted.contains(*parent)) {
                findings.add(self.tree(thread));
            }
        }
    }

    fn tree(&self, root: &str) -> Result<Tree> {
        let (mut subagents, mut parents) = (Vec::new(), vec![root]);
        while let Some(parent) = parents.pop() {
            let children = self.subagents.get(parent).into_iter().flatten();
            for child in children.filter(|child| self.parent(child) == Some(parent)) {
                subagents.push(self.session(child)?);
                parents.push(child);
            }
        }
        Ok(Tree { root: self.session(root)?, subagents })
    }

    fn session(&self, thread: &str) -> Result<AgentCopy> {
        let segments: Vec<_> = self.segments(thread).cloned().collect();
        let mut needed = HashMap::new();
        segments.iter().try_for_each(|segment| self.add_lineage(segment, &mut needed))?;

        // Without its later segments, an ancestor's thread would come back with its reverted turns.
        let threads: BTreeSet<_> = needed.values().map(|rollout| rollout.thread.as_str()).collect();
        let main = segments.last();
        let others = threads.into_iter().flat_map(|thread| self.segments(thread));
        let others = others.filter(|other| main.is_none_or(|main| main.id != other.id));
        let mut sources = Vec::new();
        if let Some(main) = main {
            sources.push(main.source(MAIN)?);
        }
        for other in others {
            sources.push(other.source(&other.name)?);
        }

        let parent = self.parent(thread);
        let index = Input::memory(INDEX, self.titles.get(thread).cloned().unwrap_or_default());
        // A tree is written with one index, which is its root's.
        if parent.is_none() && index.size() > 0 {
            sources.push(Source::new(last_name(INDEX), INDEX, index.clone())?);
        }
        let mut copy = AgentCopy::new(&Codex, thread, sources).with_parent(parent);
        lines::for_each_record(&index, |line| {
            let title = line.get("thread_name").string().filter(|name| !name.trim().is_empty());
            copy.search_context.attributes.push(Change::new(key::TITLE, &title));
        })?;
        Ok(copy)
    }

    /// Adds `start`, the rollout that it continues, and so on back.
    fn add_lineage(&self, start: &Rollout, needed: &mut HashMap<String, Rollout>) -> Result<()> {
        let (mut current, mut seen) = (start, BTreeSet::new());
        while seen.insert(&current.id) {
            let is_known = needed.insert(current.id.clone(), current.clone()).is_some();
            if is_known {
                return Ok(());
            }
            let Some(base) = current.base() else { return Ok(()) };
            current = self.rollouts.get(&base.rollout).ok_or_else(|| {
                let missing = format!("rollout-*{}.jsonl", base.rollout);
                start.input.refuse(None, format!("its history starts in {missing}, which is missing or unreadable"))
            })?;
        }
        Err(start.input.refuse(None, "the rollouts that hold its history continue each other in a circle"))
    }
}
