import { ExactNumber, formatJson } from '#json';

export type { Json, JsonObject } from '#json';

type Scalar = null | boolean | number | bigint | ExactNumber | string | Date;

/**
 * A value to send. A `bigint` or an `ExactNumber` is serialized as a number with all its digits, a `Date` as ISO 8601.
 */
export type Input = Scalar | readonly Input[] | Inputs;
export type Inputs = { readonly [name: string]: Input | undefined };

/** A value that is resolved when the step runs: a path, or a CEL expression. */
export type Reference = { readonly $from: ReferencePath } | { readonly $cel: string };
type ReferencePath =
  `parameters.${string}` | `steps.${string}.${string}` | `signalUrls.${string}` | 'saga.id' | 'item' | `item.${string}`;

/** A literal object may have no key that starts with `$`, so that a misspelled operator is a type error. */
type Operand =
  | Scalar
  | Reference
  | { readonly $literal: Input }
  | readonly Input[]
  | (Inputs & { readonly [operator: `$${string}`]: never });

export type Comparison = {
  readonly [operator in '$eq' | '$ne' | '$gt' | '$gte' | '$lt' | '$lte']?: Operand;
} & { readonly $in?: readonly Operand[] | Reference };

/** Conditions by column, combined with AND. `null` means IS NULL. */
export type Filter = { readonly [column: string]: Operand | Comparison };

export type SetClauses = {
  readonly [column: string]: Operand | { readonly $increment: number | bigint | ExactNumber | Reference } | undefined;
};

/** `JSON.stringify` that writes every digit of a `bigint` or an `ExactNumber`. */
export function stringifyJson(value: unknown, indent?: number): string {
  return formatJson(value, replaceExactValue, indent);
}

function replaceExactValue(this: Record<string, unknown>, key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return new ExactNumber(String(value)).toJSON();
  // `JSON.stringify` would silently turn an invalid Date, NaN or Infinity into null.
  if (value === null && this[key] instanceof Date) throw new TypeError(`"${key}" is an invalid Date.`);
  if (typeof value === 'number' && !Number.isFinite(value))
    throw new TypeError(`"${key}" is ${value}, which JSON cannot represent.`);
  return value;
}
