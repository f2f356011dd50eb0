import { MASK } from '#connector';
import { isJsonObject, type JsonObject, stringifyJson } from '#json';

/** The secrets of a saga that reads `signalUrls`. They are created at submission, and stored encrypted. */
export interface Callbacks {
  /** The start of each of the saga's signal URLs. A token follows it. */
  readonly baseUrl: string;
  /** The token of each signal, by name. Each starts with `CALLBACK_TOKEN_PREFIX`. */
  readonly tokens: Readonly<Record<string, string>>;
  /** Set only on the copy from which an attempt builds its request. Every other reader gets masked URLs. */
  readonly isRevealed?: true;
}

/** Distinguishes a masked token from asterisks that are data. */
export const CALLBACK_TOKEN_PREFIX = 'kiwicb_';

const MASKED_TOKEN = CALLBACK_TOKEN_PREFIX + MASK;

export function getSignalUrl({ baseUrl, tokens, isRevealed }: Callbacks, name: string): string {
  return baseUrl + (isRevealed ? tokens[name]! : MASKED_TOKEN);
}

/** Returns a copy of `saga` whose `signalUrls` resolve to the real URLs. */
export function revealCallbacks<Saga extends { readonly callbacks?: Callbacks }>(saga: Saga): Saga {
  return saga.callbacks ? { ...saga, callbacks: { ...saga.callbacks, isRevealed: true } } : saga;
}

/** Masks each token in the strings and keys of `value`. Returns `value` itself if it contains none. */
export function maskCallbackTokens<Value>(value: Value, { tokens }: Callbacks): Value {
  const secrets = Object.values(tokens).map((token) => token.slice(CALLBACK_TOKEN_PREFIX.length));
  // The prefix is optional, since a service may have encoded its underscore.
  const pattern = new RegExp(`(?:${CALLBACK_TOKEN_PREFIX})?(?:${secrets.join('|')})`, 'gi');
  const maskValue = (member: unknown): unknown => {
    if (typeof member === 'string') return member.replace(pattern, MASKED_TOKEN);
    if (Array.isArray(member)) {
      const items = member.map(maskValue);
      return items.some((item, index) => item !== member[index]) ? items : member;
    }
    if (!isJsonObject(member)) return member;
    const entries = Object.entries(member).map(([key, item]) => [maskValue(key) as string, maskValue(item)] as const);
    return entries.some(([key, item]) => item !== member[key]) ? Object.fromEntries(entries) : member;
  };
  return maskValue(value) as Value;
}

/** Sets `masked` on an `output` that contains a masked token, so that no reference takes the mask as data. */
export function flagMaskedOutput(output: JsonObject): JsonObject {
  return !output.masked && stringifyJson(output).includes(MASKED_TOKEN) ? { ...output, masked: true } : output;
}
