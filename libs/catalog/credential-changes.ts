import { unescape } from 'node:querystring';
import type { SourceConfig } from '#connector';
import { FabricError, appendPointer } from '#errors';
import { isJsonObject, type Json, type JsonObject } from '#json';

type Credential = 'username' | 'password';

/** The member of `options.auth` that overrides each credential, by `auth.type`. */
const AUTH_FIELDS: Record<string, Partial<Record<Credential, string>> | undefined> = {
  basic: { username: 'username', password: 'password' },
  bearer: { password: 'token' },
  header: { password: 'value' },
  oauth2: { username: 'clientId', password: 'clientSecret' },
};

const TEMPLATE_PATTERNS: Record<Credential, readonly RegExp[]> = {
  username: [/^\s*[\w+]+:\/\/([^:/@]+)(?::[^@]*)?@/, /(?:^|[;?&])\s*(?:user(?: ?id|name)?|uid)\s*=\s*([^;&]+)/i],
  password: [/^\s*[\w+]+:\/\/[^:/@]*:([^@]+)@/, /(?:^|[;?&])\s*(?:password|pwd)\s*=\s*([^;&]+)/i],
};

/** Throws if `after` changes a credential in a field that another field overrides, so that the change would be ignored. */
export function assertCredentialChangesApply(before: SourceConfig, after: SourceConfig): void {
  for (const credential of ['username', 'password'] as const) {
    const previousValues = getCredentialValues(before, credential);
    const [effectiveValue, ...overriddenValues] = getCredentialValues(after, credential);
    for (const [pointer, value] of overriddenValues) {
      if (value !== effectiveValue![1] && value !== previousValues.get(pointer))
        throw createOverrideError(pointer, effectiveValue![0]);
    }
  }

  const auth = toObject(after.options.auth);
  const hasLogin = !after.options.wsSecurity && Boolean(after.username || after.password);
  if (auth.type === undefined && !hasLogin) return;
  const credentialHeader = auth.type === 'header' ? (auth.name as string).toLowerCase() : 'authorization';
  for (const [name, value] of Object.entries(toObject(after.options.headers))) {
    if (name.toLowerCase() !== credentialHeader || value === toObject(before.options.headers)[name]) continue;
    const loginPointer = after.password ? '/password' : '/username';
    throw createOverrideError(appendPointer('/options/headers', name), auth.type ? '/options/auth' : loginPointer);
  }
}

/** Returns the values that `config` gives for `credential` by JSON pointer, in descending order of precedence. */
function getCredentialValues(config: SourceConfig, credential: Credential): Map<string, Json> {
  // With WS-Security, `auth` is for the transport and the login goes in the envelope.
  const auth = config.options.wsSecurity ? {} : toObject(config.options.auth);
  const authField = typeof auth.type === 'string' ? AUTH_FIELDS[auth.type.toLowerCase()]?.[credential] : undefined;
  const templateValue = TEMPLATE_PATTERNS[credential]
    .map((pattern) => pattern.exec(config.connectionStringTemplate)?.[1]!.trim())
    .find((text) => text && !text.includes(`{${credential}}`));
  const values: [string, Json | undefined][] = [
    [`/options/auth/${authField}`, authField && auth[authField]],
    [`/${credential}`, config[credential]],
    ['/connectionStringTemplate', templateValue && unescape(templateValue)],
  ];
  return new Map(values.filter((entry): entry is [string, Json] => Boolean(entry[1])));
}

function createOverrideError(pointer: string, overridingPointer: string): FabricError {
  const [field, overridingField] = [pointer, overridingPointer].map((path) => path.slice(1).replaceAll('/', '.'));
  return new FabricError(
    'INVALID_FIELD',
    `The new credential in "${field}" would be ignored: "${overridingField}" overrides it.`,
    {
      pointer,
      hint: `Change "${overridingField}" instead, or remove it in the same request. An empty "username" or "password" removes it.`,
    },
  );
}

function toObject(value: Json | undefined): JsonObject {
  return isJsonObject(value) ? value : {};
}
