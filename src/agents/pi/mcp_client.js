// Written by `threadkeep setup`; `threadkeep setup --undo` removes it.
// Before version 1, pi has no MCP. This gives it the tools of Threadkeep's MCP server.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const COMMAND = [];
const START_PATIENCE_MS = 3000;
const HELLO = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "pi", version: "0" } };

// Starts the server for one request, so that no process outlives pi or keeps it from ending.
function request(method, params, { cwd, signal }) {
  return new Promise((resolve, reject) => {
    const server = spawn(COMMAND[0], COMMAND.slice(1), { cwd, signal, stdio: ["pipe", "pipe", "ignore"] });
    const send = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
    server.on("error", reject).on("close", () => reject(new Error("Threadkeep ended without an answer")));
    server.stdin.on("error", reject);
    createInterface({ input: server.stdout }).on("line", (line) => {
      const { id, result, error } = JSON.parse(line);
      if (id === "hello" && !error) {
        send({ method: "notifications/initialized" });
        send({ id: "request", method, params });
      } else if (id !== undefined) {
        server.stdin.end();
        error ? reject(new Error(error.message)) : resolve(result);
      }
    });
    send({ id: "hello", method: "initialize", params: HELLO });
  });
}

export default async function (pi) {
  const listed = request("tools/list", {}, { signal: AbortSignal.timeout(START_PATIENCE_MS) });
  const { tools } = await listed.catch(() => ({ tools: [] }));
  for (const { name, description, inputSchema } of tools) {
    const { $schema, ...parameters } = inputSchema;
    pi.registerTool({
      name: `mcp__threadkeep__${name}`,
      label: name,
      description,
      parameters,
      async execute(_callId, input, signal, _onUpdate, { cwd }) {
        const { content, isError } = await request("tools/call", { name, arguments: input }, { cwd, signal });
        if (isError) throw new Error(content.map((block) => block.text).join("\n"));
        return { content, details: {} };
      },
    });
  }
}
