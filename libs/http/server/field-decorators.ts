import { applyDecorators } from '@nestjs/common';
import { ApiProperty } from '@nestjs/swagger';
import { isInt, isString, ValidateBy } from 'class-validator';
import { isJsonObject } from '#json';

// Validation decorators for DTO fields. Each has one message, which describes the expected value.

export const PREDICATE_RULE = 'is';
export const ONE_OF_RULE = 'oneOf';
export const NESTED_RULE = 'nested';

/** Accepts a value that passes `validate`. `expected` completes the message `"field" must be …`. */
export function Is(expected: string, validate: (value: unknown) => boolean): PropertyDecorator {
  return ValidateBy({ name: PREDICATE_RULE, validator: { validate, defaultMessage: () => expected } });
}

/** Accepts one of `values` in any letter case. `collectDtoIssues` normalizes the value to the entry of `values`. */
export function IsOneOf(values: readonly string[]): PropertyDecorator {
  const validate = (value: unknown): boolean => findCaseInsensitive(values, value) !== undefined;
  const defaultMessage = (): string => `one of ${values.join(', ')}`;
  return applyDecorators(
    ValidateBy({ name: ONE_OF_RULE, constraints: [values], validator: { validate, defaultMessage } }),
    ApiProperty({ enum: [...values] }),
  );
}

export function findCaseInsensitive<T extends string>(values: readonly T[], value: unknown): T | undefined {
  if (!isString(value)) return undefined;
  return (
    values.find((candidate) => candidate === value) ??
    values.find((candidate) => candidate.toLowerCase() === value.toLowerCase())
  );
}

export function IsIntegerInRange(min: number, max: number): PropertyDecorator {
  return applyDecorators(
    Is(`an integer from ${min} to ${max}`, (value) => isIntegerInRange(value, min, max)),
    ApiProperty({ type: 'integer', minimum: min, maximum: max }),
  );
}

export function isIntegerInRange(value: unknown, min: number, max: number): value is number {
  return isInt(value) && (value as number) >= min && (value as number) <= max;
}

/** Accepts a non-empty string without control characters or lone surrogates, which PostgreSQL stores unchanged. */
export function IsSingleLineString(maxLength: number): PropertyDecorator {
  return Is(`text of 1 to ${maxLength} characters, none a control character`, (value) =>
    isSingleLineString(value, maxLength),
  );
}

export function isSingleLineString(value: unknown, maxLength: number): value is string {
  if (!isString(value) || value === '' || value.length > 2 * maxLength) return false;
  return !/[\p{Cc}\p{Surrogate}]/u.test(value) && (value.length <= maxLength || Array.from(value).length <= maxLength);
}

export function IsText(): PropertyDecorator {
  return Is('text, with no NUL character', (value) => isString(value) && !value.includes('\0'));
}

export function IsNonBlank(): PropertyDecorator {
  return Is('text that is not blank', (value) => isString(value) && /\S/.test(value) && !value.includes('\0'));
}

export function IsBoolean(): PropertyDecorator {
  return Is('true or false', (value) => typeof value === 'boolean');
}

export function IsArrayOf(expected: string, validate: (item: unknown) => boolean): PropertyDecorator {
  return Is(`an array of ${expected}`, (value) => Array.isArray(value) && value.every(validate));
}

export function IsJsonObject(): PropertyDecorator {
  return applyDecorators(Is('an object', isJsonObject), ApiProperty({ type: Object, additionalProperties: true }));
}

/** Accepts an object of `dtoClass` or, for `[dtoClass]`, an array of such objects. */
export function IsNested(dtoClass: (new () => object) | [new () => object]): PropertyDecorator {
  const isArray = Array.isArray(dtoClass);
  return ValidateBy({
    name: NESTED_RULE,
    constraints: [isArray ? dtoClass[0] : dtoClass],
    validator: {
      validate: isArray ? Array.isArray : isJsonObject,
      defaultMessage: () => (isArray ? 'an array' : 'an object'),
    },
  });
}

/** Accepts a page size in a query string, where every value is a string. */
export function IsPageSize(): PropertyDecorator {
  return applyDecorators(
    Is('an integer from 1 to 1000', (text) => isString(text) && /^([1-9]\d{0,2}|1000)$/.test(text)),
    ApiProperty({ type: 'integer', minimum: 1, maximum: 1000 }),
  );
}
