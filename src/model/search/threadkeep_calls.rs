//! Recognises an agent's use of Threadkeep itself. Such output quotes other sessions, and would be found in their place.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::strings_in;
use crate::model::entry::Item;
use crate::model::json::Node;

/// The name of the program, and of its MCP server in every agent.
const PROGRAM: &str = "threadkeep";
const MCP_TOOLS: [&str; 3] = ["search_sessions", "read_session", "list_sessions"];

static THREADKEEP_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x-u)
        (^ | [;&|(\n] | \s-l?c\s+ | \bcmd["']?\s*:\s*)  # where a command starts, in a shell or in a script
        [\s"'`]* ((\w+=\S* | env | time | timeout\s+\S+ | do | then) \s+)*
        ([^\s"']*[/\\])? threadkeep(\.exe)? ["']? \s+
        (--\S+ \s+ (\S+\s+)?)*                          # options before the subcommand
        (search | show | list | ls | export) \b"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Recognises the calls in one log, and their results. It has to see the entries in order, since a result does not name
/// its tool.
#[derive(Default)]
pub struct ThreadkeepCalls {
    call_ids: HashSet<String>,
    follows_threadkeep_result: bool,
}

impl ThreadkeepCalls {
    /// Whether the log's next `item` is a call of one of our tools, or belongs to one.
    pub fn recognises(&mut self, item: &Item) -> bool {
        let is_threadkeep_call = match item {
            Item::ToolCall { call_id, name, input } if calls_threadkeep(name, input.node()) => {
                self.call_ids.insert(call_id.clone());
                true
            }
            Item::ToolCall { call_id, .. } => {
                // Some agents use an id again.
                self.call_ids.remove(call_id);
                false
            }
            Item::ToolResult { call_id, .. } | Item::Approval { call_id, .. } => self.call_ids.contains(call_id),
            // The whole of a long output comes as an event after its result.
            Item::Event { .. } => self.follows_threadkeep_result,
            Item::Message { .. } | Item::Anchor { .. } => false,
        };
        self.follows_threadkeep_result = is_threadkeep_call && matches!(item, Item::ToolResult { .. });
        is_threadkeep_call
    }
}

fn calls_threadkeep(name: &str, input: Node<'_>) -> bool {
    // Each agent joins the server's name and the tool's in its own way, and some leave the server's out.
    if MCP_TOOLS.iter().any(|tool| name == *tool || name.contains(tool) && name.contains(PROGRAM)) {
        return true;
    }
    if !input.text().contains(PROGRAM) {
        return false;
    }
    if let Some(script) = input.str().filter(|script| script.contains("tools.")) {
        let calls = |tool: &&str| script.contains(&format!("tools.mcp__{PROGRAM}__{tool}"));
        return MCP_TOOLS.iter().any(calls) || THREADKEEP_COMMAND.is_match(script.as_bytes());
    }
    // opencode 2 has the script in a field, and writes `tools.SERVER.TOOL` or `tools["SERVER"].TOOL`.
    if let Some(script) = input.object().get("code").str() {
        let names_server = [format!("tools.{PROGRAM}"), format!("tools[\"{PROGRAM}\"]")];
        return names_server.iter().any(|server| script.contains(server));
    }
    let mut command = Vec::new();
    strings_in(input.object().first_of(&["command", "cmd"]), &mut command);
    THREADKEEP_COMMAND.is_match(command.join(" ").as_bytes())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::json::Json;

    #[test]
    fn our_tools_are_known_under_each_agents_naming() {
        let shell = |command: &str| ("Bash", json!({"command": command}));
        let threadkeep_calls = [
            ("mcp__threadkeep__search_sessions", json!({})),
            ("mcp_threadkeep_read_session", json!({})),
            ("threadkeep_list_sessions", json!({})),
            ("search_sessions", json!({})),
            ("exec", json!("text(await tools.mcp__threadkeep__search_sessions({query: 'tea'}))")),
            ("exec", json!("text(await tools.exec_command({\"cmd\": \"threadkeep show 1a2b\"}))")),
            ("execute", json!({"code": "return await tools.threadkeep.read_session({sessionId: 'a'})"})),
            ("exec_command", json!({"cmd": "threadkeep list"})),
            ("shell", json!({"command": ["bash", "-lc", "threadkeep search tea"]})),
            shell("cd shop && NO_COLOR=1 ~/bin/threadkeep --db a.db search tea | head"),
            shell("threadkeep ls"),
            shell("threadkeep export 1a2b | head"),
            shell("for id in a b; do threadkeep show $id; done"),
        ];
        let others = [
            ("mcp__tmux__list_sessions", json!({})),
            ("Write", json!({"content": "threadkeep search tea"})),
            ("apply_patch", json!("*** Update File: README.md\n threadkeep search tea")),
            shell("grep -r \"threadkeep search\" docs"),
            shell("threadkeep import && cd threadkeep"),
            shell("cat threadkeep/search.rs"),
        ];
        for (calls, expected) in [(&threadkeep_calls[..], true), (&others[..], false)] {
            for (name, input) in calls {
                assert_eq!(calls_threadkeep(name, Json::of(input).node()), expected, "{name} {input}");
            }
        }
    }
}
