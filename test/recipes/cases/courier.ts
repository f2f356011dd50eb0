import type { RecipeCase, RecipeContext } from '../recipe.ts';

const COURIER_CASE = {
  schema: 'CREATE TABLE orders (id integer PRIMARY KEY, tracking_code text)',
  seed: 'INSERT INTO orders VALUES (1, NULL)',
  services: { courier: {} },
  mockServices({ services: { courier }, effects }) {
    courier!.on('/shipments', ({ body }) => {
      effects.set('s_1', JSON.parse(body));
      return { status: 202, body: { id: 's_1' } };
    });
    courier!.on(
      '/shipments/s_1',
      { body: { state: 'booked' } },
      { body: { state: 'collected', trackingCode: 'T 42' } },
    );
    courier!.on('/shipments/s_1/cancel', () => ({ body: { cancelled: effects.delete('s_1') } }));
  },
  async verify(_result, { sql }) {
    expect(await sql('SELECT * FROM orders')).toEqual([{ id: 1, tracking_code: 'T 42' }]);
  },
} satisfies Omit<RecipeCase, 'file'>;

/** Posts a form to the path of the booking's callback URL, as a proxy at KIWI_PUBLIC_URL would. */
function sendCallback(_sagaId: string, { api, effects }: RecipeContext): Promise<unknown> {
  const { pathname } = new URL((effects.get('s_1') as { callbackUrl: string }).callbackUrl);
  const headers = { 'content-type': 'application/x-www-form-urlencoded' };
  return api.withKey().requestOk('POST', pathname, 'trackingCode=T+42', headers);
}

export default [
  { ...COURIER_CASE, file: 'poll-courier' },
  { ...COURIER_CASE, file: 'courier-callback', onWaiting: { collected: sendCallback } },
] satisfies RecipeCase[];
