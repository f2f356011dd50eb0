import { MASK, type SourceConfig } from '#connector';
import { FabricError } from '#errors';

export interface ConnectionString {
  /**
   * Values by setting name, in lower case and without spaces or underscores. A URL's parts are `host`, `port`,
   * `database`, `user` and `password`.
   */
  readonly settings: ReadonlyMap<string, string>;
  /** The template, with its passwords masked. */
  readonly masked: string;
}

type ConnectionFields = Pick<SourceConfig, 'connectionStringTemplate' | 'username' | 'password'>;

interface ParsedTemplate {
  /** Every setting in its original order, including repeated and empty ones. */
  readonly pairs: [name: string, value: string][];
  readonly masked: string;
}

const KEY_SYNONYMS = new Map([
  ['ssl-mode', 'sslmode'],
  ['server', 'host'],
  ['datasource', 'host'],
  ['db', 'database'],
  ['dbname', 'database'],
  ['initialcatalog', 'database'],
  ['username', 'user'],
  ['userid', 'user'],
  ['uid', 'user'],
  ['pwd', 'password'],
]);

const URL_PATTERN =
  /^(\w+:\/\/)(?:([^:/?]*)(?::([^/?]*))?@)?(\[[^\]]*\]|[^:/?@#]*)(?::(\d*))?(?:\/([^?@#]*))?(?:\?(.*))?$/ds;
const PAIR_PATTERN = /([^=;]+)=\s*("(?:[^"]|"")*"\s*|'(?:[^']|'')*'\s*|[^;]*)(?:;[\s;]*|$)/gy;

/**
 * Creates the error for an invalid connection string. `problem` must not quote the string, because a malformed string
 * may contain a password anywhere.
 */
export function createConnectionStringError(problem: string, hint?: string): FabricError {
  return new FabricError('INVALID_FIELD', `The connection string ${problem}.`, {
    pointer: '/connectionStringTemplate',
    hint,
  });
}

/**
 * Parses a URL or the `Host=…;Database=…` format. Credentials are substituted after parsing, so they need no escaping.
 */
export function parseConnectionString(config: ConnectionFields): ConnectionString & Pick<ParsedTemplate, 'pairs'> {
  const template = config.connectionStringTemplate.trim();
  const { pairs, masked } = /^\w+:\/\//.test(template) ? parseUrl(template) : parseKeyValuePairs(template);
  const settings = new Map<string, string>();
  for (const [name, value] of pairs) {
    if (value !== '') settings.set(name, fillPlaceholders(name, value, config));
  }
  if (config.username && !template.includes('{username}')) settings.set('user', config.username);
  if (config.password && !template.includes('{password}')) settings.set('password', config.password);
  if ([...settings.values()].some((value) => value.includes('\0')))
    throw createConnectionStringError('contains a NUL character');
  return { settings, masked, pairs };
}

/**
 * Throws if the connection string is a URL whose scheme is not in `schemes`. The `Host=…` format has no scheme and is
 * accepted.
 */
export function assertScheme({ connectionStringTemplate }: SourceConfig, ...schemes: string[]): void {
  const scheme = /^\s*([\w+]+):\/\//.exec(connectionStringTemplate)?.[1];
  if (scheme === undefined || schemes.includes(scheme.toLowerCase())) return;
  throw createConnectionStringError(
    `must start with ${schemes.map((allowedScheme) => `${allowedScheme}://`).join(' or ')}`,
  );
}

/**
 * Throws if `settings` has a name that is in neither `supportedNames` nor `ignoredNames`, which are space-separated
 * lists.
 */
export function assertKnownSettings(
  settings: ConnectionString['settings'],
  supportedNames: string,
  ignoredNames: string,
): void {
  const knownNames = `${supportedNames} ${ignoredNames}`.split(' ');
  if ([...settings.keys()].some((name) => !knownNames.includes(name))) {
    throw createConnectionStringError(
      'has an unknown setting',
      `The supported settings are ${supportedNames.replaceAll(' ', ', ')}.`,
    );
  }
}

function parseUrl(template: string): ParsedTemplate {
  const match = URL_PATTERN.exec(template);
  if (!match) {
    throw createConnectionStringError(
      'is not a valid URL',
      'Percent-encode its password. In a source, you can also write {password} and set the "password" field.',
    );
  }
  const [, , user = '', password = '', host = '', port = '', database = '', query] = match;
  const parts = { user, password, host: host.replace(/^\[|\]$/g, ''), port, database };
  const pairs: ParsedTemplate['pairs'] = Object.entries(parts).map(([name, value]) => [
    name,
    decodePercentEscapes(value),
  ]);
  const maskedQuery = query?.split('&').map((pair) => {
    const [rawName = '', ...rest] = pair.split('=');
    const [name, value] = [normalizeSettingName(decodePercentEscapes(rawName)), decodePercentEscapes(rest.join('='))];
    if (pair !== '') pairs.push([name, rest.length > 0 ? value : pair]);
    return isSecret(name, value) ? `${rawName}=${MASK}` : pair;
  });
  const [passwordStart, passwordEnd] = match.indices?.[3] ?? [0, 0];
  const address = query === undefined ? template : template.slice(0, -query.length - 1);
  const maskedAddress = isSecret('password', decodePercentEscapes(password))
    ? address.slice(0, passwordStart) + MASK + address.slice(passwordEnd)
    : address;
  return { pairs, masked: maskedQuery ? `${maskedAddress}?${maskedQuery.join('&')}` : maskedAddress };
}

function parseKeyValuePairs(template: string): ParsedTemplate {
  const pairs: ParsedTemplate['pairs'] = [];
  let parsedLength = 0;
  const maskedTemplate = template.replace(PAIR_PATTERN, (pair, rawName: string, rawValue: string) => {
    const [name, value] = [normalizeSettingName(rawName), unquoteValue(rawValue.trim())];
    pairs.push([name, value]);
    parsedLength += pair.length;
    return isSecret(name, value) ? `${rawName}=${MASK}${pair.endsWith(';') ? ';' : ''}` : pair;
  });
  if (parsedLength === 0 || parsedLength < template.length) {
    throw createConnectionStringError('is neither a URL nor a list such as Host=…;Database=…');
  }
  return { pairs, masked: maskedTemplate };
}

function fillPlaceholders(name: string, value: string, config: ConnectionFields): string {
  return value.replace(/\{(username|password)\}/g, (placeholder, field: 'username' | 'password') => {
    // In any other setting, the database would quote the password in its error messages.
    if (field === 'password' && name !== 'password')
      throw createConnectionStringError('has {password} outside its password');
    const fieldValue = config[field];
    if (fieldValue !== undefined) return fieldValue;
    throw new FabricError('INVALID_FIELD', `The connection string has ${placeholder}, but no "${field}" is set.`, {
      pointer: `/${field}`,
    });
  });
}

function normalizeSettingName(rawName: string): string {
  const name = rawName.toLowerCase().replace(/[\s_]/g, '');
  return KEY_SYNONYMS.get(name) ?? name;
}

function isSecret(name: string, value: string): boolean {
  return name.endsWith('password') && value !== '' && value !== '{password}';
}

function unquoteValue(value: string): string {
  const quote = /^(["']).*\1$/s.exec(value)?.[1];
  return quote ? value.slice(1, -1).replaceAll(quote + quote, quote) : value;
}

/** Decodes percent escapes. A percent sign that does not start an escape is left unchanged. */
function decodePercentEscapes(text: string): string {
  return text.replace(/(?:%[\da-f]{2})+/gi, (escapes) => Buffer.from(escapes.replaceAll('%', ''), 'hex').toString());
}
