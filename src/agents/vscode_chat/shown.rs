//! Reads a response as the editor showed it. That is all there is for other chat extensions, older versions and
//! unfinished responses. Copilot's finished responses also have `rounds`.

use std::mem::take;

use crate::agents::kit::{Transcript, editor, embedded_json};
use crate::model::entry::Item;
use crate::model::file_path;
use crate::model::json::{Json, Node, Object, object};

/// Kinds of parts that say nothing to a model: buttons, progress, and summaries of other parts.
const DECORATIONS: &[&str] = &[
    "clearToPreviousToolInvocation",
    "codeblockUri",
    "command",
    "confirmation",
    "disabledClaudeHooks",
    "elicitation",
    "elicitation2",
    "elicitationSerialized",
    "extensions",
    "hook",
    "mcpServersStarting",
    "multiDiffData",
    "prepareToolInvocation",
    "progressMessage",
    "progressTask",
    "progressTaskSerialized",
    "pullRequest",
    "questionCarousel",
    "treeData",
    "undoStop",
    "workspaceEdit",
];

#[derive(Default)]
pub struct Response<'a> {
    parts: Vec<Part<'a>>,
    /// The calls that subagents made, with their results. The chat's own model never saw them.
    pub of_subagents: Vec<Item>,
    pub warnings: Vec<Item>,
}

/// Most responses have rounds too, so a part is decoded only when it is needed.
enum Part<'a> {
    Text(Node<'a>),
    Reference(Object<'a>),
    Thinking(Node<'a>),
    Call(Object<'a>),
    Edit(Object<'a>),
}

impl<'a> Response<'a> {
    pub fn of(transcript: &mut Transcript<'_>, parts: Node<'a>) -> Self {
        let mut response = Self::default();
        for node in parts.as_array().unwrap_or_else(|| vec![parts]) {
            let part = node.object();
            response.parts.extend(match &*part.tag("kind") {
                "" if node.text().starts_with('"') => Some(Part::Text(node)),
                "" => part.member("value").map(Part::Text),
                "markdownContent" | "markdownVuln" => Some(Part::Text(part.get("content"))),
                "inlineReference" => Some(Part::Reference(part)),
                "thinking" => Some(Part::Thinking(part.get("value"))),
                "toolInvocation" | "toolInvocationSerialized" if part.has("subAgentInvocationId") => {
                    response.of_subagents.extend(call_and_result(&part));
                    None
                }
                "toolInvocation" | "toolInvocationSerialized" => Some(Part::Call(part)),
                "notebookEditGroup" | "textEditGroup" => Some(Part::Edit(part)),
                "warning" => {
                    response.warnings.push(editor::notice("warning", markdown(part.get("content"))));
                    None
                }
                kind if DECORATIONS.contains(&kind) => None,
                kind => {
                    transcript.unknown(kind);
                    None
                }
            });
        }
        response
    }

    /// `request_id` makes up ids for the edits, which have none.
    pub fn items(&self, request_id: &str) -> Vec<Item> {
        let (mut items, mut thinking, mut text) = (Vec::new(), String::new(), String::new());
        let has_edits = self.has_edits();
        for (index, part) in self.parts.iter().enumerate() {
            let step = match part {
                Part::Text(_) | Part::Reference(_) => {
                    text.extend(part.text().filter(|text| !(has_edits && is_fence(text))));
                    continue;
                }
                Part::Thinking(value) => {
                    thinking.push_str(&joined(*value));
                    continue;
                }
                // The edit that it made follows.
                Part::Call(call) if call.tag("presentation") == "hidden" => continue,
                Part::Call(call) => call_and_result(call),
                Part::Edit(group) => edit_and_result(group, format!("{request_id}_{index}")),
            };
            items.extend(editor::reply(take(&mut thinking), take(&mut text)));
            items.extend(step);
        }
        items.extend(editor::reply(thinking, text));
        items
    }

    pub fn thinking(&self) -> String {
        let thought = |part: &Part<'_>| if let Part::Thinking(value) = part { Some(joined(*value)) } else { None };
        self.parts.iter().filter_map(thought).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
    }

    /// What was said after the last call or edit.
    pub fn closing_text(&self) -> String {
        let last_step = self.parts.iter().rposition(|part| matches!(part, Part::Call(_) | Part::Edit(_)));
        let closing = &self.parts[last_step.map_or(0, |index| index + 1)..];
        closing.iter().filter_map(Part::text).skip_while(|text| is_fence(text)).collect()
    }

    fn has_edits(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Edit(_)))
    }
}

impl Part<'_> {
    fn text(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(markdown(*text)),
            Self::Reference(part) => {
                let target = part.get("inlineReference");
                let fields = target.object();
                let path = editor::path_of_uri(fields.member("uri").unwrap_or(target));
                let name = part.get("name").string().or_else(|| fields.get("name").string());
                Some(format!("`{}`", name.or_else(|| Some(file_path::file_name(&path?).to_owned()))?))
            }
            Self::Thinking(_) | Self::Call(_) | Self::Edit(_) => None,
        }
    }
}

