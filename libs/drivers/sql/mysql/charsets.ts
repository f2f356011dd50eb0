// Stored text can contain bytes that conversion to Unicode loses, such as 0x98 in cp1251 or a surrogate in UTF-8. The
// image of such a value is `MARKER`, the bytes in hex, a colon, and the converted text.
import { createStepFailure } from '../../base/errors.ts';
import { convertTextToHex } from '../values.ts';
import type { ValueCodec } from '../receipt-content.ts';

/** A noncharacter, which Unicode reserves for internal use. */
const MARKER = '\u{10FFFF}';
const MARKER_SQL = `_utf8mb4 X'${convertTextToHex(MARKER)}'`;
export const BYTES_IMAGE = /^\u{10FFFF}([\dA-F]*):/u;

/** Returns the character set of a CHAR, VARCHAR or TEXT column, which follows the type in `nativeType`. */
export function getCharset(codec: ValueCodec, nativeType = ''): string | undefined {
  return codec === 'text' ? /^\w*(?:char|text)\S* (\w+)/.exec(nativeType)?.[1] : undefined;
}

export function buildTextImageSql(column: string, charset: string): string {
  const unicode = `CONVERT(${column} USING utf8mb4)`;
  const bytes = `CAST(${unicode} AS BINARY)`;
  // The UTF-8 form of a surrogate starts with ED A or ED B.
  const conditions = [
    `locate(X'ED', ${bytes}) > 0 AND hex(${bytes}) REGEXP 'ED[AB]'`,
    `left(${bytes}, 4) = X'${convertTextToHex(MARKER)}'`,
  ];
  if (!charset.startsWith('utf8')) conditions.push(`hex(CONVERT(${unicode} USING ${charset})) <> hex(${column})`);
  return `IF(${conditions.join(' OR ')}, concat(${MARKER_SQL}, hex(${column}), ':', ${unicode}), ${unicode})`;
}

/**
 * Returns the image of a step's `text`. Text that starts with `MARKER` is escaped, so that it is not parsed as a byte
 * image.
 */
export function encodeText(text: string, charset: string | undefined, columnName: string): string {
  if (!text.startsWith(MARKER)) return text;
  if (charset !== 'utf8mb4')
    throw createStepFailure(`The value of "${columnName}" starts with the noncharacter U+10FFFF.`);
  return `${MARKER}${convertTextToHex(text).toUpperCase()}:${text}`;
}
