import { type Api, buildSagaPath } from '../../support/api.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { STOCK } from '../fixtures.ts';
import type { TestEnvironment } from '../adapter.ts';
import { registerFixture } from '../register.ts';

const setQuantity = (quantity: number) => ({ operation: 'update', setClauses: { quantity }, filter: { id: 2 } });

/** Sagas A and B write one row and wait. A is cancelled first, and ends `compensated` once B is cancelled. */
export function defineConflictRetryCases(environment: TestEnvironment, getApi: () => Promise<Api>) {
  it.each([
    ['updated', setQuantity(1), setQuantity(2)],
    ['deleted', { operation: 'insert', payload: { id: 3, quantity: 1 } }, { operation: 'delete', filter: { id: 3 } }],
  ])('clears a conflict when the saga that %s the row is undone', async (_verb, writeA, writeB) => {
    const api = await getApi();
    const { expandTableNames, sourceFixture } = await registerFixture(environment, api, STOCK);
    const initialRows = (await sourceFixture.dump('stock')).sort();
    const startSaga = async (write: object) => {
      const waitStep = { id: 'wait', operation: 'wait', signal: 'go', dependsOn: ['write'] };
      const sagaId = await api.submit({
        steps: [{ id: 'write', table: expandTableNames('#stock'), ...write }, waitStep],
      });
      await waitUntil(async () => expect((await api.getSaga(sagaId)).steps[0].status).toBe('succeeded'));
      return sagaId;
    };
    const [sagaA, sagaB] = [await startSaga(writeA), await startSaga(writeB)];

    await api.requestOk('POST', `${buildSagaPath(sagaA)}/cancel`);
    expect((await api.waitUntilInactive(sagaA)).gaps).toMatchObject([{ reason: 'conflict' }]);
    await api.requestOk('POST', `${buildSagaPath(sagaB)}/cancel`);

    await waitUntil(async () => expect(await api.getSaga(sagaA)).toMatchObject({ status: 'compensated', gaps: [] }));
    expect((await sourceFixture.dump('stock')).sort()).toEqual(initialRows);
  });
}
