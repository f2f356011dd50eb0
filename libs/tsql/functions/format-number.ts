import { throwUnsupportedFeature } from '../errors.ts';
import { INTEGER_BYTES } from '../semantics/conversions.ts';
import { buildLetSql } from '../tree/build.ts';
import { getDigitCounts, isApproximate, isInteger, type SqlType } from '../tree/types.ts';
import type { Culture } from './cultures.ts';
import { type TextBuilder, unquoteToken } from './format-text.ts';

const TOKEN_PATTERN = /'[^']*'|"[^"]*"|\\.|[eE][+-]?0+|./gsu;
const isDigit = (token: string): boolean => token === '0' || token === '#';

/** Returns the SQL template for a .NET number `format`, or undefined if .NET would reject the format. */
export function buildNumberFormatSql(
  format: string,
  type: SqlType,
  culture: Culture,
  builder: TextBuilder,
): string | undefined {
  const [, letter, precisionText] = /^([a-z])(\d{0,2})$/i.exec(format || 'G') ?? [];
  if (!letter) return buildCustomFormatSql(format, type, culture, builder);
  const digits = precisionText ? Number(precisionText) : undefined;
  const fixedPointFormat = `0.${'0'.repeat(digits ?? 2)}`;
  const expandPattern = (pattern: string): string => pattern.replace('n', `#,${fixedPointFormat}`);
  const localizeSeparator = (sql: string): string => `replace(${sql}, '.', ${builder.quote(culture.decimalSeparator)})`;
  switch (letter.toUpperCase()) {
    case 'C':
      return buildCustomFormatSql(culture.currency.map(expandPattern).join(';'), type, culture, builder);
    case 'D':
      return isInteger(type) ? buildCustomFormatSql('0'.repeat(digits || 1), type, culture, builder) : undefined;
    case 'E':
      return localizeSeparator(
        String.raw`regexp_replace(printf('%.${digits ?? 6}${letter}', CAST($1 AS DOUBLE)), '([+-])(\d\d)$', '\10\2')`,
      );
    case 'F':
      return buildCustomFormatSql(fixedPointFormat, type, culture, builder);
    case 'G':
      if (digits || isApproximate(type))
        return localizeSeparator(
          `printf('%.${digits || (type.kind === 'real' ? 7 : 15)}${letter}', CAST($1 AS DOUBLE))`,
        );
      return buildCustomFormatSql(`0.${'0'.repeat(getDigitCounts(type).scale)}`, type, culture, builder);
    case 'N':
      return buildCustomFormatSql(expandPattern('n'), type, culture, builder);
    case 'P':
      return buildCustomFormatSql(expandPattern(culture.percent), type, culture, builder);
    case 'X': {
      if (!isInteger(type)) return undefined;
      const hex = `right(hex(CAST($1 AS BIGINT)), ${INTEGER_BYTES[type.kind]! * 2})`;
      return `${letter === 'x' ? 'lower' : 'upper'}(${buildZeroPadSql(hex, digits ?? 0)})`;
    }
    default:
      return undefined;
  }
}

function buildZeroPadSql(digits: string, width: number): string {
  return `(repeat('0', ${width} - length(${digits})) || ${digits})`;
}

/**
 * Returns the SQL for a custom format of up to three sections: for positive numbers, negative numbers, and numbers that
 * round to zero.
 */
function buildCustomFormatSql(format: string, type: SqlType, culture: Culture, builder: TextBuilder): string {
  const sections: string[][] = [[]];
  for (const token of format.match(TOKEN_PATTERN) ?? []) {
    if (/^[eE][+-]?0/.test(token))
      throwUnsupportedFeature('An exponent in a custom format', "Use a standard format such as 'E2'.");
    if (token === ';') sections.push([]);
    else sections.at(-1)!.push(token);
  }
  const [positiveSection, explicitNegativeSection, zeroSection] = sections.map((tokens, index) =>
    tokens.length > 0 || index === 0 ? buildSectionSql(tokens, type, culture, builder) : undefined,
  );
  const negativeSection = explicitNegativeSection ?? { ...positiveSection!, text: `'-' || ${positiveSection!.text}` };
  const isZero = `CASE WHEN $1 < 0 THEN ${negativeSection.magnitude} ELSE ${positiveSection!.magnitude} END = 0`;
  return `CASE WHEN ${isZero} THEN ${(zeroSection ?? positiveSection!).text} WHEN $1 < 0 THEN ${negativeSection.text} ELSE ${positiveSection!.text} END`;
}

