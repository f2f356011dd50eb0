import { unescape } from 'node:querystring';
import {
  type HttpService,
  isMaskable,
  listHeaderSecrets,
  MASK,
  pickResponseConditions,
  type PublicConfig,
  type ResponseConditions,
} from '#connector';
import type { RequestThrottle } from '#http/client';
import type { JsonObject } from '#json';
import { buildCredentialHeader, type Login } from './credentials.ts';
import { ClientCredentials } from './oauth.ts';
import type { RestOptions } from './options.ts';

type ServiceOptions = Pick<RestOptions, 'auth' | 'headers' | 'idempotent' | 'rejectsLateRequests'> & ResponseConditions;

const PUBLIC_AUTH_FIELDS = [
  'type',
  'name',
  'username',
  'tokenUrl',
  'clientId',
  'clientAuth',
  'scope',
  'audience',
  'resource',
];

/** Whether `secret` is long enough to mask in row data. A shorter one could occur in legitimate values. */
export function isLongSecret(secret: string): boolean {
  return secret.length >= 16;
}

export function resolveLogin(url: URL, { username, password }: Login): Login {
  return { username: username ?? unescape(url.username), password: password ?? unescape(url.password) };
}

/** Describes the service at `url`, with credentials from the URL, `configuredLogin` or `options`. */
export function createHttpService(
  url: URL,
  configuredLogin: Login,
  options: ServiceOptions,
  throttle?: RequestThrottle,
): HttpService {
  const login = resolveLogin(url, configuredLogin);
  const credentials = buildCredentialHeader(options.auth, login);
  const tokens = options.auth?.type === 'oauth2' ? new ClientCredentials(options.auth, login) : undefined;
  const headers = Object.fromEntries(
    Object.entries(options.headers ?? {}).map(([header, value]) => [header.toLowerCase(), value]),
  );
  if (credentials) headers[credentials.name] = credentials.value;
  if (tokens) delete headers.authorization;
  const staticSecrets = [...new Set([...listHeaderSecrets(headers), credentials?.secret ?? ''])].filter(isMaskable);
  return {
    origin: url.origin,
    basePath: url.pathname.replace(/\/+$/, ''),
    headers,
    tokens,
    throttle,
    get secrets() {
      return tokens ? [...staticSecrets, ...tokens.recentTokens.filter(isMaskable)] : staticSecrets;
    },
    idempotent: options.idempotent ?? false,
    rejectsLateRequests: options.rejectsLateRequests ?? false,
    conditions: pickResponseConditions(options),
  };
}

export function buildResourceUrl({ origin, basePath }: HttpService, sourceName: string): URL {
  return new URL(`${origin}${basePath}/${sourceName.replace(/^\/+/, '')}`);
}

/**
 * Masks the service's long secrets in response `text` that becomes rows, in case the service echoes its credentials.
 */
export function maskLongSecrets(text: string, { secrets }: HttpService): string {
  return secrets.filter(isLongSecret).reduce((maskedText, secret) => maskedText.replaceAll(secret, MASK), text);
}

export function buildPublicConfig(template: string, { auth, headers, ...rest }: ServiceOptions): PublicConfig {
  const url = new URL(template);
  // Many services take an API key as a user name with no password.
  if (url.password) url.password = MASK;
  else if (url.username) url.username = MASK;
  return {
    connectionStringTemplate: url.username || url.password ? url.href : template,
    options: {
      ...(rest as JsonObject),
      ...(auth && { auth: maskValues(auth, PUBLIC_AUTH_FIELDS) }),
      ...(headers && { headers: maskValues(headers, []) }),
    },
  };
}

function maskValues(object: object, publicNames: readonly string[]): JsonObject {
  return Object.fromEntries(
    Object.entries(object).map(([name, value]: [string, string]) => [name, publicNames.includes(name) ? value : MASK]),
  );
}
