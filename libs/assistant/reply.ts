import { isJsonObject, type JsonObject, parseJson } from '#json';

const MAX_JSON_DEPTH = 500;
const CODE_FENCE = '```';

/** A model's parsed reply. Models wrap the requested content in reasoning, prose and code fences. */
export interface ModelReply {
  /** The first code block, or else the whole reply. */
  readonly code: string;
  /** The JSON object in the reply, if any. */
  readonly fields?: JsonObject;
  readonly explanation: string;
}

export function parseModelReply(content: string): ModelReply {
  const text = removeReasoning(content).trim();
  const topLevelObject = tryParseJsonObject(text);
  const [before = '', block, ...after] = topLevelObject ? [] : text.split(CODE_FENCE);
  const code = block?.replace(/^[\w-]*\r?\n/, '').trim() ?? text;
  const fields = topLevelObject ?? tryParseJsonObject(code) ?? findEmbeddedObject(code);
  const explanationText = block === undefined ? '' : `${before.trim()} ${after.join(CODE_FENCE).trim()}`.trim();
  return { code, fields, explanation: typeof fields?.explanation === 'string' ? fields.explanation : explanationText };
}

/** Many chat templates put the opening tag in the prompt, so the reply may have only the closing one. */
function removeReasoning(content: string): string {
  // A reply that is one JSON object has no reasoning, even if a string in it contains the tag.
  if (tryParseJsonObject(content)) return content;
  const closingTag = /<\/think(?:ing)?>|\[\/THINK\]/.exec(content);
  if (closingTag) return content.slice(closingTag.index + closingTag[0].length);
  return /^\s*(?:<think(?:ing)?>|\[THINK\])/.test(content) ? '' : content;
}

/** Returns a JSON object inside other text only if it has `explanation`, because SQL can contain JSON literals. */
function findEmbeddedObject(text: string): JsonObject | undefined {
  const fields = tryParseJsonObject(text.slice(text.indexOf('{'), text.lastIndexOf('}') + 1));
  return fields && 'explanation' in fields ? fields : undefined;
}

export function tryParseJsonObject(text: string): JsonObject | undefined {
  try {
    const value = parseJson(text, MAX_JSON_DEPTH);
    return isJsonObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
