import { throwInvalidQuery } from '../errors.ts';
import { createCall, createCastCall, buildFailIfSql, buildLetSql, createLiteral } from '../tree/build.ts';
import type { Expression } from '../tree/nodes.ts';
import {
  BIGINT,
  createDecimalType,
  getDigitCounts,
  toDuckDbType,
  INT,
  isApproximate,
  isDayCount,
  isInteger,
  isNumeric,
  MAX_PRECISION,
  getTypeName,
  SMALLINT,
  type SqlType,
  createUnsizedDecimalType,
} from '../tree/types.ts';
import { coerceValue, pickHigherPrecedence, getOperandType, deriveTextType } from './convert.ts';
import { DAY_ZERO } from './date-text.ts';
import { fitsInType, getIntegerValue, foldConcatenation } from './literals.ts';

/** Above this scale, an unrounded product would leave too few integer digits. */
const MAX_PRODUCT_SCALE = 20;
/** DuckDB stores the result of two decimals of at most this precision in 64 bits, even when it needs more. */
const MAX_INT64_PRECISION = 18;
/** A remainder below 10^28 still fits 128 bits with this many digits added. */
const DIGITS_PER_DIVISION = 10;

const CONSTANT_FOLDERS: Record<string, (left: bigint, right: bigint) => bigint | undefined> = {
  '+': (left, right) => left + right,
  '-': (left, right) => left - right,
  '*': (left, right) => left * right,
  '/': (left, right) => (right === 0n ? undefined : left / right),
};

function throwInvalidOperand(operator: string, type: SqlType): never {
  const hint =
    isNumeric(type) || type.kind === 'string'
      ? 'CAST it to a suitable number type.'
      : 'For dates and times, use DATEADD or DATEDIFF.';
  throwInvalidQuery(`The operator ${operator} does not take a ${getTypeName(type)}.`, hint);
}

/** Builds `left operator right` for `+`, `-`, `*`, `/` or `%`, with SQL Server's result type. */
export function buildArithmetic(operator: string, left: Expression, right: Expression): Expression {
  const type = pickHigherPrecedence(left.type, right.type);
  if (type.kind === 'null') return createLiteral(null, INT);
  if (operator === '+' && (type.kind === 'string' || type.kind === 'binary'))
    return buildConcatenation(left, right, type);
  if (type.kind === 'decimal')
    return buildDecimalArithmetic(operator, toDecimalOperand(left, type), toDecimalOperand(right, type));
  const args = [coerceValue(left, type), coerceValue(right, type)] as const;
  if (isDayCount(type) && '+-'.includes(operator)) {
    return createCall(
      operator,
      type,
      `($1 ${operator} to_microseconds(date_diff('microsecond', ${DAY_ZERO}, $2)))`,
      args,
    );
  }
  if (!isNumeric(type) || type.kind === 'bit' || (operator === '%' && isApproximate(type)))
    throwInvalidOperand(operator, type);
  if (type.kind === 'money') return buildDecimalArithmetic(operator, ...args, type);
  const [first, second] = args.map(getIntegerValue);
  const constant =
    first === undefined || second === undefined ? undefined : CONSTANT_FOLDERS[operator]?.(first, second);
  if (constant !== undefined && fitsInType(constant, type)) {
    const literal = createLiteral(String(constant), type);
    return 'hasDeclaredType' in left || 'hasDeclaredType' in right ? { ...literal, hasDeclaredType: true } : literal;
  }
  // `//` truncates integers, divides floats, and fails on zero for both.
  return createCall(operator, type, `($1 ${operator === '/' ? '//' : operator} $2)`, args);
}

export function buildConcatenation(left: Expression, right: Expression, resultKind: SqlType): Expression {
  const length = (left.type.length ?? Infinity) + (right.type.length ?? Infinity);
  const type = {
    ...deriveTextType([left, right]),
    kind: resultKind.kind,
    length: length < Infinity ? length : undefined,
  };
  const args = [coerceValue(left, type), coerceValue(right, type)];
  return foldConcatenation(args, type) ?? createCall('+', type, '($1 || $2)', args);
}

function toDecimalOperand(value: Expression, type: SqlType): Expression {
  const { precision, scale } = getDigitCounts(getOperandType(value));
  return coerceValue(value, isNumeric(value.type) ? createDecimalType(precision, scale) : type);
}

/**
 * Returns the result type of decimal arithmetic. For an unsized decimal, SQL Server's rules would reserve 28 integer
 * digits and round to a scale as low as 6, so they are not applied.
 */
function computeResultType(operator: string, left: SqlType, right: SqlType): SqlType {
  if (!left.isUnsized && !right.isUnsized) return computeSizedResultType(operator, left, right);
  const [leftScale, rightScale] = [getDigitCounts(left).scale, getDigitCounts(right).scale];
  const quotientScale = left.isUnsized && rightScale === 0 ? 6 : Infinity;
  const neededScale = { '*': leftScale + rightScale, '/': quotientScale }[operator] ?? 0;
  return createUnsizedDecimalType(Math.max(Math.min(neededScale, MAX_PRODUCT_SCALE), leftScale, rightScale));
}

