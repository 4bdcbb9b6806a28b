//! What a rollout's name and first record say about its place among the others.

use std::collections::HashSet;

use super::{ROOT, meta_of};
use crate::agents::kit::{Input, Source, walk};
use crate::formats::lines::Lines;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::json::Object;
use crate::model::time::Time;

/// The agent makes a segment's id and writes its first record within this time.
const ID_TO_START_MILLIS: u64 = 1000;

/// One file of a thread. A revert starts a further one.
#[derive(Clone)]
pub struct Rollout {
    pub input: Input,
    /// The id by which other rollouts name it as their base: the segment's id, or the thread's for its first file.
    pub id: String,
    pub thread: String,
    pub name: String,
    /// Entry ids are made from it. It is the same whatever the file is called.
    pub entry_seed: String,
    /// Its file has lost the name that the agent gave it, so `name` and a segment's `id` are made up.
    pub is_renamed: bool,
    /// Where the agent looks for it, below a home.
    pub path: String,
    /// `None` if its first record is lost.
    pub header: Option<Header>,
}

#[derive(Clone)]
pub struct Header {
    pub started_at: Option<Time>,
    pub cwd: Option<String>,
    pub base: Option<Base>,
    pub forked_from: Option<String>,
    pub spawn: Option<Spawn>,
    /// For a thread that the agent started for itself, such as a review of approvals: what it is for.
    pub job: Option<String>,
    /// The ordinal at which the history that was copied into the file ends.
    pub first_uncopied_ordinal: Option<u64>,
}

/// The history that a rollout continues: another's records before the ordinal `end`.
#[derive(Clone)]
pub struct Base {
    pub rollout: String,
    pub end: u64,
}

/// How a subagent was started.
#[derive(Clone)]
pub struct Spawn {
    pub parent: String,
    pub role: Option<String>,
    pub task: Option<String>,
}

impl Rollout {
    /// `folder` is where the file lies below a home, if it lies in one. The inner error says why it is no rollout.
    pub fn open(input: Input, actual_name: &str, folder: Option<&str>) -> Result<Result<Self, &'static str>> {
        let actual_name = actual_name.trim_end_matches(walk::COMPRESSED);
        let named = ids_in(actual_name);
        let (mut lines, mut is_damaged, mut first) = (Lines::open(&input)?, false, None);
        while first.is_none() && lines.advance()? {
            first = lines.with_records(|damage, records| {
                is_damaged |= damage.is_some();
                // After a lost first line may come a copy of another thread's.
                let is_this_threads =
                    |meta: &Object<'_>| !is_damaged || named.is_none_or(|(thread, _)| meta.tag("id") == thread);
                let meta = meta_of(records.first()?).filter(is_this_threads);
                Some(meta.map(|meta| (meta.tag("id").into_owned(), Header::of(&meta))))
            });
        }
        let Some(first) = first else { return Ok(Err("it holds no whole record")) };
        let (thread, header) = match (first, named) {
            (Some((thread, header)), _) => (thread, Some(header)),
            (None, Some((thread, _))) => (thread.to_owned(), None),
            (None, None) => return Ok(Err("neither its first record nor its name gives a thread id")),
        };

        // The agent finds a thread by its file's name, so a renamed copy is given a proper one.
        let named = named.filter(|(named, _)| *named == thread);
        let (id, name, folder) = match named {
            Some((_, id)) => (id.to_owned(), actual_name.to_owned(), folder),
            None => {
                let started_at = header.as_ref().and_then(|header| header.started_at.clone()).unwrap_or_default();
                if header.as_ref().is_some_and(|header| header.follows_revert(&thread)) {
                    let id = segment_id(&started_at, &thread);
                    (id.clone(), segment_name(&started_at, &thread, &id), None)
                } else {
                    (thread.clone(), file_name(&started_at, &thread), None)
                }
            }
        };
        let path = folder.map_or_else(|| dated_path(&name), |folder| format!("{folder}/{name}"));
        let entry_seed = match &header {
            Some(Header { started_at: Some(at), .. }) if id != thread => segment_id(at, &thread),
            _ => id.clone(),
        };
        Ok(Ok(Self { input, id, thread, name, entry_seed, is_renamed: named.is_none(), path, header }))
    }

    /// Whether a revert started it.
    pub fn is_segment(&self) -> bool {
        self.id != self.thread
    }

    pub fn started_at(&self) -> Option<&Time> {
        self.header.as_ref()?.started_at.as_ref()
    }

    pub fn base(&self) -> Option<&Base> {
        self.header.as_ref()?.base.as_ref()
    }

    pub fn spawn(&self) -> Option<&Spawn> {
        self.header.as_ref()?.spawn.as_ref()
    }

    pub fn source(&self, name: &str) -> Result<Source> {
        Source::new(name, &self.path, self.input.clone())
    }

    /// If this is a renamed segment that could be the base of `later`: the milliseconds between its start and the time
    /// in that base's id.
    fn distance_from_base_of(&self, later: &Self) -> Option<u64> {
        if !self.is_renamed || !self.is_segment() {
            return None;
        }
        let header = later.header.as_ref()?;
        let threads = [Some(&later.thread), header.forked_from.as_ref(), later.spawn().map(|spawn| &spawn.parent)];
        let start = self.started_at()?.millis();
        let may_continue = threads.contains(&Some(&self.thread)) && start < later.started_at()?.millis();
        let distance = start.abs_diff(millis_in(&later.base()?.rollout)?);
        (may_continue && distance <= ID_TO_START_MILLIS).then_some(distance)
    }

    fn take_id(&mut self, id: String) {
        self.name = segment_name(&self.started_at().cloned().unwrap_or_default(), &self.thread, &id);
        (self.path, self.id, self.is_renamed) = (dated_path(&self.name), id, false);
    }
}

