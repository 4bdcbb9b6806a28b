//! The conversation of a thread: items are added to it, rolled back, and replaced by a compaction.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::item;
use super::prompts::Prompts;
use crate::agents::kit::{AddedEntry, Key, Map, Table, Transcript};
use crate::model::content::{Block, Content, Part};
use crate::model::entry::{ENCRYPTED_SUMMARY, Entry, Item, Kept, Role};
use crate::model::error::Result;
use crate::model::json::{Json, Node, Object};
use crate::model::time::Time;

/// What is known about a record besides its item.
pub struct Context<'a> {
    /// The native id for its entries. It is that of the rollout, so a fork shares entry ids with its original.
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
    /// A compaction lists copies of the items that it keeps. To find the originals, this has the entries for each of
    /// the [`identifying_keys`].
    known: Map<Vec<AddedEntry>>,
}

impl History {
    pub fn tables(&mut self) -> [&mut dyn Table; 2] {
        [self.prompts.starts_turn.table(), self.known.table()]
    }

    /// Adds one item. `synthetic` is present only in a file that we wrote, and then decides whether a message is a
    /// prompt.
    pub fn add(
        &mut self,
        transcript: &mut Transcript<'_>,
        context: &Context<'_>,
        raw_item: &Object<'_>,
        synthetic: Option<bool>,
    ) -> Result<()> {
        let item = item::read(transcript, raw_item, context.provider);
        let Some(mut item) = item.filter(|item| synthetic.is_some() || !item::is_agent_setup_message(raw_item, item))
        else {
            return Ok(());
        };
        let is_announced = matches!(item, Item::Message { role: Role::User, .. })
            && !self.is_subagent
            && self.prompts.is_announced(transcript, &item)?;
        let Item::Message { role: Role::User, synthetic: is_synthetic, content } = &mut item else {
            if !matches!(item, Item::Message { role: Role::Developer | Role::System, .. }) {
                self.prompts.end_run();
            }
            return self.add_and_index(transcript, context, raw_item, item).map(drop);
        };
        let is_marked = synthetic.is_some() || raw_item.tag("type") != "message" || !item::kinds(raw_item).is_empty();
        let starts_turn = !synthetic.unwrap_or(*is_synthetic) || is_announced && !is_marked;
        *is_synthetic = !starts_turn || self.is_subagent;
        if !*is_synthetic {
            transcript.title_from_prompt(content, &item::typed(content).unwrap_or_default());
        }
        let is_guess = !is_marked && !is_announced && !self.is_subagent;
        let guess = is_guess.then(|| Entry { at: context.at.clone(), ..item.clone().into() });
        let added = self.add_and_index(transcript, context, raw_item, item)?;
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
        let (kept, summary_position) = match record.get("replacement_history").as_array() {
            Some(items) => self.replace(transcript, context, items, &mut summary)?,
            None => {
                let mut prompts: Vec<_> = self.prompts_on_branch(transcript).collect();
                prompts.reverse();
                (prompts, None)
            }
        };
        let mut keep: Vec<_> = kept.into_iter().map(|entry| transcript.id(entry)).collect();
        keep.insert(summary_position.unwrap_or(keep.len()), transcript.next_id(context.entry_seed));
        let kept = if keep.len() > 1 { Kept::Listed { keep } } else { Kept::Nothing {} };
        context.add(transcript, Item::handoff(summary, kept).into()).map(drop)
    }

    /// Finds or adds an entry for each item that a compaction keeps. Returns them, and the summary's position among
    /// them.
    fn replace(
        &mut self,
        transcript: &mut Transcript<'_>,
        context: &Context<'_>,
        raw_items: Vec<Node<'_>>,
        summary: &mut Content,
    ) -> Result<(Vec<AddedEntry>, Option<usize>)> {
        let (mut items, mut summary_position) = (Vec::new(), None);
        for raw_item in raw_items.into_iter().map(Node::object) {
            let is_marked = item::kinds(&raw_item).iter().any(|kind| kind == "compaction.summary");
            let text = summary.text();
            match item::read(transcript, &raw_item, context.provider) {
                Some(Item::Message { content, .. }) if is_marked || !text.is_empty() && content.text() == text => {
                    (*summary, summary_position) = (content.text().into(), Some(items.len()));
                }
                Some(item) => items.push((raw_item, item)),
                None if raw_item.tag("type").starts_with("compaction") && text.is_empty() => {
                    let item = Part::Opaque { provider: context.provider.to_owned(), data: raw_item.keeping(|_| true) };
                    *summary = Content::Blocks(vec![Block::text(ENCRYPTED_SUMMARY), item.into()]);
                    summary_position = Some(items.len());
                }
                None => {}
            }
        }

        // The agent keeps the latest prompts, so of several alike the last ones are meant.
        let mut unclaimed: HashSet<_> = transcript.branch(transcript.tip()).collect();
        let claim = |(raw_item, item): &(Object<'_>, Item)| {
            let candidates = identifying_keys(raw_item, item).filter_map(|key| self.known.get(key));
            candidates.flat_map(|entries| entries.iter().rev()).find(|entry| unclaimed.remove(*entry)).copied()
        };
        let claimed: Vec<_> = items.iter().rev().map(claim).collect();

        let mut kept = Vec::new();
        for ((raw_item, mut item), earlier) in items.into_iter().zip(claimed.into_iter().rev()) {
            if earlier.is_some() || item::is_agent_setup_message(&raw_item, &item) {
                kept.push(earlier);
                continue;
            }
            // A prompt that the agent shortened has been counted already.
            if let Item::Message { role: Role::User, synthetic, .. } = &mut item {
                *synthetic = true;
            }
            kept.push(Some(self.add_and_index(transcript, context, &raw_item, item)?));
        }
        let summary_position =
            summary_position.map(|summary_position| kept[..summary_position].iter().flatten().count());
        Ok((kept.into_iter().flatten().collect(), summary_position))
    }

    fn add_and_index(
        &mut self,
        transcript: &mut Transcript<'_>,
        context: &Context<'_>,
        raw_item: &Object<'_>,
        item: Item,
    ) -> Result<AddedEntry> {
        let keys = identifying_keys(raw_item, &item);
        let provider_options = item::options(raw_item, &item, context.provider);
        let added = context.add(transcript, Entry { provider_options, ..item.into() })?;
        for key in keys {
            self.known.entry(key).push(added);
        }
        Ok(added)
    }

    /// The messages that start a turn on the active branch, last first.
    fn prompts_on_branch(&self, transcript: &Transcript<'_>) -> impl Iterator<Item = AddedEntry> {
        transcript
            .branch(transcript.tip())
            .filter(|&entry| self.prompts.starts_turn.get(Key::of(transcript.id(entry).as_str())) == Some(&true))
    }
}

/// The keys by which a copy of an item is matched with its original: a user message's id, and what the item says.
fn identifying_keys(raw_item: &Object<'_>, item: &Item) -> impl Iterator<Item = Key> + use<> {
    let has_text = |content: &Content| content.texts().next().is_some();
    let wording = match item {
        Item::Message { role, content, .. } if has_text(content) => format!("{role:?} {}", content.text()),
        Item::ToolCall { call_id, .. } => format!("call {call_id}"),
        Item::ToolResult { call_id, .. } => format!("result {call_id}"),
        other => Json::of(other).to_string(),
    };
    let is_user_message = matches!(item, Item::Message { role: Role::User, .. });
    let id = if is_user_message { raw_item.get("id").string() } else { None };
    id.into_iter().chain([wording]).map(Key::of)
}
