import { FabricError } from '#errors';
import { isJsonObject, type JsonObject } from '#json';
import { type AccessTokens, decodeText, type HttpRequest, type HttpResult, sendRequest } from '#http/client';
import { type Login, requireAuthField } from './credentials.ts';
import { parseHttpUrl } from './http-url.ts';
import type { RestAuth } from './options.ts';

const TOKEN_TIMEOUT_MS = 15_000;
const MAX_RESPONSE_BYTES = 1024 * 1024;
const RENEW_BEFORE_MS = 60_000;
const MAX_RECENT_TOKENS = 8;

/** The client credentials grant of OAuth 2 (RFC 6749, 4.4). Tokens are held only in this node's memory. */
export class ClientCredentials implements AccessTokens {
  /** The latest tokens. They are masked, because responses that are still in flight may echo them. */
  recentTokens: readonly string[] = [];

  private readonly request: HttpRequest;
  private current?: { readonly token: string; readonly renewAt: number };
  private pendingToken?: Promise<string>;

  constructor(auth: RestAuth, login: Login) {
    this.request = buildTokenRequest(auth, login);
  }

  get(rejectedToken?: string): string | Promise<string> {
    if (this.current && this.current.token !== rejectedToken && Date.now() < this.current.renewAt)
      return this.current.token;
    this.current = undefined;
    this.pendingToken ??= this.fetchToken().finally(() => (this.pendingToken = undefined));
    return this.pendingToken;
  }

  private async fetchToken(): Promise<string> {
    const requestedAt = Date.now();
    const result = await sendRequest(this.request);
    if (result.kind !== 'response') throw new Error(`the token endpoint did not respond: ${result.reason}`);
    const { access_token: token, token_type: type = 'bearer', expires_in: seconds, error } = parseTokenResponse(result);
    if (result.status >= 300 || typeof token !== 'string' || !/^[ -~]+$/.test(token)) {
      // `error_description` is omitted, because some servers echo the client secret in it.
      const code = typeof error === 'string' && /^[a-z_]{1,40}$/.test(error) ? ` (${error})` : '';
      throw new Error(`the token endpoint returned status ${result.status}${code} and no token`);
    }
    if (typeof type === 'string' && /^(mac|dpop)$/i.test(type)) {
      throw new Error(`the token endpoint returned a ${type} token, which is not a bearer token`);
    }
    // Without `expires_in`, a token is used until the service rejects it.
    const lifetimeMs = Number(seconds) > 0 ? Number(seconds) * 1000 : Infinity;
    this.current = { token, renewAt: requestedAt + lifetimeMs - Math.min(RENEW_BEFORE_MS, lifetimeMs / 2) };
    this.recentTokens = [...new Set([token, ...this.recentTokens])].slice(0, MAX_RECENT_TOKENS);
    return token;
  }
}

function buildTokenRequest(auth: RestAuth, login: Login): HttpRequest {
  const pointer = '/options/auth/tokenUrl';
  const url = parseHttpUrl(requireAuthField(auth.tokenUrl, 'tokenUrl'), pointer);
  if (url.username || url.password) {
    throw new FabricError('INVALID_FIELD', 'Specify credentials as "clientId" and "clientSecret", not in "tokenUrl".', {
      pointer,
    });
  }
  const id = requireAuthField(auth.clientId ?? login.username, 'clientId', 'the source\'s "username"');
  const secret = requireAuthField(auth.clientSecret ?? login.password, 'clientSecret', 'the source\'s "password"');
  const form = new URLSearchParams({ grant_type: 'client_credentials' });
  for (const name of ['scope', 'audience', 'resource'] as const) if (auth[name]) form.set(name, auth[name]);
  const headers: Record<string, string> = {
    accept: 'application/json',
    'content-type': 'application/x-www-form-urlencoded',
  };
  if (auth.clientAuth === 'body') {
    form.set('client_id', id);
    form.set('client_secret', secret);
  } else {
    // RFC 6749, 2.3.1: the id and the secret are form-encoded first.
    const encodeFormValue = (text: string): string => new URLSearchParams({ '': text }).toString().slice(1);
    headers.authorization = `Basic ${btoa(`${encodeFormValue(id)}:${encodeFormValue(secret)}`)}`;
  }
  return {
    origin: url.origin,
    path: url.pathname + url.search,
    method: 'POST',
    headers,
    body: form.toString(),
    timeoutMs: TOKEN_TIMEOUT_MS,
    maxResponseBytes: MAX_RESPONSE_BYTES,
  };
}

function parseTokenResponse({ body, headers }: Extract<HttpResult, { kind: 'response' }>): JsonObject {
  try {
    const value: unknown = JSON.parse(body ? decodeText(body, headers) : '');
    return isJsonObject(value) ? value : {};
  } catch {
    return {};
  }
}
