import { buildSagaPath, getStepStatuses } from '../../support/api.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { type Database, useStack } from '../../support/stack.ts';

export const stack = useStack({ KIWI_MAX_STEPS: '50', KIWI_MAX_RESPONSE_BYTES: '1000' });
export let shop: Database;
beforeAll(async () => {
  shop = await stack.createDatabase('CREATE TABLE lines (id int PRIMARY KEY, note text CHECK (note <> $$bad$$))');
  await stack.api.addDatabase('shop', shop.url);
});
beforeEach(() => shop.sql('TRUNCATE lines'));

export const buildReference = (path: string) => ({ $from: path });
export const buildWaitStep = (id: string, fields: object) => ({ id, operation: 'wait', ...fields });
export const runSteps = (...steps: object[]) => stack.api.run({ steps });
export const listRequestBodies = (path: string) => stack.service.listCalls(path).map(({ body }) => JSON.parse(body));
export const sendSignal = (sagaId: string, name: string, body?: unknown) =>
  stack.api.post(`${buildSagaPath(sagaId)}/signals/${name}`, body);
export const cancelSaga = (sagaId: string) => stack.api.post(`${buildSagaPath(sagaId)}/cancel`);
export const waitForStepStatuses = (sagaId: string, statuses: object) =>
  waitUntil(async () => expect(getStepStatuses(await stack.api.getSaga(sagaId))).toMatchObject(statuses));
