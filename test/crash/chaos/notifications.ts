import type { Service } from '../../support/service.ts';
import { getSagaId } from '../steps.ts';

/**
 * Serves an endpoint that deduplicates by idempotency key, and ignores a request that arrives after its compensation.
 */
export function serveNotifications(service: Service) {
  const sagaByKey = new Map<string, string>();
  const compensatedKeys = new Set<string>();
  service.on('/notification', (call) => {
    sagaByKey.set(String(call.headers['idempotency-key']), getSagaId(call));
    return {};
  });
  service.on('/notification/undo', ({ headers }) => {
    compensatedKeys.add(String(headers['kiwi-compensates']));
    return {};
  });
  /** Returns the saga id of each notification that was not compensated. */
  return () => [...sagaByKey].flatMap(([key, sagaId]) => (compensatedKeys.has(key) ? [] : [sagaId]));
}
