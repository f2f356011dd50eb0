import type { Api } from '../../support/api.ts';
import { waitUntil } from '../../support/wait-until.ts';

/** Waits until saga `sagaId` reports that it waits for the source `name`, and returns its result. */
export function waitUntilHeld(api: Api, sagaId: string, kind: 'source' | 'rate_limit', name: string) {
  return waitUntil(async () => {
    const result = await api.getSaga(sagaId);
    expect(result.waitingFor).toEqual({ kind, name });
    return result;
  });
}
