import { KiwiFabricClient } from '#client';
import type { InterfaceEnvironment } from './environment.ts';
import { buildArray, defineFeature } from './feature.ts';
import {
  buildCallStep,
  buildInsertStep,
  buildMixedSteps,
  buildSaga,
  countSucceededSteps,
  createSagaRunTrial,
  WAIT_STEP,
} from './sagas.ts';

const COMPUTE_STEP = { id: 'value', operation: 'compute', value: 1 };

/** Returns a saga with a step of `size` items, each of which copies a sensitive value. */
const buildSensitiveSaga = (size: number): any => ({
  sensitive: ['parameters.cards'],
  parameters: { cards: buildArray(size, (index) => `card-${1e9 + index}`) },
  steps: [{ id: 'copy', operation: 'compute', forEach: { $from: 'parameters.cards' }, value: { $from: 'item' } }],
});
const countMaskedItems = ({ steps }: any) =>
  steps.filter(({ id, output }: any) => id !== 'copy' && output?.value === '********').length;

export const startSagas = ({ client }: InterfaceEnvironment, count: number, saga: any) =>
  Promise.all(buildArray(count, () => client.startSaga(saga)));

export const OPERATION_FEATURES = [
  defineFeature('saga-locks', 2, 'locks', (environment, size) => {
    const saga = { ...buildSaga(COMPUTE_STEP), locks: buildArray(size, (index) => `account:${index}`) };
    return createSagaRunTrial(environment, saga, ({ success }) => (success ? saga.locks.length : 0));
  }),
  defineFeature('lock-queue', 10, 'sagas', ({ requestJson, client }, size) => {
    const sagas = buildArray(size, () => ({ ...buildSaga(buildCallStep('call')), locks: ['contended'] }));
    return {
      http: () => Promise.all(sagas.map((saga) => requestJson('POST /api/sagas', saga))),
      sdk: () => Promise.all(sagas.map((saga) => client.runSaga(saga))),
      countItems: (results) => results.filter(({ success }: any) => success).length,
    };
  }),
  // The limit is never reached, so this measures the cost of taking the permits.
  defineFeature('rate-limit', 10, 'steps', async (environment, size) => {
    await environment.ensureFixture('limited', () =>
      environment.client.createDataSource({
        name: 'limited',
        type: 'Rest',
        connectionStringTemplate: environment.sagaEnvironment.serviceUrl,
        options: { rateLimit: { limit: 1000, intervalMs: 1000 } },
      }),
    );
    const steps = buildArray(size, (index) => buildCallStep(`s${index}`, { dataSource: 'limited' }));
    return createSagaRunTrial(environment, buildSaga(...steps), countSucceededSteps);
  }),
  defineFeature('lock-list', 50, 'locks', async ({ ensureFixtures, requestJson, client }, limit) => {
    await ensureFixtures('lock', limit, (name) => client.startSaga({ ...buildSaga(WAIT_STEP), locks: [name] }));
    return {
      http: () => requestJson(`GET /api/locks?limit=${limit}`),
      sdk: () => client.listLocks({ limit }),
      cli: `lock list --limit ${limit} --json`,
      countItems: ({ locks }) => locks.length,
    };
  }),
  defineFeature('label-search', 50, 'sagas', async ({ ensureFixtures, requestJson, client }, limit) => {
    await ensureFixtures('labelled', limit, () => client.runSaga({ ...buildSaga(COMPUTE_STEP), labels: { a: 'b' } }));
    return {
      http: () => requestJson(`GET /api/sagas?label=a:b&limit=${limit}`),
      sdk: () => client.listSagas({ label: 'a:b', limit }),
      cli: `saga list --label a:b --limit ${limit} --json`,
      countItems: ({ sagas }) => sagas.length,
    };
  }),
  defineFeature('table-search', 50, 'sagas', async ({ ensureFixtures, requestJson, client }, limit) => {
    await ensureFixtures('writer', limit, () => client.runSaga(buildSaga(buildInsertStep('insert'))));
    return {
      http: () => requestJson(`GET /api/sagas?table=orders&limit=${limit}`),
      sdk: () => client.listSagas({ table: 'orders', limit }),
      cli: `saga list --table orders --limit ${limit} --json`,
      countItems: ({ sagas }) => sagas.length,
    };
  }),
  defineFeature(
    'team-list',
    50,
    'sagas',
    async ({ ensureFixture, ensureFixtures, requestJson, client, url }, limit) => {
      const teamClient = await ensureFixture('team client', async () => {
        const { key } = await client.createKey({ name: 'east', team: 'east', scopes: ['saga'] });
        return new KiwiFabricClient(url, key);
      });
      await ensureFixtures('team-saga', limit, () => teamClient.runSaga(buildSaga(COMPUTE_STEP)));
      return {
        http: () => requestJson(`GET /api/sagas?team=east&limit=${limit}`),
        sdk: () => teamClient.listSagas({ limit }),
        cli: `saga list --team east --limit ${limit} --json`,
        countItems: ({ sagas }) => sagas.filter(({ team = 'east' }) => team === 'east').length,
      };
    },
  ),
  defineFeature('source-resume', 10, 'waiting sagas', async (environment, size) => {
    const { client, requestJson } = environment;
    await client.updateDataSource('service', { isActive: false });
    const sagas = await startSagas(environment, size, buildSaga(...buildMixedSteps(1)));
    const waitForSagas = () => Promise.all(sagas.map(({ sagaId }) => client.waitForSaga(sagaId)));
    return {
      http: () => requestJson('PUT /api/datasources/service', { isActive: true }).then(waitForSagas),
      sdk: () => client.updateDataSource('service', { isActive: true }).then(waitForSagas),
      cli: 'source resume service',
      countItems: async () => (await waitForSagas()).filter(({ success }) => success).length,
    };
  }),
  defineFeature('audit-list', 20, 'entries', async ({ ensureFixtures, requestJson, client }, limit) => {
    await ensureFixtures('audited', limit, (description) => client.updateDataSource('service', { description }));
    return {
      http: () => requestJson(`GET /api/audit?target=service&limit=${limit}`),
      sdk: () => client.listAuditEntries({ target: 'service', limit }),
      cli: `audit --target service --limit ${limit} --json`,
      countItems: ({ entries }) => entries.length,
    };
  }),
  defineFeature('sensitive-run', 100, 'items', (environment, size) =>
    createSagaRunTrial(environment, buildSensitiveSaga(size), countMaskedItems),
  ),
  defineFeature('sensitive-read', 100, 'items', async ({ ensureFixture, requestJson, client }, size) => {
    const { sagaId } = await ensureFixture(`sensitive ${size}`, () => client.runSaga(buildSensitiveSaga(size)));
    return {
      http: () => requestJson(`GET /api/sagas/${sagaId}`),
      sdk: () => client.getSaga(sagaId),
      cli: `saga show ${sagaId} --json`,
      countItems: countMaskedItems,
    };
  }),
  defineFeature('saga-erase', 10, 'steps', async ({ requestJson, client }, size) => {
    const result = await client.runSaga(buildSaga(...buildMixedSteps(size)));
    return {
      http: () => requestJson(`DELETE /api/sagas/${result.sagaId}`, {}),
      sdk: () => client.eraseSaga(result.sagaId),
      cli: `saga erase ${result.sagaId} --json`,
      countItems: ({ pendingSources }) => (pendingSources.length === 0 ? countSucceededSteps(result) : 0),
    };
  }),
];
