import { type ColumnType, type SourceCollation, toCollationKey } from '#connector';
import { MAX_PRECISION } from '#tsql';

/** A value on which JavaScript's `===` and `<` agree with the engine's comparison of the original values. */
export type ValueKey = bigint | number | string;
/** A key for a `Map` or a `Set`. */
export type HashKey = Exclude<ValueKey, bigint>;

interface KeyFormat {
  /** Matches the literals that `toKey` accepts. It also accepts every canonical value of a fetched row. */
  readonly literalPattern: RegExp;
  readonly toKey: (text: string, collation?: SourceCollation) => ValueKey;
}

const EXACT_NUMBER: KeyFormat = {
  literalPattern: /^-?\d+(?:\.\d{1,38})?$/,
  toKey(text) {
    const [integerPart, fraction = ''] = text.split('.');
    return BigInt(integerPart + fraction.padEnd(MAX_PRECISION, '0'));
  },
};

const KEY_FORMATS: Partial<Record<ColumnType, KeyFormat>> = {
  int: EXACT_NUMBER,
  long: EXACT_NUMBER,
  decimal: EXACT_NUMBER,
  double: { literalPattern: /^-?\d{1,38}(?:\.\d+)?(?:e[+-]?\d\d?)?$/i, toKey: Number },
  bool: { literalPattern: /^[01]$/, toKey: (text) => Number(text.startsWith('t') || text === '1') },
  string: {
    literalPattern: /^\P{Surrogate}*$/u,
    // UTF-8 bytes sort in code point order, and UTF-16 code units do not.
    toKey: (text, collation) => Buffer.from(toCollationKey(text, collation)).toString('latin1'),
  },
  Guid: { literalPattern: /^[\da-f-]{36}$/, toKey: String },
  Date: { literalPattern: /^\d{4}-\d\d-\d\d$/, toKey: String },
  DateTime: {
    literalPattern: /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d{1,6})?$/,
    toKey: (text) => text.replaceAll(/\D/g, '').padEnd('YYYYMMDDhhmmssffffff'.length, '0'),
  },
};

/** Returns undefined for a type whose values only the engine compares. */
export function findKeyFormat(type: ColumnType): KeyFormat | undefined {
  return KEY_FORMATS[type];
}

/**
 * Returns a function that converts canonical values of either type to keys that are equal if the values are. Returns
 * undefined for types that only the engine compares.
 */
export function findEqualityKeyConverter(
  leftType: ColumnType,
  rightType: ColumnType,
  collation?: SourceCollation,
): ((text: string) => HashKey) | undefined {
  const format = KEY_FORMATS[leftType];
  if (!format || format !== KEY_FORMATS[rightType]) return undefined;
  // Without an order to preserve, text and integers need no costly conversion.
  const isComparedAsText = [leftType, rightType].every((type) => ['int', 'long', 'string'].includes(type));
  return isComparedAsText ? (text) => toCollationKey(text, collation) : (text) => toHashKey(format.toKey(text));
}

/** V8 hashes only the low 64 bits of a bigint, which are zero in the key of every multiple of 2^26. */
export function toHashKey(key: ValueKey): HashKey {
  return typeof key === 'bigint' ? key.toString(16) : key;
}

/** Returns a negative number, zero or a positive number. NULL is the lowest value. */
export function compareKeys(left: ValueKey | null, right: ValueKey | null): number {
  if (left === right) return 0;
  return left === null || (right !== null && left < right) ? -1 : 1;
}
