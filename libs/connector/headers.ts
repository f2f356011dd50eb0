/** Connection and framing headers, which only the HTTP client may set. */
const RESERVED_HEADERS = new Set([
  'host',
  'content-length',
  'transfer-encoding',
  'connection',
  'keep-alive',
  'upgrade',
  'expect',
]);

/** Whether a source or a step may set a header of this name. */
export function isHeaderName(name: unknown): boolean {
  return typeof name === 'string' && /^[\w!#$%&'*+.^`|~-]+$/.test(name) && !RESERVED_HEADERS.has(name.toLowerCase());
}

export function isHeaderValue(value: unknown): boolean {
  return typeof value === 'string' && /^[\t\x20-\x7e\x80-\xff]*$/.test(value);
}

const CREDENTIAL_HEADER_PATTERN =
  /authorization|^(?:x-)?auth$|cookie|(?:api|access|subscription|secret)[-_]?key|token|secret|passw|session|credential/i;

/**
 * Lists the strings to mask if a service echoes `headers`. Only credentials are listed: masking the value of a header
 * such as `X-Partition-Key`, or a very short string, would also mask ordinary data.
 */
export function listHeaderSecrets(headers: Readonly<Record<string, unknown>>): string[] {
  return Object.entries(headers)
    .flatMap(([name, value]) =>
      CREDENTIAL_HEADER_PATTERN.test(name) && typeof value === 'string'
        ? [value, value.replace(/^(?:bearer|basic) +/i, '')]
        : [],
    )
    .filter(isMaskable);
}

export function isMaskable(secret: string): boolean {
  return secret.length >= 8;
}
