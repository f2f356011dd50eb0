import { hash, randomBytes, timingSafeEqual } from 'node:crypto';
import { CALLBACK_TOKEN_PREFIX, type Callbacks } from '../core/index.ts';

/** A signal URL is `KIWI_PUBLIC_URL`, this path, the saga's internal id and a token. */
export const CALLBACK_PATH = '/callbacks';

const TOKEN_BYTES = 24;

/**
 * Creates a token for each of `signalNames`. Tokens are random, not derived from the secret key, so they outlive a
 * change of that key. They are hexadecimal, so no URL or JSON encoding hides one from masking.
 */
export function createCallbacks(publicUrl: string, internalSagaId: string, signalNames: readonly string[]): Callbacks {
  return {
    baseUrl: `${publicUrl}${CALLBACK_PATH}/${internalSagaId}/`,
    tokens: Object.fromEntries(
      signalNames.map((name) => [name, CALLBACK_TOKEN_PREFIX + randomBytes(TOKEN_BYTES).toString('hex')]),
    ),
  };
}

/** Returns the name of the signal that has `token`. The comparison takes constant time. */
export function findSignalByToken({ tokens }: Callbacks, token: string): string | undefined {
  const digest = hash('sha256', token, 'buffer');
  return Object.keys(tokens).find((name) => timingSafeEqual(hash('sha256', tokens[name]!, 'buffer'), digest));
}
