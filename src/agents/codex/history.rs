//! The conversation of a thread: items are added to it, rolled back, and replaced by a compaction.

use super::prompts::Prompts;
use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::item;
use crate::agents::kit::{AddedEntry, Key, Map, Table, Transcript};
use crate::model::content::{Block, Content, Part};
use crate::model::entry::{ENCRYPTED_SUMMARY, Entry, Item, Kept, Role};
use crate::model::error::Result;
use crate::model::json::{Json, Node, Object};
use crate::model::time::Time;

/// Where a record stands.
pub struct Context<'a> {
    /// Entry ids are made from it, so a fork has those of its origin.
    pub entry_seed: &'a str,
    pub provider: &'a str,
    pub at: Option<Time>,
}

impl Context<'_> {
    fn add(&self, transcript: &mut Transcript<'_>, entry: Entry) -> Result<AddedEntry> {
        transcript.add(transcript.tip(), self.entry_seed, Entry { at: self.at.clone(), ..entry })
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    pub is_subagent: bool,
    pub prompts: Prompts,
    /// A compaction repeats the items that it keeps. These are the entries for each id and each wording.
    known: Map<Vec<AddedEntry>>,
}

impl History {
    pub fn tables(&mut self) -> [&mut dyn Table; 2] {
        [self.prompts.starts_turn.table(), self.known.table()]
    }

    /// `synthetic` is what a file that we wrote says about the item.
    pub fn add(
        &mut self,
        transcript: &mut Transcript<'_>,
        context: &Context<'_>,
        native: &Object<'_>,
        synthetic: Option<bool>,
    ) -> Result<()> {
        let item = item::read(transcript, native, context.provider);
        let Some(mut item) = item.filter(|item| synthetic.is_some() || !item::is_setup(native, item)) else {
            return Ok(());
        };
        let is_announced = matches!(item, Item::Message { role: Role::User, .. })
            && !self.is_subagent
            && self.prompts.is_announced(transcript, &item)?;
        let Item::Message { role: Role::User, synthetic: is_synthetic, content } = &mut item else {
            if !matches!(item, Item::Message { role: Role::Developer | Role::System, .. }) {
                self.prompts.end_run();
            }
            return self.remember(transcript, context, native, item).map(drop);
        };
        let is_marked = synthetic.is_some() || native.tag("type") != "message" || !item::kinds(native).is_empty();
        let starts_turn = !synthetic.unwrap_or(*is_synthetic) || is_announced && !is_marked;
        *is_synthetic = !starts_turn || self.is_subagent;
        if !*is_synthetic {
            transcript.title_from_prompt(content, &item::typed(content).unwrap_or_default());
        }
        let is_guess = !is_marked && !is_announced && !self.is_subagent;
        let guess = is_guess.then(|| Entry { at: context.at.clone(), ..item.clone().into() });
        let added = self.remember(transcript, context, native, item)?;
        self.prompts.add(transcript, added, starts_turn, guess);
        Ok(())
    }

    pub fn roll_back(&self, transcript: &mut Transcript<'_>, turns: u64) -> Result<()> {
        let turns = usize::try_from(turns).unwrap_or(usize::MAX);
        let Some(first) = self.prompts_on_branch(transcript).take(turns).last() else { return Ok(()) };
        let before = transcript.branch(Some(first)).nth(1);
        transcript.rewind(before)
    }

    pub fn compact(
        &mut self,
        transcript: &mut Transcript<'_>,
        context: &Context<'_>,
        record: &Object<'_>,
    ) -> Result<()> {
        let mut summary = Content::from(record.tag("message").into_owned());
        let (kept, place) = match record.get("replacement_history").as_array() {
            Some(items) => self.replace(transcript, context, items, &mut summary)?,
            None => {
                let mut prompts: Vec<_> = self.prompts_on_branch(transcript).collect();
                prompts.reverse();
                (prompts, None)
            }
        };
        let mut keep: Vec<_> = kept.into_iter().map(|entry| transcript.id(entry)).collect();
        keep.insert(place.unwrap_or(keep.len()), transcript.next_id(context.entry_seed));
        let kept = if keep.len() > 1 { Kept::Listed { keep } } else { Kept::Nothing {} };
        context.add(transcript, Item::handoff(summary, kept).into()).map(drop)
    }

