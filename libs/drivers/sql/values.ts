import { type Json, parseJson } from '#json';
import { createStepFailure } from '../base/errors.ts';
import { NUMBER_PATTERN, toText, expandExponent } from '../base/values.ts';

const FLOAT_DIGITS = [6, 7, 8, 9];
/** The decimal precision that every supported database has. */
const DECIMAL_DIGITS = 38;
const MAX_JSON_DEPTH = 1000;

/** Returns the number with the fewest digits that rounds to the same 32-bit float as `value`. */
export function toShortestFloat(value: number): number {
  const candidates = FLOAT_DIGITS.map((digits) => Number(value.toPrecision(digits)));
  return candidates.find((candidate) => Math.fround(candidate) === Math.fround(value))!;
}

/** Converts a SQL timestamp to ISO 8601, without trailing zeros in the fraction. */
export function toIsoTimestamp(text: string): string {
  return text.replace(' ', 'T').replace(/\.0+$|(?<=\.\d*[1-9])0+$/, '');
}

/**
 * Validates `value` for a numeric column, and returns it as SQL text. With `isFloat`, rounds it to a 32-bit float as
 * the column would.
 */
export function toNumberText(value: Json, name: string, isFloat: boolean): string {
  if (typeof value === 'boolean') return value ? '1' : '0';
  const text = toText(value, name);
  if (!NUMBER_PATTERN.test(text)) throw createStepFailure(`The value of "${name}" must be a number.`);
  return isFloat && Number.isFinite(Math.fround(Number(text)))
    ? String(Math.fround(Number(text)))
    : toDecimalLiteral(text);
}

/**
 * Returns `number` without an exponent, if it fits a decimal. A literal with an exponent is a float, and would round
 * the decimal that it is added to or compared with.
 */
export function toDecimalLiteral(number: string): string {
  const expandedNumber = /e/i.test(number) ? expandExponent(number) : undefined;
  return expandedNumber !== undefined && expandedNumber.replace(/\D/g, '').length <= DECIMAL_DIGITS
    ? expandedNumber
    : number;
}

/** Parses `text` as JSON. Returns `text` itself if it is invalid or too deeply nested. */
export function decodeJson(text: string): Json {
  try {
    return parseJson(text, MAX_JSON_DEPTH);
  } catch {
    return text;
  }
}

export function convertHexToBase64(hex: string): string {
  return Buffer.from(hex, 'hex').toString('base64');
}

export function convertTextToHex(text: string): string {
  return Buffer.from(text).toString('hex');
}
