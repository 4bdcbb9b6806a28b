//! The table of tools, as a model sees them.

use rmcp::model::{JsonObject, MetaObject, ToolAnnotations};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::call::Call;
use super::{read, sessions};
use crate::model::error::{Error, ErrorKind, Result};

pub struct Tool {
    name: &'static str,
    title: &'static str,
    description: &'static str,
    /// The name and description of each argument that is a string. Every tool also takes `allProjects`.
    string_arguments: &'static [(&'static str, &'static str)],
    required: &'static [&'static str],
    pub run: fn(&Call, JsonObject) -> Result<String>,
}

pub static TOOLS: [Tool; 3] = [
    Tool {
        name: "search_sessions",
        title: "Search past sessions",
        description: "Finds the user's past sessions with any coding agent, by what was said in them, by a file, or by a \
            git commit. Give at least one of query, file and commit; a session has to match all that you give. Returns \
            the best sessions, each with a few hits. To see more, call read_session with the sessionId, and a hit's \
            entryId as `around`.",
        string_arguments: &[
            (
                "query",
                "A question or keywords, such as: why did we round the cart total. Names and error texts work best.",
            ),
            (
                "file",
                "A path, or its end, such as src/cart.ts. Finds the sessions that changed it, then those that read it.",
            ),
            (
                "commit",
                "A commit's hash, 7 to 40 hex digits. Finds the session that made it, or else those that likely did.",
            ),
        ],
        required: &[],
        run: |call, arguments| sessions::search(call, decode(arguments)?),
    },
    Tool {
        name: "read_session",
        title: "Read a past session",
        description: "Reads a page of a past session: its prompts, replies, tool calls and results. It begins at the \
            session's start, or near the entry `around`. A page ends with the cursor for the next one. Sessions can be \
            long, so prefer `around` to reading all pages.",
        string_arguments: &[
            ("sessionId", "From search_sessions or list_sessions."),
            ("around", "An entryId, from a hit or from an earlier page. The page shows that entry and its neighbours."),
            ("cursor", "From the end of the previous page. It takes the place of `around`."),
        ],
        required: &["sessionId"],
        run: |call, arguments| read::page(call, decode(arguments)?),
    },
    Tool {
        name: "list_sessions",
        title: "List recent sessions",
        description: "Lists the user's latest sessions with any coding agent, with their titles, agents and dates. Use it \
            for \"what did we do last\". To find a topic, use search_sessions.",
        string_arguments: &[("cursor", "From the end of the previous page, for older sessions.")],
        required: &[],
        run: |call, arguments| sessions::list(call, decode(arguments)?),
    },
];

pub fn named(name: &str) -> Result<&'static Tool, String> {
    let unknown = || format!("no such tool; there are {}", TOOLS.each_ref().map(|tool| tool.name).join(", "));
    TOOLS.iter().find(|tool| tool.name == name).ok_or_else(unknown)
}

impl Tool {
    /// The schema has only plain types, since some providers refuse the unions that a derived one would have.
    pub fn declaration(&self) -> rmcp::model::Tool {
        let property = |kind: &str, description: &str| json!({"type": kind, "description": description});
        let mut properties: JsonObject = self
            .string_arguments
            .iter()
            .map(|(name, description)| (name.to_string(), property("string", description)))
            .collect();
        let all_projects = "Also reach the sessions of the user's other projects. The default is false.";
        properties.insert("allProjects".to_owned(), property("boolean", all_projects));
        let schema = [("type", json!("object")), ("properties", properties.into()), ("required", json!(self.required))];
        let schema = JsonObject::from_iter(schema.map(|(key, value)| (key.to_owned(), value)));

        // Without this, Claude Code shows its model only the tool's name.
        let meta = MetaObject(JsonObject::from_iter([("anthropic/alwaysLoad".to_owned(), true.into())]));
        rmcp::model::Tool::new(self.name, self.description, schema)
            .with_title(self.title)
            .with_annotations(
                ToolAnnotations::new().read_only(true).destructive(false).idempotent(true).open_world(false),
            )
            .with_meta(meta)
    }
}

fn decode<T: DeserializeOwned>(mut arguments: JsonObject) -> Result<T> {
    // Some models fill in every argument, and leave empty those that they do not mean.
    arguments.retain(|_, value| !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty()));
    serde_path_to_error::deserialize(Value::Object(arguments))
        .map_err(|error| Error::new(ErrorKind::InvalidParams, format!("invalid arguments: {error}")))
}
