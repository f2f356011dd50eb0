import type { NewBulkOperation } from '#client';
import { waitUntil } from '../../support/wait-until.ts';
import { defineFeature } from './feature.ts';
import { startSagas } from './operations.ts';
import {
  buildMixedSteps,
  buildSaga,
  countCompensatedSteps,
  countSucceededSteps,
  FAILING_UNDO_STEP,
  REJECTED_STEP,
  WAIT_STEP,
} from './sagas.ts';

/** Defines a feature that applies `action` to copies of `saga`, once each copy is waiting or inactive. */
function defineBulkFeature(action: NewBulkOperation['action'], unit: string, saga: object) {
  return defineFeature(`bulk-${action}`, 20, unit, async (environment, size) => {
    const { client, requestJson, generateName } = environment;
    const request = { action, filter: { name: generateName() } };
    const sagas = await startSagas(environment, size, { ...saga, ...request.filter });
    if (action !== 'cancel') await Promise.all(sagas.map(({ sagaId }) => client.waitForSaga(sagaId)));
    return {
      async http() {
        const { id } = await requestJson('POST /api/bulk-operations', request);
        return waitUntil(async () => {
          const operation = await requestJson(`GET /api/bulk-operations/${id}`);
          if (operation.status === 'running') throw new Error(`Bulk operation ${id} is still running.`);
          return operation;
        });
      },
      sdk: async () => client.waitForBulkOperation((await client.createBulkOperation(request)).id!),
      cli: `bulk ${action} --name ${request.filter.name} --json`,
      countItems: ({ succeededCount }) => succeededCount,
    };
  });
}

export const REPAIR_FEATURES = [
  defineFeature('saga-pause', 10, 'steps after it', async ({ requestJson, client }, size) => {
    const { sagaId } = await client.runSaga({
      ...buildSaga(REJECTED_STEP, ...buildMixedSteps(size)),
      onFailure: 'pause',
    });
    return {
      http: () => requestJson(`POST /api/sagas/${sagaId}/gaps/rejected`, { action: 'accept' }),
      sdk: () => client.repairGap(sagaId, 'rejected', { action: 'accept' }),
      cli: `gap repair ${sagaId} rejected accept --json`,
      countItems: countSucceededSteps,
    };
  }),
  defineFeature('saga-rerun', 10, 'steps', async ({ requestJson, client }, size) => {
    const { sagaId } = await client.runSaga(buildSaga(...buildMixedSteps(size), REJECTED_STEP));
    return {
      http: () => requestJson(`POST /api/sagas/${sagaId}/rerun`, {}),
      sdk: async () => client.waitForSaga((await client.rerunSaga(sagaId)).sagaId),
      cli: `saga rerun ${sagaId} --json`,
      countItems: countCompensatedSteps,
    };
  }),
  defineBulkFeature('cancel', 'sagas', buildSaga(WAIT_STEP)),
  defineBulkFeature('rerun', 'sagas', buildSaga(REJECTED_STEP)),
  defineBulkFeature('retry', 'gaps', { ...buildSaga(REJECTED_STEP), onFailure: 'pause' }),
  defineBulkFeature('accept', 'gaps', buildSaga(FAILING_UNDO_STEP, REJECTED_STEP)),
];
