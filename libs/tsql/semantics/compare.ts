import { type Collation, isSourceCollation } from '#connector';
import { throwInvalidQuery, throwUnsupportedFeature } from '../errors.ts';
import { createCall, buildLetSql, createLiteral, createPredicate, createTextLiteral } from '../tree/build.ts';
import type { Comparison, Expression } from '../tree/nodes.ts';
import { BIT, DATETIME2, isExact, NULL, PREDICATE, type SqlType, TEXT } from '../tree/types.ts';
import { buildCollationKey, buildFoldSql } from './collation.ts';
import { coerceValue, getCommonType, deriveTextType } from './convert.ts';
import { buildUtcFieldSql } from './date-text.ts';
import { requireConstantText, getIntegerValue, isNullLiteral, getTextValue } from './literals.ts';

export const NEGATED_OPERATORS: Record<Comparison, Comparison> = {
  '=': '<>',
  '<>': '=',
  '<': '>=',
  '<=': '>',
  '>': '<=',
  '>=': '<',
};

export function buildCollate(value: Expression, name: string): Expression {
  if (value.type.kind !== 'string' && value.type.kind !== 'null')
    throwInvalidQuery('COLLATE applies only to text.', 'CAST the value to varchar first.');
  const [isKnown, letterCase, accents] =
    /^DATABASE_DEFAULT$|_BIN2?(?:_UTF8)?$|_(C[IS])_(A[IS])(?:_(?:KS|WS|SC|VSS|UTF8))*$/.exec(name.toUpperCase()) ?? [];
  if (!isKnown)
    throwUnsupportedFeature(`The collation "${name}"`, 'Use one that ends in _CI_AS, _CI_AI, _CS_AS, _CS_AI or _BIN2.');
  const [ignoresCase, ignoresAccents] = [letterCase === 'CI', accents === 'AI'];
  const type: SqlType = {
    ...value.type,
    kind: 'string',
    collation: ignoresCase || ignoresAccents ? { ignoresCase, ignoresAccents, ignoresTrailingSpaces: true } : undefined,
    collationOrigin: 'clause',
  };
  return createCall('COLLATE', type, '$1', [coerceValue(value, TEXT)]);
}

/** Converts `values` to forms that DuckDB compares the way SQL Server compares the originals. */
export function toComparableOperands(values: readonly Expression[]): Expression[] {
  // Returning early leaves the values of literals unread, which lets a `PreparedStatement` reuse the comparison.
  if (values.every(({ type }) => isExact(type))) return [...values];
  const isBit = (value: Expression): boolean => value.type.kind === 'bit';
  const isFlag = (value: Expression): boolean => isBit(value) || [0n, 1n].includes(getIntegerValue(value) ?? -1n);
  const type = values.some(isBit) && values.every(isFlag) ? BIT : getCommonType(values);
  return values.map((value) =>
    toComparisonKey(isExact(type) && isExact(value.type) ? value : coerceValue(value, type), type),
  );
}

/** Returns the key by which `value` is compared as a value of the given type. */
export function toComparisonKey(value: Expression, { kind, collation }: SqlType): Expression {
  if (kind === 'datetimeoffset') return toUtcInstant(value);
  return collation ? buildCollationKey(value, collation) : value;
}

/** Converts a `datetimeoffset` to its UTC instant. */
export function toUtcInstant(value: Expression): Expression {
  return createCall('UTC', DATETIME2, buildUtcFieldSql('$1'), [value]);
}

export function buildComparison(operator: Comparison, left: Expression, right: Expression): Expression {
  return { kind: 'compare', operator, args: toComparableOperands([left, right]), type: PREDICATE };
}

export function buildInList(value: Expression, list: readonly Expression[]): Expression {
  return list.length === 0
    ? createLiteral('0', PREDICATE)
    : createPredicate('in', toComparableOperands([value, ...list]));
}

