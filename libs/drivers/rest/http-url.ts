import { FabricError } from '#errors';
import { isBlockedHost } from '#http/client';

/** Parses a URL from a source's config, and rejects one that the server may not call. */
export function parseHttpUrl(text: string, pointer: string): URL {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol) || url.hash) {
    throw new FabricError('INVALID_FIELD', 'The value must be an http:// or https:// URL, with no fragment.', {
      pointer,
    });
  }
  if (isBlockedHost(url.hostname)) {
    throw new FabricError('URL_NOT_ALLOWED', `${url.hostname} is a link-local address, which is never called.`, {
      pointer,
    });
  }
  return url;
}
