import { isDeepStrictEqual } from 'node:util';
import {
  type Collation,
  intersectCollations,
  isAsciiLowercased,
  isSourceCollation,
  parseRanges,
  toCollationKey,
} from '#connector';
import { createCall, buildLetSql, createTextLiteral } from '../tree/build.ts';
import type { Expression } from '../tree/nodes.ts';
import { INTERNAL, type SqlType, TEXT } from '../tree/types.ts';
import { getTextValue } from './literals.ts';

/** Common characters that each function leaves unchanged: Latin-1, Cyrillic, punctuation and Chinese. */
const UNCHANGED_RANGES = {
  lower: 'df-ff,430-45f,2010-2027,4e00-9fff',
  strip_accents: '410-418,41a-438,43a-44f,2010-2027,4e00-9fff',
};

type CollationTraits = Pick<SqlType, 'collation' | 'collationOrigin'>;

/**
 * Returns the collation of an operation on `values`. The precedence is: a `COLLATE` clause on an operand, a `COLLATE`
 * that an operand inherits, then the column collations. Columns that differ in case or accent sensitivity compare
 * exactly.
 */
export function resolveCollation(values: readonly Expression[]): CollationTraits {
  const explicitCollation =
    values.find((value) => value.kind === 'call' && value.name === 'COLLATE') ??
    values.find(({ type }) => type.collationOrigin === 'clause');
  if (explicitCollation) return { collation: explicitCollation.type.collation, collationOrigin: 'clause' };
  const collations = values.filter(({ type }) => type.collationOrigin).map(({ type }) => type.collation);
  if (collations.length === 0) return {};
  const flags = collations.map((collation) => [collation?.ignoresCase, collation?.ignoresAccents]);
  const areCompatible =
    collations.every(isSourceCollation) && flags.every((columnFlags) => isDeepStrictEqual(columnFlags, flags[0]));
  return { collation: areCompatible ? collations.reduce(intersectCollations) : undefined, collationOrigin: 'column' };
}

/** Returns the SQL that folds the differences of letter case and accents in `value` that `collation` ignores. */
export function buildFoldSql(value: string, collation: Collation | undefined): string {
  if (!isSourceCollation(collation)) {
    const caseFoldedSql = collation?.ignoresCase ? `lower(${value})` : value;
    return collation?.ignoresAccents ? `strip_accents(${caseFoldedSql})` : caseFoldedSql;
  }
  const { caseRanges, accentRanges, substitutions } = collation.folding;
  const unaccentedSql = applyWithinRanges('strip_accents', applyWithinRanges('lower', value, caseRanges), accentRanges);
  const [from, to] = [0, 1].map((side) => substitutions.map((pair) => pair[side]).join(''));
  const foldedSql = from ? `translate(${unaccentedSql}, '${from}', '${to}')` : unaccentedSql;
  return isAsciiLowercased(collation)
    ? `(CASE WHEN strlen(${value}) = length(${value}) THEN lower(${value}) ELSE ${foldedSql} END)`
    : foldedSql;
}

/** Returns the SQL that applies `functionName` only to the characters of `value` that are in `ranges`. */
function applyWithinRanges(functionName: keyof typeof UNCHANGED_RANGES, value: string, ranges: string): string {
  if (ranges === '') return value;
  const members = formatClassMembers(ranges);
  const runs = `regexp_extract_all(whole, '([${members}]+)|([^${members}]+)', ['inside', 'outside'])`;
  const perRunSql = `array_to_string(list_transform(${runs}, lambda run: concat(${functionName}(run.inside), run.outside)), '')`;
  // Splitting a string into runs takes several microseconds, so it is done only when needed.
  const needsRuns = `regexp_matches(whole, '[^${members}${formatClassMembers(UNCHANGED_RANGES[functionName])}]')`;
  return buildLetSql('whole', value, `CASE WHEN ${needsRuns} THEN ${perRunSql} ELSE ${functionName}(whole) END`);
}

function formatClassMembers(ranges: string): string {
  return parseRanges(ranges)
    .map((range) => range.map((codePoint) => `\\x{${codePoint.toString(16)}}`).join('-'))
    .join('');
}

/** Returns the collation key of `value`: a string whose code point order is the order of `value` under `collation`. */
export function buildCollationKey(value: Expression, collation: Collation): Expression {
  const constant = getTextValue(value);
  if (constant !== undefined && isSourceCollation(collation)) {
    return {
      ...createCall('COLLATION_KEY', TEXT, '$2', [value, createTextLiteral(toCollationKey(constant, collation))]),
      collation,
    };
  }
  return { ...createCall('COLLATION_KEY', TEXT, buildKeySql('$1', collation), [value]), collation };
}

/** Returns the SQL for the collation key of `value` under `collation`. */
export function buildKeySql(value: string, collation: Collation | undefined): string {
  const foldedSql = buildFoldSql(value, collation);
  return collation?.ignoresTrailingSpaces ? `rtrim(${foldedSql}, ' ')` : foldedSql;
}

/** Returns the operand and the collation of a collation key. For any other `node`, the operand is `node` itself. */
export function unwrapCollationKey(node: Expression): { operand: Expression; collation?: Collation } {
  return node.kind === 'call' && node.collation
    ? { operand: node.args[0]!, collation: node.collation }
    : { operand: node };
}

/**
 * Applies `pickOperand`, such as a `MIN`, to `values` in the order of the collation of `type`. Texts that are equal
 * under it are ordered by code point.
 */
export function pickByCollation(
  values: readonly Expression[],
  type: SqlType,
  pickOperand: (operands: readonly Expression[], operandType: SqlType) => Expression,
): Expression {
  if (!type.collation) return pickOperand(values, type);
  const template = `CASE WHEN $1 IS NOT NULL THEN [${buildKeySql('$1', type.collation)}, $1] END`;
  const pairs = values.map((value) => createCall('COLLATION_PAIR', INTERNAL, template, [value]));
  return createCall('COLLATION_PAIR', type, '($1)[2]', [pickOperand(pairs, INTERNAL)]);
}