/// A string, or a list of them.
pub fn joined(text: Node<'_>) -> String {
    text.string().unwrap_or_else(|| text.items().filter_map(Node::string).collect())
}

/// A string, or an object whose `value` is one.
fn markdown(text: Node<'_>) -> String {
    text.string().or_else(|| text.object().get("value").string()).unwrap_or_default()
}

/// The editor puts an empty block of code around each edit.
fn is_fence(text: &str) -> bool {
    text.contains("```") && text.chars().all(|c| c == '`' || c.is_whitespace())
}

/// A shown call and its result. Only some tools show their arguments and output. For the others, the editor's
/// description of the call is used.
fn call_and_result(call: &Object<'_>) -> [Item; 2] {
    let (data, details) = (call.get("toolSpecificData").object(), call.get("resultDetails").object());
    let message = call.get("invocationMessage");
    let command = data.get("commandLine").object().first_of(&["userEdited", "toolEdited", "original"]).string();
    let input = match (
        command.or_else(|| data.get("command").string()),
        data.member("rawInput").or(details.member("input")),
    ) {
        (Some(command), _) => Json::of(&object! {"command": command}),
        (None, Some(arguments)) => embedded_json(arguments),
        (None, None) => {
            let file =
                message.object().get("uris").object().iter().next().and_then(|(_, uri)| editor::path_of_uri(uri));
            Json::of(
                &object! {"description": markdown(message), "filePath": file, "prompt": data.get("prompt").string()},
            )
        }
    };

    let pieces =
        details.get("output").items().map(Node::object).filter(|piece| piece.get("isText").bool() != Some(false));
    let outputs = [
        data.get("terminalCommandOutput").object().get("text").to_plain_text(),
        details
            .get("output")
            .string()
            .unwrap_or_else(|| pieces.map(|piece| piece.get("value").to_plain_text()).collect()),
        data.get("result").to_plain_text(),
        markdown(call.get("pastTenseMessage")),
    ];
    let output = outputs.into_iter().find(|output| !output.is_empty());
    let confirmation = call.get("isConfirmed");
    let is_denied = confirmation.bool() == Some(false) || confirmation.object().get("type").u64() == Some(0);
    let exit_code = data.get("terminalCommandState").object().get("exitCode").u64();
    let has_failed = is_denied || details.get("isError").is_true() || exit_code.is_some_and(|code| code != 0);

    let call_id = call.tag("toolCallId").into_owned();
    let name = call.get("toolId").string().unwrap_or_else(|| "tool".to_owned());
    let content = output.unwrap_or_else(|| editor::UNRECORDED_RESULT.to_owned()).into();
    [
        Item::ToolCall { call_id: call_id.clone(), name, input },
        Item::ToolResult { call_id, content, is_error: has_failed.then_some(true) },
    ]
}

fn edit_and_result(group: &Object<'_>, call_id: String) -> [Item; 2] {
    let edits = group.get("edits").items().flat_map(Node::items);
    let texts: Vec<_> = edits.filter_map(|edit| edit.object().get("text").string()).collect();
    let input = Json::of(&object! {"filePath": editor::path_of_uri(group.get("uri")), "texts": texts});
    [
        Item::ToolCall { call_id: call_id.clone(), name: group.tag("kind").into_owned(), input },
        Item::ToolResult { call_id, content: editor::UNRECORDED_RESULT.to_owned().into(), is_error: None },
    ]
}