    /// The entries for a replacement history, and the place of the summary among them.
    fn replace(
        &mut self,
        transcript: &mut Transcript<'_>,
        context: &Context<'_>,
        natives: Vec<Node<'_>>,
        summary: &mut Content,
    ) -> Result<(Vec<AddedEntry>, Option<usize>)> {
        let (mut items, mut place) = (Vec::new(), None);
        for native in natives.into_iter().map(Node::object) {
            let is_marked = item::kinds(&native).iter().any(|kind| kind == "compaction.summary");
            let text = summary.text();
            match item::read(transcript, &native, context.provider) {
                Some(Item::Message { content, .. }) if is_marked || !text.is_empty() && content.text() == text => {
                    (*summary, place) = (content.text().into(), Some(items.len()));
                }
                Some(item) => items.push((native, item)),
                None if native.tag("type").starts_with("compaction") && text.is_empty() => {
                    let item = Part::Opaque { provider: context.provider.to_owned(), data: native.keeping(|_| true) };
                    *summary = Content::Blocks(vec![Block::text(ENCRYPTED_SUMMARY), item.into()]);
                    place = Some(items.len());
                }
                None => {}
            }
        }

        // The agent keeps the latest prompts, so of several alike the last ones are meant.
        let mut unclaimed: HashSet<_> = transcript.branch(transcript.tip()).collect();
        let claim = |(native, item): &(Object<'_>, Item)| {
            let candidates = keys(native, item).filter_map(|key| self.known.get(key));
            candidates.flat_map(|entries| entries.iter().rev()).find(|entry| unclaimed.remove(*entry)).copied()
        };
        let claimed: Vec<_> = items.iter().rev().map(claim).collect();

        let mut kept = Vec::new();
        for ((native, mut item), earlier) in items.into_iter().zip(claimed.into_iter().rev()) {
            if earlier.is_some() || item::is_setup(&native, &item) {
                kept.push(earlier);
                continue;
            }
            // A prompt that the agent shortened has been counted already.
            if let Item::Message { role: Role::User, synthetic, .. } = &mut item {
                *synthetic = true;
            }
            kept.push(Some(self.remember(transcript, context, &native, item)?));
        }
        let place = place.map(|place| kept[..place].iter().flatten().count());
        Ok((kept.into_iter().flatten().collect(), place))
    }

    fn remember(
        &mut self,
        transcript: &mut Transcript<'_>,
        context: &Context<'_>,
        native: &Object<'_>,
        item: Item,
    ) -> Result<AddedEntry> {
        let keys = keys(native, &item);
        let provider_options = item::options(native, &item, context.provider);
        let added = context.add(transcript, Entry { provider_options, ..item.into() })?;
        keys.for_each(|key| self.known.entry(key).push(added));
        Ok(added)
    }

    /// The last one first.
    fn prompts_on_branch(&self, transcript: &Transcript<'_>) -> impl Iterator<Item = AddedEntry> {
        transcript
            .branch(transcript.tip())
            .filter(|&entry| self.prompts.starts_turn.get(Key::of(transcript.id(entry).as_str())) == Some(&true))
    }
}

/// What an item is known again by: a message's id, and else what it says.
fn keys(native: &Object<'_>, item: &Item) -> impl Iterator<Item = Key> + use<> {
    let has_text = |content: &Content| content.texts().next().is_some();
    let wording = match item {
        Item::Message { role, content, .. } if has_text(content) => format!("{role:?} {}", content.text()),
        Item::ToolCall { call_id, .. } => format!("call {call_id}"),
        Item::ToolResult { call_id, .. } => format!("result {call_id}"),
        other => Json::of(other).to_string(),
    };
    let id = native.get("id").string().filter(|_| matches!(item, Item::Message { role: Role::User, .. }));
    id.into_iter().chain([wording]).map(Key::of)
}
