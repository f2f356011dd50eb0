import type { Api } from '../../support/api.ts';
import type { TestEnvironment } from '../adapter.ts';
import { STOCK } from '../fixtures.ts';
import { registerFixture } from '../register.ts';

/** Defines the tests that submit an upsert through the API, to a source with or without transactions. */
export function defineUpsertSagaCases(environment: TestEnvironment, getApi: () => Promise<Api>) {
  async function registerStock() {
    const api = await getApi();
    const { expandTableNames, sourceFixture } = await registerFixture(environment, api, STOCK);
    const table = expandTableNames('#stock');
    const payload = [1, 3].map((id) => ({ id, sku: 'c', quantity: 1 }));
    const step = { id: 'save', operation: 'upsert', table, payload, setClauses: { quantity: { $increment: 1 } } };
    const planStep = (fields: object) => api.send('POST', '/api/sagas/plan', { steps: [{ ...step, ...fields }] });
    return { api, step, planStep, readQuantities: () => sourceFixture.readNumbers('stock', 'quantity') };
  }

  if (!environment.isSupported('receipts')) {
    it('is rejected by plan, because the source has no transactions', async () => {
      expect(await (await registerStock()).planStep({})).toMatchObject({
        status: 422,
        body: { code: 'READ_ONLY_TABLE', errors: [{ pointer: '/steps/0/operation' }] },
      });
    });
    return;
  }

  it('is planned, run and compensated through the API', async () => {
    const { api, step, planStep, readQuantities } = await registerStock();
    const failingStep = {
      id: 'decline',
      table: step.table,
      operation: 'delete',
      filter: { id: 9 },
      dependsOn: ['save'],
    };

    expect((await planStep({})).body.steps).toMatchObject([{ guarantee: 'exactly_once', compensation: 'automatic' }]);
    expect(await planStep({ conflictColumns: ['sku'] })).toMatchObject({
      status: 422,
      body: { errors: [{ pointer: '/steps/0/conflictColumns' }] },
    });
    expect(await api.run({ steps: [step, failingStep] })).toMatchObject({ status: 'compensated', gaps: [] });
    expect(await readQuantities()).toEqual([10, 20]);
    expect((await api.run({ steps: [step] })).steps[0].output).toMatchObject({ rowCount: 2 });
    expect(await readQuantities()).toEqual([11, 20, 1]);
  });
}
