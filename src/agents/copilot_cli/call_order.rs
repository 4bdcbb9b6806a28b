//! Puts results in the order of their calls, as the agent sends them. It logs each one when its tool ends.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::model::entry::{Entry, Item};

/// An entry, and the id of the event that it comes from.
pub type Logged = (String, Entry);

#[derive(Default, Serialize, Deserialize)]
pub struct CallOrder {
    /// The calls whose results have not been passed on.
    awaited: VecDeque<String>,
    /// Each of those, with its result if that has come early.
    results: BTreeMap<String, Option<Logged>>,
}

impl CallOrder {
    /// Takes the next entry of the log, and returns those whose turn it is.
    pub fn take(&mut self, logged: Logged) -> Vec<Logged> {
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

    /// Returns the early results. The calls before them will get none.
    pub fn stop_waiting(&mut self) -> Vec<Logged> {
        self.release(self.awaited.len())
    }

    pub fn has_early_result(&self) -> bool {
        self.results.values().any(Option::is_some)
    }

    fn release(&mut self, count: usize) -> Vec<Logged> {
        self.awaited.drain(..count).filter_map(|call| self.results.remove(&call).flatten()).collect()
    }
}
