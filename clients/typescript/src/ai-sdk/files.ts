// File parts and media blocks.

import type { DataContent, FilePart, TextPart } from "ai";
import type { Block, Media } from "../protocol.js";
import { defined } from "./defined.js";
import { optionsOf } from "./entry.js";

/** A file that was given as text says so, because providers send it in another way than bytes. */
type MediaBlock = Extract<Block, { type: "image" | "file" }> & { isText?: boolean };

function base64(data: DataContent): string {
  return typeof data === "string" ? data : Buffer.from(new Uint8Array(data)).toString("base64");
}

function fromUrl(url: string): Media {
  const [, mimeType, data] = /^data:([^;,]+);base64,(.*)$/s.exec(url) ?? [];
  return mimeType && data ? { mimeType, data } : { uri: url };
}

/** Undefined for a file that only a provider has. */
function sourceOf(data: FilePart["data"]): (Media & { isText?: boolean }) | undefined {
  if (data instanceof URL) return fromUrl(data.href);
  if (typeof data === "string") return URL.canParse(data) ? fromUrl(data) : { data };
  if (data instanceof Uint8Array || data instanceof ArrayBuffer) return { data: base64(data) };
  switch (data.type) {
    case "data":
      return { data: base64(data.data) };
    case "url":
      return fromUrl(data.originalUrl ?? data.url.href);
    case "text":
      return { data: Buffer.from(data.text).toString("base64"), isText: true };
    default:
      return undefined;
  }
}

export function toMediaBlock({ data, mediaType, filename, providerOptions }: FilePart): MediaBlock | undefined {
  const source = sourceOf(data);
  if (!source) return undefined;
  const type = mediaType.split("/")[0] === "image" ? "image" : "file";
  // A bare "image" is no MIME type, and the block's own type says as much.
  const mimeType = mediaType === "image" ? undefined : mediaType;
  return defined({ type, mimeType, ...source, name: filename, providerOptions });
}

/** Another agent's link to a local file becomes a note, because no provider can fetch it. */
export function fromMediaBlock(block: MediaBlock): FilePart | TextPart {
  const data = dataOf(block);
  if (!data) return { type: "text", text: `[attachment: ${block.uri ?? block.name ?? "unnamed"}]` };
  const mediaType = block.mimeType ?? (block.type === "image" ? "image" : "application/octet-stream");
  const filename = block.name ?? undefined;
  return defined({ type: "file", data, mediaType, filename, providerOptions: optionsOf(block) });
}

function dataOf({ data, uri, isText }: MediaBlock): FilePart["data"] | undefined {
  if (typeof data === "string") {
    return isText ? { type: "text", text: Buffer.from(data, "base64").toString() } : { type: "data", data };
  }
  if (!uri || !URL.canParse(uri) || uri.startsWith("file:")) return undefined;
  const url = new URL(uri);
  return url.href === uri ? { type: "url", url } : { type: "url", url, originalUrl: uri };
}

/** The file's link, or its bytes as a `data:` URL. */
export function urlOf({ data, mediaType }: Pick<FilePart, "data" | "mediaType">): string | undefined {
  const source = sourceOf(data);
  return source && (source.uri ?? `data:${source.mimeType ?? mediaType};base64,${source.data}`);
}
