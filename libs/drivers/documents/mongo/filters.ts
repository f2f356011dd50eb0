import { BSONRegExp, type Document, ObjectId, UUID } from 'mongodb';
import {
  type Column,
  type ColumnTest,
  isEquality,
  type Predicate,
  type SourceCollation,
  toCollationKey,
} from '#connector';
import { likeToRegex, parseLiterals } from '../matching.ts';
import type { Comparable } from '../values.ts';
import {
  buildPatterns,
  formatRegex,
  hasCostlyBacktracking,
  isFoundByIndex,
  isNegatedTest,
  listOperands,
} from '../../base/collated-patterns.ts';
import { OBJECT_ID, toDecimal128 } from './values.ts';
import { COLLATED } from './storage-format.ts';

// MongoDB compares a value only with values of the same BSON type, while a column treats "5" and 5 as equal. A filter
// therefore tests the column's primary BSON type, and passes every value of an alternate type, which the driver then
// tests.

const OPERATORS = { '=': '$eq', '<>': '$ne', '<': '$lt', '<=': '$lte', '>': '$gt', '>=': '$gte' };
const SCALAR_TYPES = ['number', 'bool', 'date', 'binData'];
/** In a text column, values of these types are read as JSON text. */
const COMPOSITE_TYPES = [
  'object',
  'array',
  'regex',
  'timestamp',
  'javascript',
  'javascriptWithScope',
  'dbPointer',
  'minKey',
  'maxKey',
];
/** The server takes patterns of up to 16 KiB, and commands of up to 16 MiB. */
const MAX_PATTERN_LENGTH = 2000;
const MAX_LIST_CHARACTERS = 2_000_000;

/**
 * Returns undefined if the server cannot evaluate `predicate`. The filter is exact for documents with no value of an
 * alternate type.
 */
export function toMongoFilter(predicate: Predicate): Document | undefined {
  if ('operands' in predicate) {
    const parts = predicate.operands.map(toMongoFilter);
    return parts.includes(undefined) ? undefined : { [`$${predicate.kind}`]: parts };
  }
  const { name } = predicate.column;
  if (!hasSimpleName(predicate.column)) return undefined;
  const buildOrFilter = (...tests: unknown[]): Document => ({ $or: tests.map((test) => ({ [name]: test })) });
  if (predicate.kind === 'null') {
    // `{ $eq: null }` also matches an array that contains a null.
    return predicate.isNegated
      ? buildOrFilter({ $ne: null }, { $type: 'array' })
      : buildOrFilter({ $eq: null, $not: { $type: 'array' } }, { $type: 'undefined' });
  }
  const alternateTypes = getAlternateTypes(predicate.column);
  if (predicate.collation) {
    const collatedTests = alternateTypes && buildCollatedTests(predicate, predicate.collation, alternateTypes);
    return collatedTests && buildOrFilter(...collatedTests);
  }
  const tests =
    alternateTypes &&
    (isEquality(predicate) && predicate.column.type === 'string'
      ? buildTextLookupTests(predicate)
      : buildTypedTests(predicate, alternateTypes));
  return tests && buildOrFilter(...tests);
}

/** Whether `toMongoFilter(test)` looks text up by `$in`, which can use an index under the collection's collation. */
export function isCollatedLookup(test: ColumnTest): boolean {
  const { collation } = test.column;
  return !!collation && isEquality(test) && (!test.collation || isFoundByIndex(listOperands(test)!, collation));
}

/**
 * Whether `toMongoFilter(test)` passes every matching document under a collation. A regular expression ignores
 * collations.
 */
export function isSafeUnderCollation(test: ColumnTest): boolean {
  return (
    test.column.type !== 'string' ||
    !!test.collation ||
    isEquality(test) ||
    test.kind === 'null' ||
    test.kind === 'like'
  );
}

function buildCollatedTests(
  test: ColumnTest,
  collation: SourceCollation,
  alternateTypes: string[],
): Document[] | undefined {
  if (isCollatedLookup(test)) return buildTextLookupTests(test);
  const patterns = buildPatterns(test, collation);
  if (!patterns || hasCostlyBacktracking(patterns)) return undefined;
  const regex = new BSONRegExp(formatRegex(patterns, '(?!.)'), 's');
  return [isNegatedTest(test) ? { $type: 'string', $not: regex } : { $regex: regex }, { $type: alternateTypes }];
}

