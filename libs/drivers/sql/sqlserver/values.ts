import { type Json, parseJsonNumber, stringifyJson } from '#json';
import { createStepFailure } from '../../base/errors.ts';
import { convertBase64ToHex, NUMBER_PATTERN, toText } from '../../base/values.ts';
import { convertHexToBase64, decodeJson, toIsoTimestamp, toNumberText, toShortestFloat } from '../values.ts';
import type { EncodedColumn, ValueCodec } from '../receipt-content.ts';
import type { ParsedType } from './types.ts';

const GUID_PATTERN = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;
/** Only ISO 8601 is accepted, because other formats depend on the session's language. */
const ISO_DATE_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:\.\d{1,9})?)? ?(Z|[+-]\d\d:\d\d)?)?$/;

export function buildTextLiteral(text: string): string {
  // In a literal, a backslash followed by a line break is a line continuation, and both are removed.
  if (/\\\r?\n|\0/.test(text)) return `CONVERT(nvarchar(max), 0x${Buffer.from(text, 'utf16le').toString('hex')})`;
  return `N'${text.replaceAll("'", "''")}'`;
}

/**
 * Returns a literal for comparing with a column of `nativeType`. It is not Unicode for an ASCII value of a `varchar`,
 * because a Unicode literal converts the column and prevents an index seek.
 */
export function buildColumnTextLiteral(text: string, nativeType = ''): string {
  return /^(?:var)?char/.test(nativeType) && /^[ -~]*$/.test(text)
    ? buildTextLiteral(text).slice(1)
    : buildTextLiteral(text);
}

/** Returns SQL that converts the expression `sql` to text without losing precision. */
export function buildImageSql(sql: string, { codec, schemaColumn }: ParsedType): string {
  if (codec === 'binary') return `LOWER(CONVERT(varchar(max), CONVERT(varbinary(max), ${sql}), 2))`;
  if (codec === 'guid') return `LOWER(CONVERT(char(36), ${sql}))`;
  if (codec === 'text' || codec === 'json') return `CONVERT(nvarchar(max), ${sql})`;
  if (codec === 'float' || codec === 'double') return `CONVERT(varchar(50), CONVERT(float, ${sql}), 3)`;
  if (codec !== 'number' && codec !== 'bool') return `CONVERT(varchar(50), ${sql}, 121)`;
  return `CONVERT(varchar(50), ${sql}${schemaColumn.nativeType?.endsWith('money') ? ', 2' : ''})`;
}

export function buildImageLiteral(image: string, { codec, schemaColumn: { nativeType = '' } }: ParsedType): string {
  if (codec === 'binary' && /^[\da-f]*$/.test(image)) {
    return /^(?:geo|hierarchy)/.test(nativeType) ? `CONVERT(${nativeType}, 0x${image})` : `0x${image}`;
  }
  if (/^(?:number|bool|float|double)$/.test(codec) && NUMBER_PATTERN.test(image)) {
    return codec === 'number' || codec === 'bool' || /e/i.test(image) ? image : `${image}e0`;
  }
  const text = buildColumnTextLiteral(image, nativeType);
  // Converting directly to a type without a time zone would drop the offset. Through `datetimeoffset`, a `datetime`
  // also accepts seven decimals under any language setting.
  if (codec === 'datetime') return `CONVERT(${nativeType}, SWITCHOFFSET(CONVERT(datetimeoffset, ${text}), '+00:00'))`;
  if (codec === 'instant' || codec === 'date' || codec === 'time') return `CONVERT(${nativeType}, ${text})`;
  // Style 1 preserves white space.
  return nativeType === 'xml' ? `CONVERT(xml, ${text}, 1)` : text;
}

export function encodeValue(value: Json, { name, codec }: EncodedColumn): string {
  const createFormatError = (expectedFormat: string): Error =>
    createStepFailure(`The value of "${name}" must be ${expectedFormat}.`);
  if (codec === 'json') return stringifyJson(value);
  if (codec === 'binary') return convertBase64ToHex(value, name);
  const text = toText(value, name);
  if (codec === 'text' || codec === 'time') return text;
  if (codec === 'guid') {
    // The server would silently truncate the text to 36 characters.
    if (!GUID_PATTERN.test(text)) throw createFormatError('a GUID');
    return text.toLowerCase();
  }
  if (codec === 'date' || codec === 'datetime' || codec === 'instant') {
    const [, date, minute = '00:00', second = ':00', offset = ''] = ISO_DATE_TIME.exec(text) ?? [];
    if (!date) throw createFormatError('a date or a time in ISO 8601');
    return codec === 'date' ? date : `${date}T${minute}${second}${offset}`;
  }
  return toNumberText(value, name, codec === 'float');
}

export function decodeValue(text: string | null, codec: ValueCodec): Json {
  if (text === null) return null;
  switch (codec) {
    case 'bool':
      return text === '1';
    case 'number':
      return parseJsonNumber(text);
    case 'double':
      return Number(text);
    case 'float':
      return toShortestFloat(Number(text));
    case 'binary':
      return convertHexToBase64(text);
    case 'json':
      return decodeJson(text);
    case 'time':
    case 'datetime':
      return toIsoTimestamp(text);
    case 'instant':
      return `${toIsoTimestamp(convertToUtc(text))}Z`;
    default:
      return text;
  }
}

function convertToUtc(text: string): string {
  const [, date, minute, second, offset = 'Z'] = ISO_DATE_TIME.exec(text)!;
  return `${new Date(`${date}T${minute}${offset}`).toISOString().slice(0, 'YYYY-MM-DDThh:mm'.length)}${second}`;
}
