// The parts of a `UIMessage` that are content, and their blocks. Those that a model sees get the very blocks that a
// `ModelMessage` gets, so each kind of message can be read as the other.

import type { UIMessage } from "ai";
import type { Block, Content } from "../protocol.js";
import { blocksOf, type ContentPart, toBlock, toPart } from "./blocks.js";
import { defined, unlessEmpty } from "./defined.js";
import { urlOf } from "./files.js";

export type UIPart = UIMessage["parts"][number];

/** The `provider` of an opaque block that holds a part which only a UI sees. */
const OPAQUE = "ai-sdk-ui";

/** A block keeps the members that only a UI needs, such as `state`, under this key of its own. */
type UIBlock = Block & { display?: object | undefined };

/** Undefined for a part that is no content for a model. */
export function toContentBlock(part: UIPart): UIBlock | undefined {
  const withDisplay = (content: ContentPart, display: object): UIBlock => ({
    ...toBlock(content),
    display: unlessEmpty(display),
  });
  switch (part.type) {
    case "text":
    case "reasoning": {
      const { type, text, providerMetadata: providerOptions, ...display } = part;
      return withDisplay({ type, text, ...defined({ providerOptions }) }, display);
    }
    case "custom":
      return toBlock(defined({ type: part.type, kind: part.kind, providerOptions: part.providerMetadata }));
    case "reasoning-file": {
      const { type, url: data, mediaType, providerMetadata: providerOptions } = part;
      return toBlock(defined({ type, data, mediaType, providerOptions }));
    }
    case "file": {
      const { type, url, mediaType, filename, providerReference: reference, providerMetadata: providerOptions } = part;
      const file = defined({ type, mediaType, filename, providerOptions });
      if (!reference) return toBlock({ ...file, data: url });
      return withDisplay({ ...file, data: { type: "reference", reference } }, { url });
    }
    default:
      return undefined;
  }
}

export function toUIBlocks(parts: UIPart[]): Block[] {
  return parts.map((part) => toContentBlock(part) ?? { type: "opaque", provider: OPAQUE, data: part });
}

export function uiPartsOf(content: Content): UIPart[] {
  return blocksOf(content).flatMap((block: UIBlock) => {
    if (block.type === "opaque" && block.provider === OPAQUE) return block.data as UIPart;
    const part = toPart(block);
    const shown = part && toUIPart(part);
    return shown ? { ...shown, ...block.display } : [];
  });
}

function toUIPart(part: ContentPart): UIPart | undefined {
  const options = defined({ providerMetadata: part.providerOptions });
  switch (part.type) {
    case "text":
    case "reasoning":
      return { type: part.type, text: part.text, ...options };
    case "custom":
      return "kind" in part ? { type: part.type, kind: part.kind, ...options } : undefined;
    case "reasoning-file":
      return { type: part.type, mediaType: part.mediaType, url: urlOf(part) ?? "", ...options };
    case "file": {
      const { type, data, mediaType, filename } = part;
      const url = urlOf(part);
      const file = { type, mediaType, url: url ?? "", ...options, ...defined({ filename }) };
      if (url !== undefined) return file;
      // A reference may be given with its tag, or bare.
      const tagged = data as { reference?: Record<string, string> };
      return { ...file, providerReference: tagged.reference ?? (data as Record<string, string>) };
    }
    default:
      return undefined;
  }
}
