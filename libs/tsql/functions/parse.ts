import { throwInvalidQuery } from '../errors.ts';
import { coerceValue, convertValue } from '../semantics/convert.ts';
import { createCall, createTextLiteral } from '../tree/build.ts';
import type { Expression } from '../tree/nodes.ts';
import { isInteger, isNumeric, isTemporal, type SqlType, TEXT } from '../tree/types.ts';
import { type Culture, resolveCulture, listCalendarNames } from './cultures.ts';
import { TextBuilder } from './format-text.ts';

/**
 * Binds `PARSE` and `TRY_PARSE`: removes culture-specific formatting from `input`, then applies an ordinary conversion.
 */
export function bindParse(
  input: Expression,
  type: SqlType,
  cultureName: Expression | undefined,
  isTry: boolean,
): Expression {
  if (!isTemporal(type) && !isNumeric(type))
    throwInvalidQuery('PARSE returns only numbers, dates and times.', 'Use CAST.');
  const culture = resolveCulture(cultureName);
  const builder = new TextBuilder();
  const normalizedSql = isTemporal(type)
    ? buildNormalizeDateSql(culture, builder)
    : buildNormalizeNumberSql(type, culture, builder);
  // Text without a digit may convert to zero but must fail to parse, so a `?` is appended.
  const template = String.raw`CASE WHEN regexp_matches($1, '\d') THEN ${normalizedSql} ELSE $1 || '?' END`;
  const value = createCall('PARSE', TEXT, template, [
    coerceValue(input, TEXT),
    ...builder.texts.map(createTextLiteral),
  ]);
  return convertValue(value, type, {
    isTry,
    isExplicit: true,
    style: isTemporal(type) ? culture.dateStyle : undefined,
  });
}

/** Returns the SQL that translates the month name to English and removes the weekday name. */
function buildNormalizeDateSql(culture: Culture, builder: TextBuilder): string {
  const months = [...listCalendarNames(culture, 'month', 'long'), ...listCalendarNames(culture, 'month', 'short')];
  const localNames = [...months, ...listCalendarNames(culture, 'weekday', 'long')].map((name) =>
    name.toLowerCase().replace('.', ''),
  );
  const englishMonthNames = listCalendarNames(resolveCulture(undefined), 'month', 'short');
  const replacements = localNames.map((_, index) => (index < months.length ? englishMonthNames[index % 12]! : ''));
  const word = `coalesce(${builder.quoteList(replacements)}[list_position(${builder.quoteList(localNames)}, lower(word))], word)`;
  return String.raw`array_to_string(list_transform(regexp_extract_all($1, '\pL+|\PL+'), lambda word: ${word}), '')`;
}

/**
 * Returns the SQL that normalizes a number. .NET also accepts a trailing sign, parentheses for negative money, and 1.0
 * as an integer.
 */
function buildNormalizeNumberSql(
  type: SqlType,
  { decimalSeparator, groupSeparator, currency }: Culture,
  builder: TextBuilder,
): string {
  const isMoney = type.kind === 'money';
  const symbol = builder.quote(isMoney ? currency[0].replace('n', '').trim() : '');
  const strippedSql = `trim(replace(replace(replace($1, ${symbol}, ''), ${builder.quote(groupSeparator)}, ''), ${builder.quote(decimalSeparator)}, '.'))`;
  const signedSql = String.raw`regexp_replace(${strippedSql}, '^(.*)([+-])$', '\2\1')`;
  if (isMoney) return String.raw`regexp_replace(${signedSql}, '^\((.*)\)$', '-\1')`;
  return isInteger(type) ? String.raw`regexp_replace(${signedSql}, '\.0*$', '')` : signedSql;
}
