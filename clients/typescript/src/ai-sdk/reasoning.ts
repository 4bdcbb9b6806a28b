// Reasoning parts and thinking blocks. The SDK keeps a signature in `providerOptions`, under a name that each
// provider chooses. A block has a field for it, where other agents find it too.

import type { ProviderMetadata } from "ai";
import type { Thinking } from "../protocol.js";
import { defined, unlessEmpty } from "./defined.js";

/** For each provider, its names for the fields of a thinking block. */
const NAMES: Record<string, { signature: string; redacted?: string; id?: string }> = {
  anthropic: { signature: "signature", redacted: "redactedData" },
  openai: { signature: "reasoningEncryptedContent", id: "itemId" },
  google: { signature: "thoughtSignature" },
};

export interface Reasoning {
  text: string;
  providerOptions?: ProviderMetadata | undefined;
}

/** Moves the signature out of the options. The other options stay. */
export function toThinking({ text, providerOptions = {} }: Reasoning): Thinking & Reasoning {
  const known = Object.entries(NAMES).find(([provider]) => provider in providerOptions);
  if (!known) return { text, providerOptions: unlessEmpty(providerOptions) };

  const [provider, names] = known;
  const options = { ...providerOptions[provider] };
  const take = (name: string | undefined) => {
    const value = name && options[name];
    if (!name || typeof value !== "string") return undefined;
    delete options[name];
    return value;
  };
  const signature = take(names.signature);
  const hidden = signature === undefined ? take(names.redacted) : undefined;
  const id = take(names.id);
  const { [provider]: _taken, ...others } = providerOptions;
  return defined({
    text,
    provider,
    id,
    signature: signature ?? hidden,
    redacted: hidden === undefined ? undefined : true,
    providerOptions: unlessEmpty(options) ? { ...others, [provider]: options } : unlessEmpty(others),
  });
}

export function fromThinking(block: Thinking & Reasoning): Reasoning {
  const { text, provider, signature, id, providerOptions } = block;
  const names = provider ? NAMES[provider] : undefined;
  if (!provider || !names) return { text, providerOptions };

  const options = { ...providerOptions?.[provider] };
  if (typeof signature === "string") options[(block.redacted && names.redacted) || names.signature] = signature;
  if (id && names.id) options[names.id] = id;
  return {
    text,
    providerOptions: unlessEmpty(options) ? { ...providerOptions, [provider]: options } : providerOptions,
  };
}
