// Single passes over JSON text that allocate no values. They accept invalid JSON, which `JSON.parse` rejects later.

const QUOTE = 0x22;
const PLUS = 0x2b;
const COMMA = 0x2c;
const MINUS = 0x2d;
const DOT = 0x2e;
const ZERO = 0x30;
const NINE = 0x39;
const COLON = 0x3a;
const UPPER_E = 0x45;
const OPEN_BRACKET = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE_BRACKET = 0x5d;
const LOWER_E = 0x65;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;

/** V8 stores an object with more keys as a hash table, which shares nothing with other objects. */
const MAX_SHARED_KEYS = 127;
/** Approximate heap sizes in V8: a reference to a value, and a node as `JsonMetrics.nodeCount` defines it. */
const BYTES_PER_VALUE = 8;
const BYTES_PER_NODE = 96;
/** Above every depth that the settings allow. */
const MAX_MEASURED_DEPTH = 1000;

export interface JsonMetrics {
  /**
   * The number of arrays, objects, keys and long numbers, which dominate the time and memory of parsing. A key is not
   * counted when the previous object at that depth began with the same keys, because such objects share a hidden class.
   */
  readonly nodeCount: number;
  /** An estimate of the heap that the parsed value occupies. */
  readonly heapBytes: number;
}

/** Stops early at a nesting depth above `maxDepth`. */
export function measureJson(text: string, maxDepth = MAX_MEASURED_DEPTH): JsonMetrics {
  // For each depth: the offsets of the previous object's keys, and the index of the current object's next key.
  const keyOffsets: number[][] = [];
  const keyIndexes = [0];
  let depth = 0;
  let nodeCount = 0;
  let valueCount = 0;
  let stringStart = 0;
  for (let index = 0; index < text.length && depth <= maxDepth; index++) {
    const code = text.charCodeAt(index);
    if (code === QUOTE) {
      stringStart = index;
      index = findClosingQuote(text, index);
    } else if (code === COMMA) {
      valueCount++;
    } else if (code === COLON) {
      const offsets = (keyOffsets[depth] ??= []);
      const keyIndex = keyIndexes[depth]!++;
      if (keyIndex < offsets.length && isSameKey(text, offsets[keyIndex]!, stringStart, index)) continue;
      nodeCount++;
      if (keyIndex >= MAX_SHARED_KEYS) continue;
      offsets.length = keyIndex;
      offsets.push(stringStart);
    } else if (code === OPEN_BRACKET || code === OPEN_BRACE) {
      nodeCount++;
      keyIndexes[++depth] = 0;
    } else if (code === CLOSE_BRACKET || code === CLOSE_BRACE) {
      if (depth > 0) depth--;
    } else if (isDigit(code)) {
      const end = findNumberEnd(text, index);
      if (isLongNumber(text, index, end)) nodeCount++;
      index = end - 1;
    }
  }
  const heapBytes = text.length + valueCount * BYTES_PER_VALUE + nodeCount * BYTES_PER_NODE;
  return { nodeCount, heapBytes };
}

/** Whether arrays and objects are nested more than `maxDepth` levels deep. Cheaper than `measureJson`. */
export function isDeeperThan(text: string, maxDepth: number): boolean {
  for (let index = 0, depth = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code === QUOTE) index = findClosingQuote(text, index);
    else if (code === CLOSE_BRACKET || code === CLOSE_BRACE) depth--;
    else if ((code === OPEN_BRACKET || code === OPEN_BRACE) && ++depth > maxDepth) return true;
  }
  return false;
}

/** Calls `visit` with the range of each number outside strings, including its sign. */
export function forEachNumber(text: string, visit: (start: number, end: number) => void): void {
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code === QUOTE) {
      index = findClosingQuote(text, index);
    } else if (code === MINUS || isDigit(code)) {
      const end = findNumberEnd(text, index);
      visit(index, end);
      index = end - 1;
    }
  }
}

/** Whether a number has 16 or more characters or an exponent of three digits. A double represents any other exactly. */
export function isLongNumber(text: string, start: number, end: number): boolean {
  if (end - start >= 16) return true;
  for (let index = start + 1; index < end - 3; index++) {
    const code = text.charCodeAt(index);
    if (code === LOWER_E || code === UPPER_E) return isDigit(text.charCodeAt(end - 3));
  }
  return false;
}

/** False for a key that may be an array index, such as "12" or an escaped form, which V8 stores in each object. */
function isSameKey(text: string, previousStart: number, start: number, end: number): boolean {
  const firstCode = text.charCodeAt(start + 1);
  if (isDigit(firstCode) || (firstCode === BACKSLASH && text.startsWith('u003', start + 2))) return false;
  for (let offset = 1; offset < end - start; offset++) {
    if (text.charCodeAt(previousStart + offset) !== text.charCodeAt(start + offset)) return false;
  }
  return true;
}

/** A regular expression would overflow the stack on millions of escapes. */
function findClosingQuote(text: string, openingIndex: number): number {
  for (let index = text.indexOf('"', openingIndex + 1); index >= 0; index = text.indexOf('"', index + 1)) {
    let backslashCount = 0;
    while (text.charCodeAt(index - backslashCount - 1) === BACKSLASH) backslashCount++;
    if (backslashCount % 2 === 0) return index;
  }
  return text.length;
}

function findNumberEnd(text: string, start: number): number {
  let end = start + 1;
  while (end < text.length && isNumberCharacter(text.charCodeAt(end))) end++;
  return end;
}

function isNumberCharacter(code: number): boolean {
  return isDigit(code) || code === DOT || code === LOWER_E || code === UPPER_E || code === PLUS || code === MINUS;
}

function isDigit(code: number): boolean {
  return code >= ZERO && code <= NINE;
}
