import { writeFileSync } from 'node:fs';
import { runActivity } from '#client';
import { chainSteps } from '../../support/steps.ts';
import { defineFeature, extractItems, buildArray, type Trial } from './feature.ts';
import type { InterfaceEnvironment } from './environment.ts';

export const buildCallStep = (id: string, fields = {}) => ({
  id,
  operation: 'restcall',
  dataSource: 'service',
  actionUrl: '/do',
  compensationUrl: '/undo',
  ...fields,
});
export const buildInsertStep = (id: string, payload: unknown = { item: 1 }) => ({
  id,
  operation: 'insert',
  table: 'orders',
  payload,
});
export const REJECTED_STEP = buildCallStep('rejected', { actionUrl: '/reject' });
export const FAILING_UNDO_STEP = buildCallStep('failing-undo', {
  compensationUrl: '/reject',
  compensationRetry: { attempts: 1 },
});
export const WAIT_STEP = { id: 'wait', operation: 'wait', signal: 'go' };

/** Returns `size` steps that alternate between REST calls and inserts. */
export const buildMixedSteps = (size: number) =>
  buildArray(size, (index) => (index % 2 ? buildInsertStep : buildCallStep)(`s${index}`));
export const buildSaga = (...steps: { id: string }[]): any => ({ steps: chainSteps(...steps) });

const createSucceededCounter = (idPattern: RegExp) => (result: any) =>
  result.steps.filter((step: any) => idPattern.test(step.id) && step.status === 'succeeded').length;
export const countSucceededSteps = createSucceededCounter(/^s\d+$/);
export const countCompensatedSteps = createSucceededCounter(/^s\d+:compensation$/);
const countSuccessEvents = (events: any) => extractItems(events).filter(({ type }) => type === 'step_succeeded').length;

export function writeRequestFile(content: unknown) {
  writeFileSync('request.json', JSON.stringify(content));
  return 'request.json';
}

export function createSagaRunTrial(
  { requestJson, client }: InterfaceEnvironment,
  saga: any,
  countItems: Trial['countItems'],
): Trial {
  return {
    http: () => requestJson('POST /api/sagas', saga),
    sdk: () => client.runSaga(saga),
    cli: `saga run ${writeRequestFile(saga)} --json`,
    countItems,
  };
}

const ensureFinishedSaga = ({ ensureFixture, client }: InterfaceEnvironment, size: number) =>
  ensureFixture(`finished ${size}`, async () => (await client.runSaga(buildSaga(...buildMixedSteps(size)))).sagaId);

/** Starts a saga that makes `size` parallel calls and then waits for a signal. Returns its id once it is waiting. */
async function startWaitingSaga({ client }: InterfaceEnvironment, size: number) {
  const calls = buildArray(size, (index) => buildCallStep(`s${index}`));
  const steps: any = [...calls, { ...WAIT_STEP, dependsOn: calls.map(({ id }) => id) }];
  const { sagaId } = await client.startSaga({ steps });
  for await (const { type } of client.watchSaga(sagaId)) if (type === 'step_waiting') break;
  return sagaId;
}