export function combineFilters(filters: readonly Document[]): Document {
  return filters.length > 1 ? { $and: filters } : (filters[0] ?? {});
}

export function canHoldNaN({ type }: Column): boolean {
  return type === 'double' || type === 'decimal';
}

export function hasSimpleName({ name }: Column): boolean {
  return !/^\$|[.\0]/.test(name);
}

/** Returns the other BSON types whose values may fit `column`, or undefined if the server cannot compare the column. */
export function getAlternateTypes(column: Column): string[] | undefined {
  if (!hasSimpleName(column) || column.nativeType === COLLATED) return undefined;
  switch (column.type) {
    case 'string':
      return [column.nativeType === 'objectId' ? 'string' : 'objectId', 'symbol', ...SCALAR_TYPES, ...COMPOSITE_TYPES];
    case 'int':
    case 'long':
    case 'DateTime':
    case 'Date':
    case 'Guid':
      return ['string'];
    case 'decimal':
      return ['string', 'double'];
    case 'double':
      return ['string', 'decimal', 'long'];
    case 'bool':
      return ['string', 'number'];
    default:
      return undefined;
  }
}

/**
 * Uses only operators that an index supports, because this is the key lookup. The type `symbol` is not tested: a symbol
 * equals its text, and the type test would scan every string in the index.
 */
function buildTextLookupTests(test: ColumnTest): Document[] | undefined {
  const texts = parseLiterals(test) as string[];
  if (isTooLong(texts)) return undefined;
  const ids = texts
    .map((text) => toCollationKey(text, test.collation))
    .filter((text) => OBJECT_ID.test(text))
    .map((text) => new ObjectId(text));
  const alternateTypes = texts.some((text) => /^[[{]/.test(text))
    ? [...SCALAR_TYPES, ...COMPOSITE_TYPES]
    : SCALAR_TYPES;
  return [{ $in: [...texts, ...ids] }, { $type: alternateTypes }];
}

function buildTypedTests(
  test: Exclude<ColumnTest, { kind: 'null' }>,
  alternateTypes: string[],
): Document[] | undefined {
  const { column } = test;
  if (test.kind === 'like') {
    if (column.nativeType === 'objectId' || test.pattern.length > MAX_PATTERN_LENGTH) return undefined;
    const pattern = new BSONRegExp(likeToRegex(test.pattern), 's');
    return [test.isNegated ? { $type: 'string', $not: pattern } : { $regex: pattern }, { $type: alternateTypes }];
  }
  const values = parseLiterals(test) as Comparable[];
  const literals = values.map((value) => toBsonLiteral(value, column));
  if (literals.includes(undefined) || isTooLong(values)) return undefined;
  const isNegated = test.kind === 'in' ? test.isNegated : test.operator === '<>';
  if (isNegated) return [{ $nin: [...literals, null] }, { $type: alternateTypes }];
  // A query treats NaN as the greatest number, but in MongoDB it fails every comparison.
  const nanTests = test.kind === 'compare' && test.operator.startsWith('>') && canHoldNaN(column) ? [{ $eq: NaN }] : [];
  return [
    test.kind === 'in' ? { $in: literals } : { [OPERATORS[test.operator]]: literals[0] },
    { $type: alternateTypes },
    ...nanTests,
  ];
}

function isTooLong(values: readonly Comparable[]): boolean {
  return values.reduce((sum: number, value) => sum + String(value).length + 20, 0) > MAX_LIST_CHARACTERS;
}

function toBsonLiteral(value: Comparable, { type, nativeType }: Column): unknown {
  const text = String(value);
  if (type === 'string')
    return nativeType !== 'objectId' ? text : OBJECT_ID.test(text) ? new ObjectId(text) : undefined;
  if (type === 'bool') return value === 1;
  if (type === 'Guid') return new UUID(text);
  // A BSON date has only milliseconds.
  if (type === 'DateTime' || type === 'Date') return text.endsWith('000Z') ? new Date(text) : undefined;
  if (type === 'double' || Number.isSafeInteger(value)) return value;
  try {
    return toDecimal128(value);
  } catch {
    return undefined;
  }
}
