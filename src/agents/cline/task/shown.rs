//! What only the record of a task's screen has: the usage of every request, and answers that were never sent again.

use crate::agents::kit::{Input, Transcript, embedded_json};
use crate::formats::lines;
use crate::model::error::Result;
use crate::model::json::{Node, Object};
use crate::model::time::Time;
use crate::model::usage::{Tokens, Usage, Usd};

#[derive(Default)]
pub struct Shown {
    pub requests: Vec<(Usage, Option<Time>)>,
    pub answers: Vec<(String, Option<Time>)>,
    pub last_cut: Option<usize>,
}

impl Shown {
    /// A damaged file is reported, and counts as absent.
    pub fn read(transcript: &mut Transcript<'_>, input: Option<&Input>, metadata: &Object<'_>) -> Result<Self> {
        let mut shown = Self::default();
        let Some(input) = input else { return Ok(shown) };
        let Some(list) = lines::document(input)?.ok().filter(|list| list.text().starts_with('[')) else {
            transcript.problem_in(input.path.clone(), None, "the file is not a JSON list, so the task has no usage");
            return Ok(shown);
        };
        let models: Vec<_> = metadata.get("model_usage").items().map(Node::object).collect();
        for message in list.node().items().map(Node::object) {
            shown.last_cut = last_cut(&message);
            let at = message.get("ts").time();
            match &*message.tag("say") {
                // The second stands for the requests that restoring a checkpoint has removed.
                "api_req_started" | "deleted_api_reqs" | "subagent_usage" => {
                    shown.requests.extend(usage(&message, &models).map(|usage| (usage, at)));
                }
                "completion_result" if !message.get("partial").is_true() => {
                    // The ending tells the screen to offer a diff.
                    let answer = message.tag("text").trim_end_matches("HAS_CHANGES").trim().to_owned();
                    if !answer.is_empty() {
                        shown.answers.push((answer, at));
                    }
                }
                _ => {}
            }
        }
        Ok(shown)
    }
}

/// The index of the last message that has been cut out of the model's context.
pub fn last_cut(record: &Object<'_>) -> Option<usize> {
    record.get("conversationHistoryDeletedRange").items().nth(1)?.u64()?.try_into().ok()
}

/// `models` says from when on each model was used.
fn usage(message: &Object<'_>, models: &[Object<'_>]) -> Option<Usage> {
    let request = embedded_json(message.get("text"));
    let request = request.node().object();
    let (provider, model) = match message.get("modelInfo").as_object() {
        Some(info) => (info.tag("providerId"), info.get("modelId").string()),
        None => {
            let earlier = models.partition_point(|used| used.get("ts").u64() <= message.get("ts").u64());
            let used = models.get(earlier.saturating_sub(1)).cloned().unwrap_or_default();
            (used.tag("model_provider_id"), used.get("model_id").string())
        }
    };
    let [input, output_tokens, cache_read_tokens, cache_write_tokens] =
        ["tokensIn", "tokensOut", "cacheReads", "cacheWrites"].map(|key| request.get(key).u64().unwrap_or(0));
    // For an endpoint that is compatible with OpenAI's, it passes on a count that includes the cache.
    let input_tokens = if provider == "openai" { input.saturating_sub(cache_read_tokens) } else { input };
    let tokens = Tokens { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, ..Tokens::default() };
    let cost_usd = request.get("cost").f64().filter(|&cost| cost > 0.0).and_then(Usd::new);
    (!tokens.is_zero()).then(|| Usage { cost_usd, model, ..tokens.into() })
}