function buildSectionSql(
  tokens: readonly string[],
  type: SqlType,
  culture: Culture,
  builder: TextBuilder,
): { magnitude: string; text: string } {
  const pointIndex = tokens.includes('.') ? tokens.indexOf('.') : tokens.length;
  const [integerTokens, fractionTokens] = [tokens.slice(0, pointIndex), tokens.slice(pointIndex + 1)];
  const [integerPlaceholders, fractionPlaceholders] = [integerTokens.filter(isDigit), fractionTokens.filter(isDigit)];
  const [firstDigitIndex, lastDigitIndex] = [integerTokens.findIndex(isDigit), integerTokens.findLastIndex(isDigit)];
  const isGrouped = integerTokens.slice(firstDigitIndex, lastDigitIndex).includes(',');
  // Each comma directly after the last integer digit divides by 1000, and each percent sign multiplies by 100.
  const scalingCommaCount =
    lastDigitIndex < 0 ? 0 : [...integerTokens.slice(lastDigitIndex + 1), ''].findIndex((token) => token !== ',');
  const power = tokens.filter((token) => token === '%').length * 2 - scalingCommaCount * 3;
  const decimalSql = isApproximate(type)
    ? `CAST(printf('%.${type.kind === 'real' ? 7 : 15}g', $1) AS DECIMAL(38,15))`
    : `CAST($1 AS DECIMAL(38,${getDigitCounts(type).scale}))`;
  const magnitude = `round(abs(${decimalSql}) * ${power < 0 ? `0.${'0'.repeat(-power - 1)}1` : `1${'0'.repeat(power)}`}, ${fractionPlaceholders.length})`;

  const minIntegerDigits = integerPlaceholders.includes('0')
    ? integerPlaceholders.length - integerPlaceholders.indexOf('0')
    : 0;
  const minFractionDigits = fractionPlaceholders.lastIndexOf('0') + 1;
  const integerDigits = buildZeroPadSql("ltrim(halves[1], '0')", minIntegerDigits);
  const fraction = `rtrim(coalesce(halves[2], ''), '0')`;
  const groupedDigitsSql = String.raw`replace(ltrim(reverse(regexp_replace(reverse(whole), '(\d{3})', '\1,', 'g')), ','), ',', ${builder.quote(culture.groupSeparator)})`;
  const buildLiteralSql = (token: string): string =>
    token === ',' || token === '.' ? "''" : builder.quote(unquoteToken(token));
  let digitPosition = integerPlaceholders.length;
  const integerParts = integerTokens.map((token, index) => {
    if (!isDigit(token)) return buildLiteralSql(token);
    const positionFromEnd = digitPosition--;
    if (isGrouped) return index === firstDigitIndex ? groupedDigitsSql : "''";
    return index === firstDigitIndex
      ? `left(whole, greatest(length(whole) - ${positionFromEnd - 1}, 0))`
      : `reverse(whole)[${positionFromEnd}]`;
  });
  const fractionParts = fractionTokens.map((token) =>
    isDigit(token) ? `fraction[${++digitPosition}]` : buildLiteralSql(token),
  );
  const implicitIntegerPart = integerPlaceholders.length === 0 && pointIndex < tokens.length ? ['whole'] : [];
  const textParts = [
    ...integerParts,
    ...implicitIntegerPart,
    `CASE WHEN fraction <> '' THEN ${builder.quote(culture.decimalSeparator)} END`,
    ...fractionParts,
  ];
  const parts = `${integerDigits}, ${fraction} || repeat('0', ${minFractionDigits} - length(${fraction}))`;
  return {
    magnitude,
    text: buildLetSql(
      'halves',
      `string_split(CAST(${magnitude} AS VARCHAR), '.')`,
      buildLetSql('whole, fraction', parts, builder.join(textParts)),
    ),
  };
}
