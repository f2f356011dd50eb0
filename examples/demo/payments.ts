import { fastify } from 'fastify';

interface Charge {
  readonly id: string;
  readonly amount?: number;
  status: 'charged' | 'refunded';
}

/** Starts a payment service that declines the card "declined", and returns its URL. */
export function startPayments(): Promise<string> {
  const chargesByKey = new Map<string, Charge>();
  const chargesById = new Map<string, Charge>();
  const app = fastify();

  // A repeated request with the same Idempotency-Key returns the same charge, so the source can be declared idempotent.
  app.post<{ Headers: { 'idempotency-key': string }; Body?: { card?: string; amount?: number } }>(
    '/charges',
    ({ headers: { 'idempotency-key': key }, body }, reply) => {
      if (body?.card === 'declined') return reply.status(402).send({ error: 'The card was declined.' });
      const charge = chargesByKey.get(key) ?? {
        id: `ch_${chargesById.size + 1}`,
        amount: body?.amount,
        status: 'charged',
      };
      chargesByKey.set(key, charge);
      chargesById.set(charge.id, charge);
      return reply.status(201).send(charge);
    },
  );

  // A compensation can be sent more than once, so a refund is idempotent.
  app.post<{ Params: { id: string } }>('/charges/:id/refund', ({ params }, reply) => {
    const charge = chargesById.get(params.id);
    if (!charge) return reply.status(404).send({ error: 'There is no such charge.' });
    charge.status = 'refunded';
    return reply.send(charge);
  });

  return app.listen({ host: '127.0.0.1', port: 0 });
}
