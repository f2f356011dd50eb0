import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { buildSagaPath } from '../support/api.ts';
import { waitUntil } from '../support/wait-until.ts';
import { runSql } from '../support/sql.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../support/steps.ts';
import type { SoakEnvironment } from './environment.ts';
import { startOrders } from './orders/orders.ts';

const ORDER_TIMEOUT_MS = 60_000;
const ORDERS_PER_PAUSE = 25;
const PRODUCT_COUNT = 100;
const MAX_IN_FLIGHT_OPERATIONS = 200;
const PRICES_BASE64 = btoa(
  `id,price\n${Array.from({ length: PRODUCT_COUNT }, (_, id) => `${id},${id}.50\n`).join('')}`,
);
const REPORT_SQL =
  'SELECT TOP 10 s.id, s.sold * p.price AS revenue FROM stock s JOIN prices p ON p.id = s.id ORDER BY revenue DESC';

/**
 * Starts `rate` mixed operations per second. They leave no rows in the shop's tables, so any growth is Kiwi Fabric's.
 */
export async function startLoad({ api, service, shopUrl, retentionMs }: SoakEnvironment, rate: number) {
  await runSql(
    shopUrl,
    `CREATE TABLE stock (id int PRIMARY KEY, sold int NOT NULL DEFAULT 0); INSERT INTO stock SELECT generate_series(0, ${PRODUCT_COUNT - 1});
     CREATE TABLE reservations (id serial PRIMARY KEY, note text)`,
  );
  await api.addDatabase('shop', shopUrl);
  await api.addService('service', service.url);
  const uploadPrices = () =>
    api.requestOk('POST', '/api/files', { fileName: 'prices.csv', contentBase64: PRICES_BASE64 });
  await api.requestOk('POST', '/api/datasources', {
    name: 'prices',
    type: 'File',
    connectionStringTemplate: (await uploadPrices()).relativePath,
  });
  await api.requestOk('POST', '/api/capabilities', { dataSourceName: 'prices', tableName: 'prices' });

  let soldCount = 0;
  const buildSellStep = (index: number) => ({
    id: 'sell',
    operation: 'update',
    table: 'stock',
    setClauses: { sold: { $increment: 1 } },
    filter: { id: index % PRODUCT_COUNT },
  });
  const reserveStep = { id: 'reserve', operation: 'insert', table: 'reservations', payload: { note: 'reserved' } };
  const releaseStep = {
    id: 'release',
    operation: 'delete',
    table: 'reservations',
    filter: { id: { $from: 'steps.reserve.row.id' } },
  };
  const expectSagaStatus = async (status: string, saga: object) => assert.equal((await api.run(saga)).status, status);
  const runCheckout = async (index: number) => {
    await expectSagaStatus('succeeded', {
      steps: chainSteps(
        reserveStep,
        buildSellStep(index),
        buildCallStep('pay', { actionHeaders: { 'x-token': 'secret-token' } }),
        releaseStep,
      ),
    });
    soldCount++;
  };
  const runDeclinedCheckout = (index: number) =>
    expectSagaStatus('compensated', {
      steps: chainSteps(reserveStep, buildSellStep(index), buildCallStep('pay'), buildRejectedStep()),
    });
  const runFanOut = () =>
    expectSagaStatus('succeeded', {
      parameters: { list: [1, 2, 3] },
      steps: [buildCallStep('each', { forEach: { $from: 'parameters.list' } })],
    });
  const runSignalledSaga = async () => {
    const waitStep = { id: 'wait', operation: 'wait', signal: 'go', timeoutMs: 60_000 };
    const sagaId = await api.submit({
      webhookUrl: `${service.url}/hook`,
      steps: chainSteps(waitStep, buildCallStep('ship')),
    });
    await api.requestOk('POST', `${buildSagaPath(sagaId)}/signals/go`, {});
    assert.equal((await api.waitUntilInactive(sagaId)).status, 'succeeded');
  };
  const runRepairedSaga = async (index: number) => {
    const { sagaId } = await api.run({
      labels: { repair: String(index) },
      steps: chainSteps(buildCallStep('email', { compensationUrl: undefined }), buildRejectedStep()),
    });
    const { sagas } = await api.requestOk('GET', `/api/sagas?label=repair:${index}`);
    assert.deepEqual(
      sagas.map((saga: { sagaId: string }) => saga.sagaId),
      [sagaId],
    );
    await api.repairGap(sagaId, 'email', { action: 'accept' });
  };
  const runReportQuery = async () =>
    assert.equal((await api.requestOk('POST', '/api/query', { sql: REPORT_SQL })).rowCount, 10);
  const fetchLists = () =>
    Promise.all(['sagas', 'gaps', 'query-log'].map((path) => api.requestOk('GET', `/api/${path}`)));
  const uploadAndDelete = async () => api.requestOk('DELETE', `/api/files/${(await uploadPrices()).fileId}`);
  const orders = await startOrders(api, service, ORDER_TIMEOUT_MS);
  const runOrder = async (index: number) => {
    const pause = index % ORDERS_PER_PAUSE === 0 ? orders.pauseCarrier() : 0;
    const [requestCount] = await Promise.all([pause, orders.runOrder(index)]);
    assert.equal(requestCount, 0, `The carrier received ${requestCount} requests while it was paused.`);
  };
  const operationMix = [
    ...Array(11).fill(runCheckout),
    runDeclinedCheckout,
    runDeclinedCheckout,
    runFanOut,
    runSignalledSaga,
    runRepairedSaga,
    runReportQuery,
    runReportQuery,
    fetchLists,
    uploadAndDelete,
    runOrder,
  ];

  const failures: string[] = [];
  const inFlightOperations = new Set<Promise<unknown>>();
  let [completedCount, isStopping] = [0, false];
  await runCheckout(0);
  const loadLoop = (async () => {
    for (let index = 0, dueAt = performance.now(); !isStopping; index++, dueAt += 1000 / rate) {
      if (dueAt > performance.now()) await sleep(dueAt - performance.now());
      // Applies backpressure when the system is slower than `rate`.
      if (inFlightOperations.size >= MAX_IN_FLIGHT_OPERATIONS) await Promise.race(inFlightOperations);
      const operation: Promise<unknown> = operationMix[index % operationMix.length](
        Math.floor(index / operationMix.length),
      )
        .then(
          () => completedCount++,
          (error: Error) => failures.push(error.message),
        )
        .finally(() => inFlightOperations.delete(operation));
      inFlightOperations.add(operation);
      service.calls.length = 0;
    }
  })();

  return {
    getCompletedCount: () => completedCount,
    /**
     * Stops the load and returns the failure messages. Verifies that the shop's totals match the completed sagas, and
     * that retention deletes everything except tombstone receipts.
     */
    async stop() {
      isStopping = true;
      await loadLoop;
      await Promise.all(inFlightOperations);
      const totalsSql =
        'SELECT sum(sold)::int AS sold, (SELECT count(*) FROM reservations)::int AS reservations, (SELECT count(content) FROM kiwi_saga_receipts WHERE step >= 0)::int AS receipts FROM stock';
      await waitUntil(async () => {
        await sleep(500);
        assert.deepEqual(await runSql(shopUrl, totalsSql), [{ sold: soldCount, reservations: 0, receipts: 0 }]);
        assert.deepEqual(
          [(await api.requestOk('GET', '/api/sagas')).sagas, (await api.requestOk('GET', '/api/query-log')).queries],
          [[], []],
        );
      }, retentionMs + 30_000).catch((error: Error) => failures.push(error.message));
      const excessCount = orders.countExcessRequests();
      if (excessCount > 0) failures.push(`${excessCount} requests exceeded the carrier's rate limit.`);
      await orders[Symbol.asyncDispose]();
      return [...failures, ...orders.violations];
    },
  };
}