export function buildLike(operand: Expression, pattern: Expression, escape?: Expression): Expression {
  if (escape && isNullLiteral(escape)) return coerceValue(createLiteral(null, NULL), PREDICATE);
  const escapeCharacter = escape && requireConstantText(escape, 'The ESCAPE character');
  if (escapeCharacter !== undefined && Array.from(escapeCharacter).length !== 1)
    throwInvalidQuery('ESCAPE takes one character.', "Write, for example, ESCAPE '!'.");
  const value = coerceValue(operand, TEXT);
  const { collation } = deriveTextType([operand, pattern]);
  const constant = getTextValue(pattern);
  const isPlain =
    constant !== undefined && !constant.includes('[') && !(escapeCharacter && constant.includes(escapeCharacter));
  if (isPlain && (!collation || isSourceCollation(collation))) {
    return {
      kind: 'like',
      args: [toLikeOperand(value, collation)],
      pattern: constant.replaceAll('\\', '\\\\'),
      type: PREDICATE,
    };
  }
  const regex = buildLikeRegex(pattern, collation, escapeCharacter);
  return createCall('LIKE', PREDICATE, `regexp_full_match(${buildFoldSql('$1', collation)}, '(?s)' || $2)`, [
    value,
    regex,
  ]);
}

/** Returns the collation key of `value` for `LIKE`, in which trailing spaces are significant under every collation. */
export function toLikeOperand(value: Expression, collation: Collation | undefined): Expression {
  return collation ? buildCollationKey(value, { ...collation, ignoresTrailingSpaces: false }) : value;
}

const NO_MATCH = String.raw`'[^\s\S]'`;
const RANGE_SQL = String.raw`CASE WHEN len(ends) = 1 THEN regexp_escape(ends[1][-1]) WHEN ends[1][-1] > ends[3][-1] THEN ''
  ELSE regexp_escape(ends[1][-1]) || '-' || regexp_escape(ends[3][-1]) END`;

/**
 * Returns the SQL that translates `piece`, a bracketed character class, to a regular expression. `member` matches one
 * character of the class, escaped or not.
 */
function buildClassRegexSql(member: string): string {
  const spans = `regexp_extract_all(piece[CASE WHEN piece[2] = '^' THEN 3 ELSE 2 END:-2], '(?s)' || ${member} || '(?:-' || ${member} || ')?')`;
  const range = buildLetSql('ends', `regexp_extract_all(span, '(?s)' || ${member})`, RANGE_SQL);
  return buildLetSql(
    'members',
    `array_to_string(list_transform(${spans}, lambda span: ${range}), '')`,
    `CASE WHEN members = '' THEN ${NO_MATCH} WHEN piece[2] = '^' THEN '[^' || members || ']' ELSE '[' || members || ']' END`,
  );
}

/**
 * Translates a LIKE pattern to a regular expression. The translation runs in SQL, because `pattern` may be a column.
 */
export function buildLikeRegex(
  pattern: Expression,
  collation: Collation | undefined,
  escapeCharacter?: string,
): Expression {
  const escape = buildFoldSql('$2', collation);
  const member = escapeCharacter ? `'(?:' || regexp_escape(${escape}) || '.?|.)'` : "'.'";
  const parts = String.raw`regexp_extract_all(${buildFoldSql('$1', collation)}, '(?s)\[' || ${member} || '*?\]|' || ${member})`;
  const translatedSql = `CASE WHEN piece[1] = ${escape} THEN coalesce(regexp_escape(nullif(piece[2], '')), ${NO_MATCH})
    WHEN piece = '%' THEN '.*' WHEN piece = '_' THEN '.' WHEN piece = '[' THEN ${NO_MATCH} WHEN piece[1] = '[' THEN ${buildClassRegexSql(member)} ELSE regexp_escape(piece) END`;
  return createCall('LIKE', TEXT, `array_to_string(list_transform(${parts}, lambda piece: ${translatedSql}), '')`, [
    coerceValue(pattern, TEXT),
    createTextLiteral(escapeCharacter ?? ''),
  ]);
}
