import { parseJson } from '#json';
import type { RecipeContext } from './recipe.ts';

/**
 * Makes the service `sourceName` accept `POST /charges` and `POST /charges/ID/refund`. It declines the card "declined"
 * with 402. `effects` holds the request body of each charge that has not been refunded.
 */
export function mockPayments({ services, effects }: RecipeContext, sourceName = 'payments', idPrefix = 'ch_'): void {
  const service = services[sourceName]!;
  let chargeCount = 0;
  service.on('/charges', ({ body }) => {
    const charge = parseJson(body) as { card?: string };
    if (charge.card === 'declined') return { status: 402, body: { error: 'The card was declined.' } };
    const id = `${idPrefix}${++chargeCount}`;
    effects.set(id, charge);
    service.on(`/charges/${id}/refund`, () => {
      effects.delete(id);
      return { body: { id, status: 'refunded' } };
    });
    return { status: 201, body: { id, status: 'charged' } };
  });
}
