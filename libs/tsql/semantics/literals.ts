import { isJsonNumber, type Json, stringifyJson } from '#json';
import { throwInvalidQuery } from '../errors.ts';
import { createLiteral } from '../tree/build.ts';
import type { Expression, Literal } from '../tree/nodes.ts';
import {
  BIGINT,
  BIT,
  createDecimalType,
  FLOAT,
  INT,
  isInteger,
  MAX_PRECISION,
  NTEXT,
  NULL,
  type SqlType,
} from '../tree/types.ts';

export const NULL_LITERAL = createLiteral(null, NULL);

const INTEGER_RANGES: Record<string, readonly [bigint, bigint]> = {
  tinyint: [0n, 255n],
  smallint: [-(2n ** 15n), 2n ** 15n - 1n],
  int: [-(2n ** 31n), 2n ** 31n - 1n],
  bigint: [-(2n ** 63n), 2n ** 63n - 1n],
};

export function fitsInType(value: bigint, type: SqlType): boolean {
  const range = INTEGER_RANGES[type.kind];
  return range !== undefined && value >= range[0] && value <= range[1];
}

/** Parses a numeric literal. An integer outside the range of `int` is a decimal, as in SQL Server. */
export function parseNumberLiteral(text: string): Literal {
  if (/e/i.test(text)) {
    return Number.isFinite(Number(text))
      ? createLiteral(text, FLOAT)
      : throwInvalidQuery('This number is too large for a float.', 'The limit is 1.79e308.');
  }
  const [integerDigits = '', fraction] = text.replace(/^-?0*/, '').split('.');
  const scale = fraction?.length ?? 0;
  if (integerDigits.length + scale > MAX_PRECISION)
    throwInvalidQuery(`A number has at most ${MAX_PRECISION} digits.`, 'Write it as a float, such as 1e40.');
  const value = `${text.startsWith('-') ? '-' : ''}${integerDigits || '0'}${fraction ? `.${fraction}` : ''}`;
  const isInt = fraction === undefined && fitsInType(BigInt(value), INT);
  return createLiteral(value, isInt ? INT : createDecimalType(Math.max(integerDigits.length + scale, 1), scale));
}

/** Converts a parameter value to a literal. An array or an object becomes its JSON text, which `OPENJSON` accepts. */
export function toParameterLiteral(value: Json): Literal {
  if (value === null) return NULL_LITERAL;
  if (typeof value === 'boolean') return createLiteral(value ? '1' : '0', BIT);
  if (!isJsonNumber(value)) return createLiteral(typeof value === 'string' ? value : stringifyJson(value), NTEXT);
  const number = parseNumberLiteral(String(value));
  const isBigint = number.type.scale === 0 && fitsInType(BigInt(number.value!), BIGINT);
  return isBigint ? createLiteral(number.value, BIGINT) : number;
}

export function getIntegerValue(node: Expression): bigint | undefined {
  return node.kind === 'literal' && node.value !== null && isInteger(node.type) ? BigInt(node.value) : undefined;
}

export function getTextValue(node: Expression): string | undefined {
  return node.kind === 'literal' && node.type.kind === 'string' ? (node.value ?? undefined) : undefined;
}

/** Concatenates `values` if all are text literals, so that the planner can push down `LIKE '%' + @name + '%'`. */
export function foldConcatenation(values: readonly Expression[], type: SqlType): Literal | undefined {
  const texts = values.map(getTextValue);
  return texts.includes(undefined) ? undefined : createLiteral(texts.join(''), type);
}

export function isNullLiteral(node: Expression): boolean {
  return node.kind === 'literal' && node.value === null;
}

/**
 * Returns the text of a literal, and throws for any other `node`. For arguments that determine which SQL is emitted.
 */
export function requireConstantText(node: Expression, argumentName: string): string {
  return (
    getTextValue(node) ??
    throwInvalidQuery(`${argumentName} must be constant text.`, 'Write it in quotes, or pass it as a parameter.')
  );
}

export function requireConstantInteger(node: Expression, argumentName: string): number {
  return Number(
    getIntegerValue(node) ??
      throwInvalidQuery(`${argumentName} must be a constant integer.`, 'Write the number, or pass it as a parameter.'),
  );
}