export const SAGA_FEATURES = [
  defineFeature('saga-run', 10, 'steps', (environment, size) =>
    createSagaRunTrial(environment, buildSaga(...buildMixedSteps(size)), countSucceededSteps),
  ),
  defineFeature('saga-undo', 10, 'steps', (environment, size) =>
    createSagaRunTrial(environment, buildSaga(...buildMixedSteps(size), REJECTED_STEP), countCompensatedSteps),
  ),
  defineFeature('saga-insert', 1000, 'rows', (environment, size) => {
    const rows = buildArray(size, (item) => ({ item, total: 19.99 }));
    return createSagaRunTrial(
      environment,
      buildSaga(buildInsertStep('rows', rows)),
      ({ steps }) => steps[0].output.rowCount,
    );
  }),
  defineFeature('saga-watch', 10, 'steps', ({ requestJson, sendRequest, client }, size) => {
    const saga = buildSaga(...buildMixedSteps(size));
    return {
      async http() {
        const { sagaId } = await requestJson('POST /api/sagas', saga, { prefer: 'respond-async' });
        return (
          await sendRequest(`GET /api/sagas/${sagaId}/events`, undefined, { accept: 'text/event-stream' })
        ).text();
      },
      async sdk() {
        let types = '';
        for await (const { type } of client.watchSaga((await client.startSaga(saga)).sagaId)) types += ` ${type}`;
        return types;
      },
      cli: `saga run ${writeRequestFile(saga)}`,
      countItems: (text) => text.match(/(step_|s\d+ )succeeded/g).length,
    };
  }),
  defineFeature('saga-plan', 100, 'steps', ({ requestJson, client }, size) => {
    const saga = buildSaga(...buildMixedSteps(size));
    return {
      http: () => requestJson('POST /api/sagas/plan', saga),
      sdk: () => client.planSaga(saga),
      cli: `saga plan ${writeRequestFile(saga)} --json`,
      countItems: ({ levels }) => levels.length,
    };
  }),
  defineFeature('saga-read', 100, 'steps', async (environment, size) => {
    const id = await ensureFinishedSaga(environment, size);
    return {
      http: () => environment.requestJson(`GET /api/sagas/${id}`),
      sdk: () => environment.client.getSaga(id),
      cli: `saga show ${id} --json`,
      countItems: countSucceededSteps,
    };
  }),
  defineFeature('saga-history', 100, 'steps', async (environment, size) => {
    const id = await ensureFinishedSaga(environment, size);
    return {
      http: () => environment.requestJson(`GET /api/sagas/${id}/events`),
      sdk: () => environment.client.sagaHistory(id),
      cli: `saga show ${id} --history --json`,
      countItems: countSuccessEvents,
    };
  }),
  defineFeature('saga-submission', 100, 'steps', async (environment, size) => {
    const id = await ensureFinishedSaga(environment, size);
    return {
      http: () => environment.requestJson(`GET /api/sagas/${id}/submission`),
      sdk: () => environment.client.sagaSubmission(id),
      countItems: ({ plan }) => plan.steps.length,
    };
  }),
  defineFeature('saga-list', 50, 'sagas', async ({ ensureFixtures, requestJson, client }, limit) => {
    await ensureFixtures('saga', limit, () => client.runSaga({ name: 'listed', ...buildSaga(buildCallStep('a')) }));
    return {
      http: () => requestJson(`GET /api/sagas?name=listed&limit=${limit}`),
      sdk: () => client.listSagas({ name: 'listed', limit }),
      cli: `saga list --name listed --limit ${limit} --json`,
      countItems: ({ sagas }) => sagas.length,
    };
  }),
  defineFeature('saga-signal', 1000, 'items', async (environment, size) => {
    const [id, body] = [await startWaitingSaga(environment, 1), buildArray(size, (item) => ({ item }))];
    return {
      http: () => environment.requestJson(`POST /api/sagas/${id}/signals/go`, body),
      sdk: () => environment.client.signalSaga(id, 'go', body),
      cli: `saga signal ${id} go --file ${writeRequestFile(body)}`,
      countItems: async () => ((await environment.client.waitForSaga(id)).steps[1]!.output!.body as unknown[]).length,
    };
  }),
  defineFeature('saga-cancel', 10, 'steps', async (environment, size) => {
    const id = await startWaitingSaga(environment, size);
    return {
      http: () => environment.requestJson(`POST /api/sagas/${id}/cancel`, {}, { prefer: 'wait=60' }),
      sdk: () => environment.client.cancelSaga(id).then(() => environment.client.waitForSaga(id)),
      cli: `saga cancel ${id} --watch --json`,
      countItems: countCompensatedSteps,
    };
  }),
  defineFeature('gap-list', 50, 'gaps', async ({ ensureFixtures, requestJson, client }, limit) => {
    await ensureFixtures('gap', limit, () => client.runSaga(buildSaga(FAILING_UNDO_STEP, REJECTED_STEP)));
    return {
      http: () => requestJson(`GET /api/gaps?limit=${limit}`),
      sdk: () => client.listGaps({ limit }),
      cli: `gap list --limit ${limit} --json`,
      countItems: ({ gaps }) => gaps.length,
    };
  }),
  defineFeature('gap-repair', 10, 'steps behind it', async ({ requestJson, client }, size) => {
    const { sagaId } = await client.runSaga(buildSaga(...buildMixedSteps(size), FAILING_UNDO_STEP, REJECTED_STEP));
    return {
      http: () => requestJson(`POST /api/sagas/${sagaId}/gaps/failing-undo`, { action: 'accept' }),
      sdk: () => client.repairGap(sagaId, 'failing-undo', { action: 'accept' }),
      cli: `gap repair ${sagaId} failing-undo accept --json`,
      countItems: countCompensatedSteps,
    };
  }),
  defineFeature('definition-save', 100, 'steps', ({ generateName, requestJson, client }, size) => {
    const [name, body] = [generateName(), buildSaga(...buildMixedSteps(size))];
    return {
      http: () => requestJson(`PUT /api/saga-definitions/${name}`, body),
      sdk: () => client.saveDefinition(name, body),
      cli: `definition save ${name} ${writeRequestFile(body)} --json`,
      // Deletes the definition, which would otherwise be part of every later list of definitions.
      countItems: ({ steps }) => client.deleteDefinition(name).then(() => steps.length),
    };
  }),
  defineFeature('definition-run', 10, 'steps', async (environment, size) => {
    const definition = `steps_${size}`;
    await environment.ensureFixture(definition, () =>
      environment.client.saveDefinition(definition, buildSaga(...buildMixedSteps(size))),
    );
    return {
      ...createSagaRunTrial(environment, { definition }, countSucceededSteps),
      cli: `saga run --definition ${definition} --json`,
    };
  }),
  defineFeature('activity', 10, 'steps', ({ client }, size) => {
    const block = { inputs: [{ name: 'steps', value: chainSteps(...buildMixedSteps(size)) }] };
    return {
      sdk: () => runActivity('kiwi_fabric_saga', block, { connection: client }),
      cli: `activity kiwi_fabric_saga ${writeRequestFile(block)} --json`,
      countItems: countSucceededSteps,
    };
  }),
];
