// One scripted reply, as each vendor's API sends it. Each uses 1000 tokens in, 200 of them cached, and 50 out.

export interface Reply {
  thinking?: string;
  /** The provider searches the web first, and the text cites what it found. Only Anthropic's does. */
  searches?: boolean;
  /** It is streamed word by word. */
  text: string;
  calls?: { name: string; input: object }[];
  /** The stream stops after the event that holds this text. */
  pause?: { after: string; until: Promise<unknown> };
}

type Block = { type: string; [key: string]: unknown };

const PAGE = { url: "https://shop.test/stock", title: "Stock" };
const pieces = (text: string) => text.split(/(?= )/);

export function anthropicMessage({ thinking, searches, text, calls = [] }: Reply, number: number) {
  const content: Block[] = [];
  if (thinking) {
    content.push({ type: "thinking", thinking, signature: `signature${number}` });
    content.push({ type: "redacted_thinking", data: `redacted${number}` });
  }
  if (searches) {
    const id = `srvtoolu_${number}`;
    const found = { type: "web_search_result", ...PAGE, encrypted_content: "page", page_age: null };
    content.push({ type: "server_tool_use", id, name: "web_search", input: { query: "stock" } });
    content.push({ type: "web_search_tool_result", tool_use_id: id, content: [found] });
  }
  const citation = { type: "web_search_result_location", ...PAGE, cited_text: "Three", encrypted_index: "index" };
  content.push({ type: "text", text, ...(searches && { citations: [citation] }) });
  content.push(...calls.map((call, index) => ({ type: "tool_use", id: `toolu_${number}_${index}`, ...call })));
  return {
    type: "message",
    id: `msg_${number}`,
    role: "assistant",
    model: "claude-sonnet-4-5",
    content,
    stop_reason: calls.length > 0 ? "tool_use" : "end_turn",
    usage: { input_tokens: 800, cache_read_input_tokens: 200, output_tokens: 50 },
  };
}

function anthropicDeltas(block: Block): [start: Block, deltas: Block[]] {
  if (block.type === "text") {
    const citations = ((block.citations ?? []) as object[]).map((citation) => ({ type: "citations_delta", citation }));
    const texts = pieces(block.text as string).map((text) => ({ type: "text_delta", text }));
    return [{ type: "text", text: "" }, [...citations, ...texts]];
  }
  if (block.type === "thinking") {
    const deltas = [
      { type: "thinking_delta", thinking: block.thinking },
      { type: "signature_delta", signature: block.signature },
    ];
    return [{ type: "thinking", thinking: "" }, deltas];
  }
  if (!block.input) return [block, []];
  return [{ ...block, input: {} }, [{ type: "input_json_delta", partial_json: JSON.stringify(block.input) }]];
}

export function anthropicEvents(reply: Reply, number: number): object[] {
  const { content, stop_reason, ...message } = anthropicMessage(reply, number);
  const blocks = content
    .map(anthropicDeltas)
    .flatMap(([start, deltas], index) => [
      { type: "content_block_start", index, content_block: start },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]);
  return [
    { type: "message_start", message: { ...message, content: [] } },
    ...blocks,
    { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 50 } },
    { type: "message_stop" },
  ];
}

export function openaiEvents({ thinking, text, calls = [] }: Reply, number: number): object[] {
  const items: [item: Block & { id: string }, deltas: object[]][] = [];
  if (thinking) {
    const deltas = [
      { type: "response.reasoning_summary_part.added", summary_index: 0 },
      { type: "response.reasoning_summary_text.delta", summary_index: 0, delta: thinking },
      { type: "response.reasoning_summary_part.done", summary_index: 0 },
    ];
    items.push([{ type: "reasoning", id: `rs_${number}`, encrypted_content: `signature${number}` }, deltas]);
  }
  const deltas = pieces(text).map((delta) => ({ type: "response.output_text.delta", delta }));
  items.push([{ type: "message", id: `msg_${number}` }, deltas]);
  for (const [index, { name, input }] of calls.entries()) {
    const ids = { id: `fc_${number}_${index}`, call_id: `call_${number}_${index}` };
    items.push([{ type: "function_call", ...ids, name, arguments: JSON.stringify(input), status: "completed" }, []]);
  }
  const usage = {
    input_tokens: 1000,
    input_tokens_details: { cached_tokens: 200 },
    output_tokens: 50,
    output_tokens_details: { reasoning_tokens: thinking ? 10 : 0 },
  };
  return [
    { type: "response.created", response: { id: `resp_${number}`, created_at: 0, model: "gpt-5" } },
    ...items.flatMap(([item, deltas], output_index) => [
      { type: "response.output_item.added", output_index, item },
      ...deltas.map((delta) => ({ ...delta, item_id: item.id, output_index })),
      { type: "response.output_item.done", output_index, item },
    ]),
    { type: "response.completed", response: { usage } },
  ];
}

export function googleEvents({ thinking, text, calls = [] }: Reply, number: number): object[] {
  const thoughtSignature = `signature${number}`;
  const parts = [
    ...(thinking ? [{ text: thinking, thought: true, thoughtSignature }] : []),
    ...pieces(text).map((piece) => ({ text: piece })),
    ...calls.map(({ name, input: args }, index) => ({
      functionCall: { id: `call_${number}_${index}`, name, args },
      thoughtSignature,
    })),
  ];
  const usageMetadata = { promptTokenCount: 1000, cachedContentTokenCount: 200, candidatesTokenCount: 50 };
  return [
    ...parts.map((part) => ({ candidates: [{ content: { role: "model", parts: [part] } }] })),
    { candidates: [{ finishReason: "STOP" }], usageMetadata },
  ];
}
