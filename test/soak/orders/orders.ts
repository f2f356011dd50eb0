import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Api, buildSagaPath } from '../../support/api.ts';
import type { Service } from '../../support/service.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { CARRIER_RATE_LIMIT, ORDER_DEFINITION, ORDER_TEAM } from './definition.ts';
import { type Order, type OrderEffects, startParticipants } from './participants.ts';

export const ORDER_ID_PREFIX = 'order-';

const CUSTOMER_COUNT = 3;
const POLL_INTERVAL_MS = 200;
const PAUSE_MS = 3000;
/** Nodes apply a pause within a second. The rest allows for requests in flight. */
const PAUSE_DELAY_MS = 2000;

/**
 * Registers a triggered definition with a lock, a sensitive value, jobs, a message and a rate-limited call. The soak
 * and the chaos run share it. Each phase of an order must end within `timeoutMs`, during which requests are repeated.
 */
export async function startOrders(api: Api, service: Service, timeoutMs: number) {
  const violations: string[] = [];
  const participants = await startParticipants(service, violations);
  const { brokerUrl, effectsByOrderId, carrierRequestTimes } = participants;
  const createTeamApi = async (team: string) =>
    api.withKey((await api.requestOk('POST', '/api/keys', { name: team, team, scopes: ['saga', 'operate'] })).key);
  const [teamApi, otherTeamApi] = [await createTeamApi(ORDER_TEAM), await createTeamApi('others')];
  await api.requestOk('POST', '/api/datasources', {
    name: 'broker',
    type: 'Queue',
    connectionStringTemplate: brokerUrl,
  });
  await api.addService('carrier', service.url, { options: { rateLimit: CARRIER_RATE_LIMIT } });
  await api.requestOk('PUT', '/api/saga-definitions/order', ORDER_DEFINITION);

  const pollUntil = <Result>(check: () => Promise<Result>) =>
    waitUntil(() => sleep(POLL_INTERVAL_MS).then(check), timeoutMs);
  const setCarrierActive = (isActive: boolean) =>
    pollUntil(() => api.requestOk('PUT', '/api/datasources/carrier', { isActive }));

  /** Returns the saga's result. A bulk operation cancels the saga if it has paused on its failure. */
  function waitUntilEnded(orderId: string) {
    return pollUntil(async () => {
      const result = await teamApi.getSaga(orderId);
      if (result.status === 'needs_attention') {
        const filter = { reason: 'step_failed' };
        await teamApi.requestOk('POST', '/api/bulk-operations', { action: 'cancel', filter });
      }
      assert.match(result.status, /^(succeeded|compensated)/, `${orderId} has not ended: ${JSON.stringify(result)}`);
      return result;
    });
  }

  async function fetchHttpStatus(caller: Api, orderId: string) {
    const { status } = await caller.get(buildSagaPath(orderId));
    assert.notEqual(status, 503);
    return status;
  }

  async function auditOrder({ orderId, card, isDeclined }: Order, effects: OrderEffects) {
    const result = await waitUntilEnded(orderId);
    assert.equal(result.status, isDeclined ? 'compensated' : 'succeeded');
    assert.ok(!JSON.stringify(result).includes(card), 'The result shows the card.');
    if (!isDeclined) await waitUntil(() => assert.notEqual(effects.messageIds.size, 0), timeoutMs);
    assert.deepEqual(
      [effects.jobNames, [...effects.cards], effects.messageIds.size],
      [['reserve', isDeclined ? 'revert' : 'release'], [card], isDeclined ? 0 : 1],
    );
    assert.equal(await pollUntil(() => fetchHttpStatus(otherTeamApi, orderId)), 404);
  }

  async function eraseOrder(orderId: string) {
    await pollUntil(() => teamApi.requestOk('DELETE', buildSagaPath(orderId)));
    assert.equal(await pollUntil(() => fetchHttpStatus(teamApi, orderId)), 410);
    const auditPath = `/api/audit?action=saga_erased&target=${orderId}`;
    assert.equal((await pollUntil(() => api.requestOk('GET', auditPath))).entries.length, 1);
  }

  return {
    violations,
    /** Sends an order's message twice, and adds to `violations` unless one saga ran correctly. */
    async runOrder(index: number) {
      const orderId = `${ORDER_ID_PREFIX}${index}`;
      const order = {
        orderId,
        customer: `customer-${index % CUSTOMER_COUNT}`,
        card: `card-number-${index}`,
        isDeclined: index % 5 === 4,
      };
      const effects: OrderEffects = { jobNames: [], cards: new Set(), messageIds: new Set() };
      effectsByOrderId.set(orderId, effects);
      try {
        await Promise.all([participants.sendOrder(order), participants.sendOrder(order)]);
        await auditOrder(order, effects);
        if (index % 2 === 0) await eraseOrder(orderId);
      } catch (error) {
        violations.push(`${orderId}: ${String(error)}`);
      }
      effectsByOrderId.delete(orderId);
    },
    /** Pauses and resumes the carrier. Returns the number of requests that it received while it was paused. */
    async pauseCarrier() {
      await setCarrierActive(false);
      await sleep(PAUSE_DELAY_MS);
      const countBefore = carrierRequestTimes.length;
      await sleep(PAUSE_MS - PAUSE_DELAY_MS);
      const requestCount = carrierRequestTimes.length - countBefore;
      await setCarrierActive(true);
      return requestCount;
    },
    /** Counts the requests that exceeded the carrier's rate limit. A frozen node can cause some, by sending late. */
    countExcessRequests() {
      const { limit, intervalMs } = CARRIER_RATE_LIMIT;
      return carrierRequestTimes.slice(limit).filter((time, index) => time - carrierRequestTimes[index]! < intervalMs)
        .length;
    },
    [Symbol.asyncDispose]: () => participants.destroy(),
  };
}
