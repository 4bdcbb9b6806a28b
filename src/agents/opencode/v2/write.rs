//! Writes turns as a document for `opencode session import`.

use crate::agents::kit::{Losses, OutgoingSession, Output};
use crate::agents::opencode::document_writer::DocumentWriter;
use crate::agents::opencode::permission;
use crate::formats::anthropic;
use crate::model::content::{Block, Media, Part};
use crate::model::error::Result;
use crate::model::json::{Json, Members, Object, object, with_member};
use crate::model::replay::{Call, InputSource, Said, Turn, TurnBody, in_order};

pub fn convert(session: &OutgoingSession<'_>, id: &str, Output { turns, file, losses }: Output<'_>) -> Result<()> {
    let created = session.created_at.millis().max(0);
    let info = object! {
        "id": id,
        "projectID": "global",
        "location": object! {"directory": session.cwd},
        "title": session.title.or(session.display_title),
        "model": model(session),
        "permissions": permission::V2.tightened(&[], session.launch.config.approval_without_sandbox()),
        "cost": 0,
        "tokens": object! {"input": 0, "output": 0, "reasoning": 0, "cache": object! {"read": 0, "write": 0}},
        "time": object! {"created": created, "updated": session.updated_at.millis().max(created)},
    };
    Writer { session, losses, document: DocumentWriter::start(file, &info) }.write(turns)
}

pub fn amend(
    session: &OutgoingSession<'_>,
    kept: &Object<'_>,
    Output { turns, file, losses }: Output<'_>,
) -> Result<()> {
    let (mut info, mut messages) = (kept.get("info").to_json(), kept.get("messages").array());
    let mut change = |key: &str, value: Json| info = with_member(&info.node().object(), key, &value);
    let old = kept.get("info").object();
    losses.add("if opencode has this session already, delete it there first: its import never changes one");
    let (rules, approval) = (old.get("permissions").array(), session.launch.config.approval_without_sandbox());
    if permission::V2.approval_of(&rules) > approval {
        change("permissions", Json::of(&permission::V2.tightened(&rules, approval)));
    }
    change("model", Json::of(&model(session)));
    if session.is_moved {
        change("location", Json::of(&object! {"directory": session.cwd}));
    }
    // The import forgets an undo, and would bring its messages back.
    if let Some(first_undone) = old.get("revert").object().get("messageID").str()
        && let Some(position) =
            messages.iter().position(|message| message.object().get("id").str().as_ref() == Some(&first_undone))
    {
        messages.truncate(position);
    }
    change("revert", Json::null());
    // It also leaves out a reply that never completed, and nothing is read past one.
    messages.retain(|message| {
        let message = message.object();
        message.tag("type") != "assistant" || message.get("time").object().has("completed")
    });

    let mut document = DocumentWriter::start(file, &info);
    for message in messages {
        document.push(&message.to_json());
    }
    Writer { session, losses, document }.write(turns)
}

/// None leaves the choice to opencode, which refuses to go on with a model that it does not know.
fn model(session: &OutgoingSession<'_>) -> Option<Members> {
    if !session.launch.is_from_same_agent() {
        return None;
    }
    let (provider, model) = session.launch.model.as_ref()?;
    Some(object! {"providerID": provider, "id": model})
}

struct Writer<'a> {
    session: &'a OutgoingSession<'a>,
    losses: &'a mut Losses,
    document: DocumentWriter<'a>,
}

impl Writer<'_> {
    fn write(mut self, turns: impl Iterator<Item = Turn>) -> Result<()> {
        self.losses.add_sandbox_of(&self.session.launch.config);
        let kept_bytes = self.document.size();
        for turn in turns {
            self.turn(&turn);
            self.document.check_size(kept_bytes)?;
        }
        self.document.finish();
        Ok(())
    }

    fn turn(&mut self, turn: &Turn) {
        let at = self.session.time_of(turn).millis().max(self.session.created_at.millis()).max(0);
        let fields = match &turn.body {
            // A compaction hides all that is before it, so a later summary is plain context.
            TurnBody::Input { source: InputSource::Summary, blocks } if self.document.message_count() == 0 => {
                object! {"type": "compaction", "status": "completed", "reason": "manual", "summary": self.losses.text_of(blocks)}
            }
            TurnBody::Input { source: InputSource::Prompt, blocks } => {
                let (files, other_blocks) = split_files(blocks);
                let file = |media: &Media| object! {"data": media.data, "mime": media.mime_type, "name": media.name, "source": object! {"type": "inline"}};
                object! {"type": "user", "text": self.losses.text_of(&other_blocks), "files": files.into_iter().map(file).collect::<Vec<_>>()}
            }
            TurnBody::Input { blocks, .. } => object! {"type": "synthetic", "text": self.losses.text_of(blocks)},
            TurnBody::Reply { blocks, calls } => {
                let encode = |part| match part {
                    Said::Blocks(blocks) => blocks.iter().map(|block| self.reply_block(block)).collect(),
                    Said::Call(call) => vec![self.tool(call, at)],
                };
                let content: Vec<_> = in_order(blocks, calls).into_iter().flat_map(encode).collect();
                let model = model(self.session).unwrap_or_else(|| object! {"providerID": "unknown", "id": "unknown"});
                let time = object! {"created": at, "completed": at};
                object! {"type": "assistant", "time": time, "agent": "build", "model": model, "content": content}
            }
        };
        // Ids are unique across opencode's whole database.
        let id = format!("msg_{}", &self.session.uuid(self.document.message_count()).replace('-', "")[..26]);
        self.document.push(&Json::of(&object! {"id": id}.and(fields).or_else("time", &object! {"created": at})));
    }

    fn reply_block(&mut self, block: &Block) -> Members {
        match &block.part {
            Part::Thinking(thinking) => {
                let key = if thinking.redacted { "redactedData" } else { "signature" };
                object! {"type": "reasoning", "text": thinking.text, "native": Members::default().with(key, &thinking.signature)}
            }
            _ => object! {"type": "text", "text": self.losses.text_of(std::slice::from_ref(block))},
        }
    }

    fn tool(&mut self, call: &Call, at: i64) -> Members {
        let outcome = if call.is_error {
            object! {"status": "error", "error": object! {"type": "tool.execution", "message": self.losses.text_of(&call.result)}}
        } else {
            let (files, other_blocks) = split_files(&call.result);
            let file = |media: &Media| object! {"type": "file", "uri": media.to_url(), "mime": media.mime_type, "name": media.name};
            let text = object! {"type": "text", "text": self.losses.text_of(&other_blocks)};
            object! {"status": "completed", "content": [text].into_iter().chain(files.into_iter().map(file)).collect::<Vec<_>>()}
        };
        let state = outcome.and(object! {"input": call.input});
        object! {"type": "tool", "id": call.id, "name": call.name, "state": state, "time": object! {"created": at}}
    }
}

/// The images and PDFs that are given by value, and all other blocks. No other file would reach the model.
fn split_files(blocks: &[Block]) -> (Vec<&Media>, Vec<Block>) {
    let (mut files, mut others) = (Vec::new(), Vec::new());
    for block in blocks {
        match &block.part {
            Part::Image(media) | Part::File(media) if media.data.is_some() && anthropic::media(media).is_some() => {
                files.push(media)
            }
            _ => others.push(block.clone()),
        }
    }
    (files, others)
}
