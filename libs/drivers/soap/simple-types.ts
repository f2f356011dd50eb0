import type { Column, ColumnType } from '#connector';
import { isJsonNumber, type Json, parseJsonNumber } from '#json';
import { NUMBER_PARTS_PATTERN, expandExponent } from '../base/values.ts';
import type { Field } from './operation.ts';

const COLUMN_TYPES: readonly (readonly [RegExp, ColumnType])[] = [
  [/^(int|short|byte|unsigned(Short|Byte))$/, 'int'],
  [/^(long|unsignedInt)$/, 'long'],
  [/^(decimal|unsignedLong|\w*[iI]nteger)$/, 'decimal'],
  [/^float$/, 'float'],
  [/^double$/, 'double'],
  [/^boolean$/, 'bool'],
  [/^dateTime(Stamp)?$/, 'DateTime'],
  [/^date$/, 'Date'],
  [/^time$/, 'Time'],
  [/^(base64|hex)Binary$/, 'Binary'],
  [/^anyType$/, 'Json'],
];
const INVALID_XML_CHARACTER = /[^\t\n\r\x20-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;

const columnTypeCache = new Map<string, ColumnType>();

function toColumnType(type: string): ColumnType {
  return columnTypeCache.getOrInsertComputed(
    type,
    () => COLUMN_TYPES.find(([pattern]) => pattern.test(type))?.[1] ?? 'string',
  );
}

export function toSimpleColumn({ name, type: xsdType, precision, scale }: Field): Column {
  const type = toColumnType(xsdType);
  if (type !== 'decimal') return { name, type, isNullable: true };
  const columnScale = xsdType === 'decimal' ? scale : 0;
  if (columnScale === undefined || columnScale > 38) return { name, type, isNullable: true };
  // All of `totalDigits` may precede the decimal point.
  return { name, type, isNullable: true, precision: Math.min((precision ?? 38) + columnScale, 38), scale: columnScale };
}

/** Parses `text` as `xsdType`. Invalid text is returned as a string, so that its consumer reports the type mismatch. */
export function parseSimpleValue(text: string, xsdType: string): Json {
  const type = toColumnType(xsdType);
  if (type === 'string' || type === 'Json') return text;
  const trimmedText = text.trim();
  switch (type) {
    case 'bool':
      return /^(true|false|1|0)$/.test(trimmedText) ? trimmedText === 'true' || trimmedText === '1' : text;
    case 'Date':
      // A time zone suffix does not change which calendar date it is.
      return trimmedText.replace(/(?<=^\d{4}-\d\d-\d\d)(Z|[+-]\d\d:\d\d)$/, '');
    case 'Time':
      return trimmedText.replace(/(Z|[+-]00:00)$/, '');
    case 'DateTime':
      return trimmedText;
    case 'Binary':
      if (xsdType === 'base64Binary') return trimmedText.replace(/\s/g, '');
      return /^[\da-f]*$/i.test(trimmedText) && trimmedText.length % 2 === 0
        ? Buffer.from(trimmedText, 'hex').toString('base64')
        : `(${text})`;
    default: {
      const [, sign, integerPart, fraction, exponent] = NUMBER_PARTS_PATTERN.exec(trimmedText) ?? [];
      if (sign === undefined) return text;
      const digits = `${integerPart!.replace(/^0+/, '') || '0'}${fraction ? `.${fraction}` : ''}`;
      return parseJsonNumber(`${sign === '-' ? '-' : ''}${digits}${exponent ? `e${exponent}` : ''}`);
    }
  }
}

/** Returns undefined if `value` is not of `xsdType`, or has characters that XML cannot contain. */
export function formatSimpleValue(value: Json, xsdType: string): string | undefined {
  if (typeof value !== 'string' && typeof value !== 'boolean' && !isJsonNumber(value)) return undefined;
  const text = String(value);
  switch (toColumnType(xsdType)) {
    case 'bool':
      return /^(true|false|1|0)$/.test(text) ? text : undefined;
    case 'float':
    case 'double':
      return NUMBER_PARTS_PATTERN.test(text) || /^(-?INF|NaN)$/.test(text) ? text : undefined;
    case 'int':
    case 'long':
    case 'decimal': {
      const decimalText = expandExponent(text);
      return xsdType === 'decimal' ? decimalText : /^(-?\d+)(\.0+)?$/.exec(decimalText ?? '')?.[1];
    }
    case 'Binary':
      if (!/^[\w+/-]*={0,2}$/.test(text)) return undefined;
      return Buffer.from(text, 'base64').toString(xsdType === 'hexBinary' ? 'hex' : 'base64');
    default:
      return INVALID_XML_CHARACTER.test(text) ? undefined : text;
  }
}