/** Applies the rules of "Precision, scale, and length" in SQL Server's reference. */
function computeSizedResultType(operator: string, left: SqlType, right: SqlType): SqlType {
  const [a, b] = [getDigitCounts(left), getDigitCounts(right)];
  const maxScale = Math.max(a.scale, b.scale);
  if (operator === '%') return createDecimalType(Math.min(a.integerDigits, b.integerDigits) + maxScale, maxScale);
  if (operator === '+' || operator === '-') {
    const integerDigits = Math.max(a.integerDigits, b.integerDigits);
    return createDecimalType(
      Math.min(integerDigits + maxScale + 1, MAX_PRECISION),
      Math.min(maxScale, MAX_PRECISION - integerDigits),
    );
  }
  const integerDigits = operator === '*' ? a.integerDigits + b.integerDigits + 1 : a.integerDigits + b.scale;
  const scale = operator === '*' ? a.scale + b.scale : Math.max(6, a.scale + b.precision + 1);
  return createDecimalType(
    Math.min(integerDigits + scale, MAX_PRECISION),
    Math.min(scale, Math.max(MAX_PRECISION - integerDigits, 6)),
  );
}

function buildDecimalArithmetic(
  operator: string,
  left: Expression,
  right: Expression,
  type = computeResultType(operator, left.type, right.type),
): Expression {
  if (operator === '/') return buildDecimalDivision(left, right, type);
  const [a, b, result] = [getDigitCounts(left.type), getDigitCounts(right.type), getDigitCounts(type)];
  if (operator === '*' && a.scale + b.scale > Math.max(result.scale, MAX_PRODUCT_SCALE))
    return buildWideMultiplication(left, right, type);
  const mayOverflow =
    result.precision > MAX_INT64_PRECISION && Math.max(a.precision, b.precision) <= MAX_INT64_PRECISION;
  const leftOperandSql = mayOverflow
    ? `CAST($1 AS ${toDuckDbType(createDecimalType(MAX_INT64_PRECISION + 1, a.scale))})`
    : '$1';
  return createCastCall(operator, type, `${leftOperandSql} ${operator} $2`, [left, right]);
}

function buildPowerOfTenSql(power: number): string {
  return `CAST('1${'0'.repeat(power)}' AS HUGEINT)`;
}

/** Returns the SQL for the unscaled value of a decimal: all its digits, as an integer. */
function buildUnscaleSql(value: string, type: SqlType): string {
  const { precision, scale } = getDigitCounts(type);
  if (scale === 0) return `CAST(${value} AS HUGEINT)`;
  if (precision + scale < MAX_INT64_PRECISION)
    return `CAST(CAST(${value} * 1${'0'.repeat(scale)} AS BIGINT) AS HUGEINT)`;
  if (precision + scale >= MAX_PRECISION) return `CAST(replace(CAST(${value} AS VARCHAR), '.', '') AS HUGEINT)`;
  return `CAST(CAST(${value} AS DECIMAL(38,${scale})) * 1${'0'.repeat(scale)} AS HUGEINT)`;
}

function buildRescaleSql(digits: string, { scale = 0 }: SqlType): string {
  return `CAST(${digits} AS DECIMAL(38,0)) * CAST('1e-${scale}' AS DECIMAL(38,${scale}))`;
}

/**
 * Builds a division that truncates the quotient, as SQL Server does. DuckDB's `decimal_division` rounds, and rejects
 * wide operands.
 */
export function buildDecimalDivision(left: Expression, right: Expression, type: SqlType): Expression {
  const shift = getDigitCounts(type).scale - getDigitCounts(left.type).scale + getDigitCounts(right.type).scale;
  if (type.isUnsized && shift > DIGITS_PER_DIVISION) return buildLongDivision(left, right, type, shift);
  const dividend = `${buildUnscaleSql('$1', left.type)} ${shift < 0 ? '//' : '*'} ${buildPowerOfTenSql(Math.min(Math.abs(shift), MAX_PRECISION))}`;
  if (shift > MAX_PRECISION)
    throwInvalidQuery(
      'The scale of this divisor is too large.',
      'CAST it to a decimal with fewer digits after the point.',
    );
  return createCastCall('/', type, buildRescaleSql(`${dividend} // ${buildUnscaleSql('$2', right.type)}`, type), [
    left,
    right,
  ]);
}

