import { type Json, stringifyJson } from '#json';
import { createStepFailure } from './errors.ts';

export const NUMBER_PATTERN = /^-?\d+(?:\.\d+)?(?:e[+-]?\d+)?$/i;
export const NUMBER_PARTS_PATTERN = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,3}))?$/;

/** Converts a base64 value to hex. `name` is the column or parameter to name in the error. */
export function convertBase64ToHex(value: Json, name: string): string {
  const bytes = typeof value === 'string' ? Buffer.from(value, 'base64') : undefined;
  // `Buffer.from` silently skips invalid characters.
  if (!bytes || bytes.toString('base64') !== value) throw createStepFailure(`The value of "${name}" must be base64.`);
  return bytes.toString('hex');
}

/** Returns a string unchanged, and any other value as JSON. `name` is the column or parameter to name in the error. */
export function toText(value: Json, name: string): string {
  if (typeof value !== 'string') return stringifyJson(value);
  if (!value.isWellFormed()) throw createStepFailure(`The value of "${name}" contains an unpaired surrogate.`);
  return value;
}

/**
 * Rewrites a number such as 1e-7 without its exponent, which XML and SQL decimals do not allow. Returns undefined if
 * `text` is not a number.
 */
export function expandExponent(text: string): string | undefined {
  const [, sign, integerPart, fraction = '', exponent = '0'] = NUMBER_PARTS_PATTERN.exec(text) ?? [];
  if (sign === undefined) return undefined;
  const pointIndex = integerPart!.length + Number(exponent);
  const digits = '0'.repeat(Math.max(1 - pointIndex, 0)) + (integerPart! + fraction).padEnd(pointIndex, '0');
  const [integerDigits, fractionDigits] = [
    digits.slice(0, Math.max(pointIndex, 1)),
    digits.slice(Math.max(pointIndex, 1)),
  ];
  return `${sign === '-' ? '-' : ''}${integerDigits}${fractionDigits && `.${fractionDigits}`}`;
}
