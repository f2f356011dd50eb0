import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '../../support/wait-until.ts';
import type { Service } from '../../support/service.ts';
import { getSagaId } from '../steps.ts';

/**
 * A non-idempotent service. It applies each payment after `durationMs`, even if the caller has disconnected. A refund
 * reverses only what is applied by then, and a refund under a repeated key has no effect.
 */
export function servePayments(service: Service) {
  const payments = { applied: [] as string[], unrefunded: [] as string[] };
  const refundKeys = new Set<string>();
  let inFlightCount = 0;
  service.on('/payment', async (call) => {
    inFlightCount++;
    await sleep(Number(new URL(call.url, service.url).searchParams.get('durationMs')));
    payments.applied.push(getSagaId(call));
    payments.unrefunded.push(getSagaId(call));
    inFlightCount--;
    return { status: 201 };
  });
  service.on('/payment/undo', (call) => {
    const key = String(call.headers['idempotency-key']);
    const refundedSagaId = getSagaId(call);
    if (!refundKeys.has(key)) payments.unrefunded = payments.unrefunded.filter((sagaId) => sagaId !== refundedSagaId);
    refundKeys.add(key);
    return {};
  });
  const waitUntilIdle = () =>
    waitUntil(() => {
      if (inFlightCount > 0) throw new Error(`${inFlightCount} payments are in flight.`);
    });
  return { payments, waitUntilIdle };
}