/** Builds a long division, so that the dividend never has to fit in 128 bits with all `shift` digits appended. */
function buildLongDivision(left: Expression, right: Expression, type: SqlType, shift: number): Expression {
  const appendDigits = (remainingDigits: number, quotient: string, remainder: string): string => {
    if (remainingDigits <= 0) return quotient;
    const unit = buildPowerOfTenSql(Math.min(remainingDigits, DIGITS_PER_DIVISION));
    return appendDigits(
      remainingDigits - DIGITS_PER_DIVISION,
      `(${quotient} * ${unit} + ${remainder} * ${unit} // b)`,
      `(${remainder} * ${unit} % b)`,
    );
  };
  const operands = `${buildUnscaleSql('$1', left.type)}, ${buildUnscaleSql('$2', right.type)}`;
  const digits = buildLetSql('a, b', operands, appendDigits(shift, '(a // b)', '(a % b)'));
  return createCastCall('/', type, buildRescaleSql(digits, type), [left, right]);
}

/**
 * Builds a multiplication from partial products, so that the digits that are rounded away never have to fit in 128
 * bits.
 */
function buildWideMultiplication(left: Expression, right: Expression, type: SqlType): Expression {
  const droppedDigits = getDigitCounts(left.type).scale + getDigitCounts(right.type).scale - getDigitCounts(type).scale;
  if (droppedDigits > MAX_PRECISION)
    throwInvalidQuery('The scale of this product is too large.', 'CAST the operands to fewer digits after the point.');
  const unit = buildPowerOfTenSql(droppedDigits);
  const low = `round((a % ${unit}) * (b % ${unit}), -${droppedDigits}) // ${unit}`;
  const digits = `(a // ${unit}) * b + (a % ${unit}) * (b // ${unit}) + ${low}`;
  return createCastCall(
    '*',
    type,
    buildRescaleSql(
      buildLetSql('a, b', `${buildUnscaleSql('$1', left.type)}, ${buildUnscaleSql('$2', right.type)}`, digits),
      type,
    ),
    [left, right],
  );
}

export function buildNegation(value: Expression): Expression {
  const type = value.type.kind === 'tinyint' ? SMALLINT : value.type.kind === 'null' ? INT : value.type;
  if (!isNumeric(type) || type.kind === 'bit') throwInvalidOperand('-', type);
  if (value.kind === 'literal' && value.value !== null && !value.value.startsWith('-')) {
    return value.value === '0' ? value : { ...value, value: `-${value.value}`, type };
  }
  return createCall('-', type, '(- $1)', [coerceValue(value, type)]);
}

const INTEGER_TEMPLATES: Record<string, string> = { '&': '$1 & $2', '|': '$1 | $2', '^': 'xor($1, $2)', '~': '~ $1' };
const BIT_TEMPLATES: Record<string, string> = {
  '&': 'CAST($1 AS INTEGER) & CAST($2 AS INTEGER)',
  '|': 'CAST($1 AS INTEGER) | CAST($2 AS INTEGER)',
  '^': '$1 <> $2',
  '~': 'NOT $1',
};

/** Builds the bitwise operation `&`, `|`, `^` or `~`. */
export function buildBitwise(operator: string, args: readonly Expression[]): Expression {
  const type = args.map((arg) => arg.type).reduce(pickHigherPrecedence);
  if (type.kind === 'null') return createLiteral(null, INT);
  if (!isInteger(type) && type.kind !== 'bit') throwInvalidOperand(operator, type);
  return createCastCall(
    operator,
    type,
    (type.kind === 'bit' ? BIT_TEMPLATES : INTEGER_TEMPLATES)[operator]!,
    args.map((arg) => coerceValue(arg, type)),
  );
}

/**
 * Builds a logical shift: bits shifted out are discarded, and zeros are shifted in. A negative `distance` shifts right.
 */
export function buildLeftShift(value: Expression, distance: Expression): Expression {
  const { type } = value;
  if (!isInteger(type)) throwInvalidOperand('<<', type);
  const width = { tinyint: 8, smallint: 16, int: 32 }[type.kind as string] ?? 64;
  const size = `CAST('${2n ** BigInt(width)}' AS HUGEINT)`;
  const bits = `((CAST($1 AS HUGEINT) + ${size}) % ${size})`;
  const shiftedSql = `CASE WHEN abs($2) >= ${width} THEN $1 * 0 WHEN $2 < 0 THEN ${bits} >> (- $2) ELSE ${bits} % (${size} >> $2) << $2 END`;
  const signedSql = type.kind === 'tinyint' ? shiftedSql : `(${shiftedSql} + ${size} // 2) % ${size} - ${size} // 2`;
  return createCastCall('LEFT_SHIFT', type, signedSql, [value, coerceValue(distance, BIGINT)]);
}

/** Wraps `sql` to raise an error on NaN or infinity, which DuckDB returns where SQL Server fails. */
export function buildFiniteCheckSql(sql: string): string {
  return buildLetSql(
    'result',
    sql,
    buildFailIfSql('NOT isfinite(result)', 'An invalid floating point operation occurred.', 'result'),
  );
}
