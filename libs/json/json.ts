import { compareNumber, isNumber, isSafeNumber } from 'lossless-json';
import { forEachNumber, isDeeperThan, isLongNumber } from './scan.ts';

export type Json = null | boolean | number | ExactNumber | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

/** TypeScript's declarations of `JSON` lack `rawJSON`. */
const { rawJSON } = JSON as unknown as { rawJSON: (text: string) => object };

const MAY_LOSE_DIGITS = /(?:^|[:,[])\s*-?(?:[\d.]{16}|[\d.]+[eE][+-]?\d{3})/;
const COLON_AHEAD = /\s*:/y;
/** Starts the string that replaces an exact number during parsing. It is random, so that no input contains it. */
const PLACEHOLDER_PREFIX = `\x7f${crypto.getRandomValues(new BigUint64Array(1))[0]!.toString(36)}:`;

let isFormatting = false;

/** A JSON number that a JavaScript number would change, such as a 19-digit id. */
export class ExactNumber {
  constructor(readonly text: string) {}

  toString(): string {
    return this.text;
  }

  /** Serializes as a string, except within `formatJson`, because a consumer of other JSON may round a number. */
  toJSON(): string | object {
    return isFormatting ? rawJSON(this.text) : this.text;
  }
}

/** Parses `text`, a JSON number. Returns an `ExactNumber` if a JavaScript number would lose digits. */
export function parseJsonNumber(text: string): number | ExactNumber {
  return isSafeNumber(text) ? Number(text) : new ExactNumber(text);
}

/** Compares two numbers exactly. Returns a negative number, zero or a positive number. */
export function compareNumbers(left: number | ExactNumber, right: number | ExactNumber): number {
  return compareNumber(left.toString(), right.toString());
}

export class NestingError extends SyntaxError {}

/**
 * `JSON.parse` that keeps every digit. Pass `maxDepth` for untrusted text, because values are traversed recursively.
 */
export function parseJson(text: string, maxDepth?: number): Json {
  if (maxDepth !== undefined && text.length > 2 * maxDepth && isDeeperThan(text, maxDepth)) {
    throw new NestingError(`JSON is nested more than ${maxDepth} levels deep.`);
  }
  if (!MAY_LOSE_DIGITS.test(text)) return JSON.parse(text) as Json;
  return parseWithExactNumbers(
    text,
    (start, end) => isLongNumber(text, start, end) && !isSafeNumber(text.slice(start, end)),
  );
}

/** `parseJson` that also keeps the form of a number, such as `2.0`, since that decides its type in a query. */
export function parseJsonAsWritten(text: string): Json {
  return parseWithExactNumbers(text, (start, end) => {
    const number = text.slice(start, end);
    return String(Number(number)) !== number;
  });
}

/** `JSON.stringify` that writes an `ExactNumber` as a number. */
export function stringifyJson(value: unknown): string {
  return formatJson(value);
}

/** `stringifyJson` with the other two arguments of `JSON.stringify`. */
export function formatJson(
  value: unknown,
  replacer?: (key: string, value: unknown) => unknown,
  indent?: number,
): string {
  isFormatting = true;
  try {
    return JSON.stringify(value, replacer, indent);
  } finally {
    isFormatting = false;
  }
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

export function isJsonNumber(value: unknown): value is number | ExactNumber {
  return typeof value === 'number' || value instanceof ExactNumber;
}

/**
 * Parses the numbers that `isExact` selects as `ExactNumber`s, by replacing them with placeholder strings first. A
 * reviver would cost about a microsecond and 100 bytes for every value in the text.
 */
function parseWithExactNumbers(text: string, isExact: (start: number, end: number) => boolean): Json {
  const parts: string[] = [];
  let copiedLength = 0;
  forEachNumber(text, (start, end) => {
    if (!isExact(start, end)) return;
    const number = text.slice(start, end);
    COLON_AHEAD.lastIndex = end;
    // A placeholder would turn a malformed number, or a number used as a key, into valid JSON.
    if (!isNumber(number) || COLON_AHEAD.test(text)) return;
    parts.push([text.slice(copiedLength, start), '"', PLACEHOLDER_PREFIX, number, '"'].join(''));
    copiedLength = end;
  });
  if (parts.length === 0) return JSON.parse(text) as Json;
  parts.push(text.slice(copiedLength));
  try {
    return replacePlaceholders(JSON.parse(parts.splice(0).join('')) as Json);
  } catch (error) {
    // Throws the syntax error with its position in the original text.
    JSON.parse(text);
    throw error;
  }
}

/** Modifies arrays and objects in place. */
function replacePlaceholders(value: Json): Json {
  if (typeof value === 'string') {
    return value.startsWith(PLACEHOLDER_PREFIX) ? new ExactNumber(value.slice(PLACEHOLDER_PREFIX.length)) : value;
  }
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) value[index] = replacePlaceholders(value[index]!);
  } else if (isJsonObject(value)) {
    for (const key of Object.keys(value)) value[key] = replacePlaceholders(value[key]!);
  }
  return value;
}