/// Recovers the ids of renamed segments, which only their file names had. A rollout that continues a segment names its
/// id, and that id starts with the segment's start time.
pub fn recover_ids(mut rollouts: Vec<&mut Rollout>) {
    let mut known: HashSet<_> = rollouts.iter().flat_map(|each| [each.id.clone(), each.thread.clone()]).collect();
    for later in 0..rollouts.len() {
        let Some(id) = rollouts[later].base().map(|base| base.rollout.clone()).filter(|id| !known.contains(id)) else {
            continue;
        };
        let distance = |index: usize| Some((rollouts[index].distance_from_base_of(rollouts[later])?, index));
        if let Some((_, closest)) = (0..rollouts.len()).filter_map(distance).min() {
            known.insert(id.clone());
            rollouts[closest].take_id(id);
        }
    }
}

impl Header {
    /// A thread's first file continues another only if it is a fork or a subagent.
    fn follows_revert(&self, thread: &str) -> bool {
        self.base
            .as_ref()
            .is_some_and(|base| base.rollout == thread || self.forked_from.is_none() && self.spawn.is_none())
    }

    fn of(meta: &Object<'_>) -> Self {
        let base = meta.get("history_base").object();
        let base = base.get("thread_id").string().zip(base.get("end_ordinal_exclusive").u64());
        let helper = meta.get("source").object().first_of(&["subagent", "internal"]);
        let spawn = helper.object().get("thread_spawn").object();
        let is_helper = !helper.is_null() || meta.tag("thread_source") == "subagent";
        let job = helper.string().or_else(|| helper.object().get("other").string());
        let text = |key| meta.get(key).string().or_else(|| spawn.get(key).string()).filter(|text| !text.is_empty());
        Self {
            started_at: meta.get("timestamp").time(),
            cwd: text("cwd"),
            base: base.map(|(rollout, end)| Base { rollout, end }),
            forked_from: text("forked_from_id"),
            spawn: text("parent_thread_id").map(|parent| Spawn {
                parent,
                role: text("agent_role").or(job.clone()),
                task: text("agent_path").or_else(|| text("agent_nickname")),
            }),
            job: is_helper.then(|| job.unwrap_or_else(|| "subagent".to_owned())),
            first_uncopied_ordinal: meta.get("subagent_history_start_ordinal").u64(),
        }
    }
}

/// The thread's id and the rollout's in `rollout-<time>-<thread>[_<segment>].jsonl`.
pub fn ids_in(name: &str) -> Option<(&str, &str)> {
    let ids = name.strip_prefix("rollout-")?.strip_suffix(".jsonl")?.get("2026-01-31T09-30-00-".len()..)?;
    let (thread, id) = ids.split_once('_').unwrap_or((ids, ids));
    [thread, id].iter().all(|id| uuid::Uuid::try_parse(id).is_ok()).then_some((thread, id))
}

/// Stands in for an id that only the file's name had. Like the agent's own, it sorts by time.
fn segment_id(started_at: &Time, thread: &str) -> String {
    let millis = started_at.millis().try_into().unwrap_or(0);
    uuid::Builder::from_unix_timestamp_millis(millis, &Hash::of(thread.as_bytes()).prefix()).into_uuid().to_string()
}

/// When an id was made, if it is of the kind that starts with its time.
fn millis_in(id: &str) -> Option<i64> {
    let id = uuid::Uuid::try_parse(id).ok().filter(|id| id.get_version_num() == 7)?;
    (id.as_u128() >> 80).try_into().ok()
}

fn segment_name(started_at: &Time, thread: &str, id: &str) -> String {
    file_name(started_at, thread).replace(".jsonl", &format!("_{id}.jsonl"))
}

pub fn file_name(started_at: &Time, thread: &str) -> String {
    let thread = thread.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("rollout-{}-{thread}.jsonl", started_at.instant().strftime("%Y-%m-%dT%H-%M-%S"))
}

/// The path in the folder of the day that `name` gives.
pub fn dated_path(name: &str) -> String {
    let day = name.get("rollout-".len().."rollout-2026-01-31".len()).filter(|day| Time::parse(day).is_some());
    day.map_or_else(|| format!("{ROOT}/{name}"), |day| format!("{ROOT}/{}/{name}", day.replace('-', "/")))
}
