import { buildMatchSql } from '../sql.ts';
import type { DeclaredColumn, TypeMismatch } from '../tables.ts';
import type { ValueFormat } from './value-formats.ts';
import { MAX_DECIMAL_PRECISION, toDuckType } from './stored-types.ts';
import type { ColumnProfile } from './column-profile.ts';

/** The precision of the widest decimal that DuckDB stores in 64 bits. It allows for larger values in a later upload. */
const DEFAULT_PRECISION = 18;
const DOUBLE_DIGITS = 17;
/** A number with no more decimals than this cannot underflow a double. */
const MAX_DOUBLE_SCALE = 307;
/** A number with a larger scale is a measurement or a quotient, not a monetary amount. */
const MAX_AMOUNT_SCALE = 9;

type NumberType = Omit<DeclaredColumn, 'name'>;

interface DigitCounts {
  readonly integerDigits: number;
  readonly fractionDigits: number;
  /** The largest number of significant digits in any value. */
  readonly significant: number;
  readonly hasExponent: boolean;
  readonly fitsLong: boolean;
}

/** Returns the type that holds every number of the column without loss, or undefined if there is none. */
export async function inferNumberType(profile: ColumnProfile, format: ValueFormat): Promise<NumberType | undefined> {
  const digits = await countDigits(profile, format);
  const { integerDigits, fractionDigits, significant, hasExponent, fitsLong } = digits;
  const fitsDecimal = integerDigits + fractionDigits <= MAX_DECIMAL_PRECISION;
  if ((hasExponent || fractionDigits > MAX_AMOUNT_SCALE) && significant <= DOUBLE_DIGITS) {
    const number = format.buildValueSql('v');
    if (fitsDecimal && (await profile.hasValue(buildDoubleLossSql(number)))) return chooseDecimalType(digits);
    const isOutOfRange = `${buildOverflowSql(number, 'DOUBLE')}${fractionDigits > MAX_DOUBLE_SCALE ? ` OR ${buildUnderflowSql(number)}` : ''}`;
    return (await profile.hasValue(isOutOfRange)) ? undefined : { type: 'double' };
  }
  if (hasExponent)
    return (await checkNumberType(profile, format, chooseDecimalType(digits))).typeMismatch
      ? undefined
      : chooseDecimalType(digits);
  if (fractionDigits === 0 && fitsLong) return { type: 'long' };
  return fitsDecimal ? chooseDecimalType(digits) : undefined;
}

/**
 * Infers a missing precision of `declaredType`, and finds the first number that the type would round or cannot hold.
 */
export async function checkNumberType(
  profile: ColumnProfile,
  format: ValueFormat,
  declaredType: NumberType,
): Promise<NumberType & { typeMismatch?: TypeMismatch }> {
  const needsPrecision = declaredType.type === 'decimal' && declaredType.precision === undefined;
  const type = needsPrecision ? chooseDecimalType(await countDigits(profile, format)) : declaredType;
  const number = format.buildValueSql('v');
  const mismatchSql =
    type.type === 'float' || type.type === 'double'
      ? buildOverflowSql(number, toDuckType(type))
      : `TRY_CAST(${number} AS ${toDuckType(type)}) IS NULL OR ${buildRoundingSql(number, type.scale ?? 0)}`;
  return { ...type, typeMismatch: await profile.findFirstValue(mismatchSql) };
}

function chooseDecimalType({ integerDigits, fractionDigits }: DigitCounts): NumberType {
  const scale = Math.max(Math.min(fractionDigits, MAX_DECIMAL_PRECISION - integerDigits), 0);
  return {
    type: 'decimal',
    precision: Math.min(Math.max(integerDigits + scale, DEFAULT_PRECISION), MAX_DECIMAL_PRECISION),
    scale,
  };
}

async function countDigits(profile: ColumnProfile, format: ValueFormat): Promise<DigitCounts> {
  const hasExponent = !format.unit && !format.isInteger && (await profile.hasValue(buildIsScientificSql('v')));
  const [mantissa, exponent] = hasExponent ? [buildMantissaSql('v'), buildExponentSql('v')] : ['v', '0'];
  const point = `strpos(${mantissa} || '.', '.')`;
  const digits = await profile.aggregateValues<Omit<DigitCounts, 'hasExponent'>>(
    format,
    `greatest(max(${point} - 1 - starts_with(v, '-')::INT + ${exponent}), 0)::INT AS "integerDigits",
    greatest(max(greatest(strlen(${mantissa}) - ${point}, 0) - ${exponent}), 0)::INT AS "fractionDigits",
     max(if(strlen(v) > ${DOUBLE_DIGITS}, strlen(${buildSignificantDigitsSql(mantissa)}), 0))::INT AS significant,
     bool_and(if(strlen(v) < 19, true, TRY_CAST(v AS BIGINT) IS NOT NULL)) AS "fitsLong"`,
  );
  return { ...digits, hasExponent };
}

function buildOverflowSql(number: string, duckType: string): string {
  return `isinf(TRY_CAST(${number} AS ${duckType}))`;
}

function buildUnderflowSql(number: string): string {
  return `(TRY_CAST(${number} AS DOUBLE) = 0 AND ${buildSignificantDigitsSql(buildMantissaSql(number))} <> '')`;
}

/** Builds SQL for whether `number` changes as a double, which preserves any 15 digits but not always 16 or 17. */
function buildDoubleLossSql(number: string): string {
  const doubleMantissaSql = buildMantissaSql(`CAST(TRY_CAST(${number} AS DOUBLE) AS VARCHAR)`);
  return `if(strlen(${number}) > 15, ${buildSignificantDigitsSql(doubleMantissaSql)} <> ${buildSignificantDigitsSql(buildMantissaSql(number))}, false)`;
}

function buildSignificantDigitsSql(mantissa: string): string {
  return `trim(replace(${mantissa}, '.', ''), '+-0')`;
}

function buildRoundingSql(number: string, scale: number): string {
  const mayRound = `${buildIsScientificSql(number)} OR strlen(${number}) - strpos(${number} || '.', '.') > ${scale}`;
  return `if(${mayRound}, ${buildScaleSql(number)} > ${scale}, false)`;
}

/** Builds SQL for the scale that `number` needs: 0 for `12.0`, and 2 for `1500e-4`. */
function buildScaleSql(number: string): string {
  const mantissa = buildMantissaSql(number);
  const lastDigit = `strlen(rtrim(replace(${mantissa}, '.', ''), '0'))`;
  const fractionDigits = `${lastDigit} - strpos(${mantissa} || '.', '.') + 1 - ${buildExponentSql(number)}`;
  return `if(${buildMatchSql(mantissa, '[0.+-]*')}, 0, ${fractionDigits})`;
}

function buildIsScientificSql(number: string): string {
  return `(contains(${number}, 'e') OR contains(${number}, 'E'))`;
}

function buildMantissaSql(number: string): string {
  return `if(${buildIsScientificSql(number)}, split_part(lower(${number}), 'e', 1), ${number})`;
}

function buildExponentSql(number: string): string {
  return `if(${buildIsScientificSql(number)}, CAST(split_part(lower(${number}), 'e', 2) AS INT), 0)`;
}
