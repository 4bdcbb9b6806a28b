//! Puts tool results in the order of their calls, which is how Copilot CLI sends them to the model. Its log has them in
//! the order in which the tools ended.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::model::entry::{Entry, Item};

/// An entry, and the id of the event that it comes from.
pub type LoggedEntry = (String, Entry);

#[derive(Default, Serialize, Deserialize)]
pub struct CallOrder {
    /// The calls whose results have not been passed on.
    awaited: VecDeque<String>,
    /// For each awaited call, its result if that has come before an earlier call's.
    results: BTreeMap<String, Option<LoggedEntry>>,
}

impl CallOrder {
    /// Takes in the next entry of the log, and returns the entries that are now ready to be added, in order.
    pub fn take(&mut self, logged: LoggedEntry) -> Vec<LoggedEntry> {
        match &logged.1.item {
            Item::ToolCall { call_id, .. } => {
                if !self.results.contains_key(call_id) {
                    self.results.insert(call_id.clone(), None);
                    self.awaited.push_back(call_id.clone());
                }
                vec![logged]
            }
            Item::ToolResult { call_id, .. } => {
                let Some(slot @ None) = self.results.get_mut(call_id) else { return vec![logged] };
                *slot = Some(logged);
                let ready = self.awaited.iter().take_while(|call| self.results[*call].is_some()).count();
                self.release(ready)
            }
            _ => self.stop_waiting().into_iter().chain([logged]).collect(),
        }
    }

    /// Gives up on the calls that have no result, and returns the results that were waiting for them.
    pub fn stop_waiting(&mut self) -> Vec<LoggedEntry> {
        self.release(self.awaited.len())
    }

    pub fn has_early_result(&self) -> bool {
        self.results.values().any(Option::is_some)
    }

    fn release(&mut self, count: usize) -> Vec<LoggedEntry> {
        self.awaited.drain(..count).filter_map(|call| self.results.remove(&call).flatten()).collect()
    }
}
