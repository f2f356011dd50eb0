// tedious parses values into numbers and dates. The driver's SQL selects text, but user SQL may select any type.
import { SourceError } from '../../base/errors.ts';
import type { ValueCodec } from '../receipt-content.ts';

export interface Field {
  readonly colName: string;
  readonly type: { readonly name: string };
  readonly scale?: number;
}

/** Value codecs by tedious's type name. The first match applies. */
const CODECS_BY_TYPE_NAME: readonly [RegExp, ValueCodec][] = [
  [/Int|Numeric|Decimal|Money/, 'number'],
  [/Float|Real/, 'double'],
  [/Bit/, 'bool'],
  [/DateTimeOffset/, 'instant'],
  [/DateTime/, 'datetime'],
  [/Date/, 'date'],
  [/Time/, 'time'],
  [/Binary|Image|UDT/, 'binary'],
];
const MONEY_SCALE = 4;
/** A double distinguishes all decimals of up to 15 digits. */
const MAX_EXACT_DECIMAL = 1e15;

export function getFieldCodec({ type }: Field): ValueCodec {
  return CODECS_BY_TYPE_NAME.find(([pattern]) => pattern.test(type.name))?.[1] ?? 'text';
}

/** Returns an error if tedious may have lost precision in any of a row's `values`. */
export function findPrecisionError(values: readonly unknown[], fields: readonly Field[]): SourceError | undefined {
  for (const [columnIndex, field] of fields.entries()) {
    const value = values[columnIndex];
    if (value === null || typeof value === 'string') continue;
    if (field.type.name === 'Variant') return createPrecisionError(field, 'is a sql_variant');
    const scale = getDecimalScale(field);
    if (scale !== undefined && Math.abs(Number(value)) * 10 ** scale >= MAX_EXACT_DECIMAL) {
      return createPrecisionError(field, 'has more than 15 digits');
    }
  }
  return undefined;
}

export function toImage(value: unknown, field: Field, codec: ValueCodec): string | null {
  if (value === null || typeof value === 'string') return value;
  if (Buffer.isBuffer(value)) return value.toString('hex');
  if (value instanceof Date) return formatTemporalValue(value, codec);
  const scale = getDecimalScale(field);
  return scale === undefined ? String(Number(value)) : Number(value).toFixed(scale);
}

/** Returns the field's scale, or undefined if it is not a decimal. */
function getDecimalScale({ type, scale = MONEY_SCALE }: Field): number | undefined {
  return /Numeric|Decimal|Money/.test(type.name) ? scale : undefined;
}

/**
 * Formats a date or time. tedious returns the digits beyond milliseconds in `nanosecondsDelta`, as a fraction of a
 * second.
 */
function formatTemporalValue(value: Date & { nanosecondsDelta?: number }, codec: ValueCodec): string {
  const [datePart, timePart] = value.toISOString().slice(0, -1).split('T');
  const time = `${timePart}${String(Math.round((value.nanosecondsDelta ?? 0) * 1e7)).padStart(4, '0')}`;
  return codec === 'date' ? datePart! : codec === 'time' ? time : `${datePart} ${time}`;
}

function createPrecisionError({ colName }: Field, reason: string): SourceError {
  const message = `The result's column "${colName}" ${reason}, so it cannot be read exactly. CONVERT it to varchar.`;
  return new SourceError('rejected', message);
}
