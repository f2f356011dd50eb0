import { isJsonObject, type Json, type JsonObject, stringifyJson } from '#json';
import { encodeText, getCharset } from './charset.ts';

const JSON_LINES_TYPE = /[/+](?:x-)?(?:nd-?json|jsonl|json-?lines)$/;
/** Also matches `application/problem+json` and `application/x-amz-json-1.1`, but not `application/json-seq`. */
const JSON_TYPE = /[/+-]json(?:-patch|-rpc|-[\d.]+)?$/;

/** Serializes `body` for `contentType`. Throws if that media type or its charset cannot represent the value. */
export function encodeRequestBody(body: Json, contentType: string): string | Buffer {
  if (contentType === 'application/json') return stringifyJson(body);
  const mediaType = contentType.split(';', 1)[0]!.trim().toLowerCase();
  const charset = getCharset(contentType) ?? 'utf-8';
  if (mediaType === 'application/x-www-form-urlencoded' && isJsonObject(body)) return encodeForm(body, charset);
  return encodeText(serializeBody(body, mediaType), charset);
}

function serializeBody(body: Json, mediaType: string): string {
  if (!JSON_LINES_TYPE.test(mediaType)) {
    return typeof body === 'string' && !JSON_TYPE.test(mediaType) ? body : stringifyJson(body);
  }
  if (typeof body === 'string') return body;
  return (Array.isArray(body) ? body : [body]).map((record) => `${stringifyJson(record)}\n`).join('');
}

/** Uses the bracket notation of PHP, Rails and Stripe. A top-level array of scalars repeats its name instead. */
function encodeForm(form: JsonObject, charset: string): string {
  const escapeText = (text: string): string =>
    encodeText(text, charset)
      .toString('latin1')
      .replace(/[^\w*.-]/g, (byte) =>
        byte === ' ' ? '+' : `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`,
      );

  const encodeFields = (escapedName: string, value: Json): string[] => {
    if (isScalar(value)) {
      const text = value === null ? '' : typeof value === 'string' ? value : stringifyJson(value);
      return [`${escapedName}=${escapeText(text)}`];
    }
    return Object.entries(value as JsonObject).flatMap(([key, member]) => {
      // Servers decode a name before they parse its brackets, so escaping would not keep such a key intact.
      if (!/^[^[\]]+$/.test(key)) throw new Error(`the nested form key "${key}" is empty or contains a bracket`);
      return encodeFields(`${escapedName}[${escapeText(key)}]`, member);
    });
  };

  return Object.entries(form)
    .flatMap(([name, value]) => {
      const values = Array.isArray(value) && value.every(isScalar) ? value : [value];
      return values.flatMap((item) => encodeFields(escapeText(name), item));
    })
    .join('&');
}

function isScalar(value: Json): boolean {
  return !isJsonObject(value) && !Array.isArray(value);
}
