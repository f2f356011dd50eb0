import type { Writer } from '#connector';
import {
  type AttemptResult,
  type CatalogView,
  claimTask,
  completeAttempt,
  createInitialState,
  planSaga,
  type SagaRequest,
  SagaStateMachine,
  type TaskName,
} from '../../libs/saga/core/index.ts';

// Fixtures for the unit tests of libs/saga/core.

const writer: Partial<Writer> = {
  guarantee: 'exactly_once',
  listSqlParameters: (sql) => Array.from(sql.matchAll(/@(\w+)/g), ([, name]) => name!),
};
const shop = { name: 'shop', connector: { location: 'shop', writer } };
const api = { name: 'api', connector: { service: { origin: 'http://api.test', basePath: '' } } };
const columns = [
  { name: 'id', type: 'Int32' },
  { name: 'total', type: 'Int32' },
];
const orders = {
  name: 'Orders',
  kind: 'Table',
  source: shop,
  schema: { sourceName: 'orders', isWritable: true, key: ['id'], columns },
};
const sources = [shop, api] as unknown as CatalogView['sources'];
const tables = [orders] as unknown as CatalogView['tables'];

/** Has the database `shop` with the table `Orders`, and the HTTP service `api`. */
const catalog: CatalogView = {
  sources,
  tables,
  findSource: (name) => sources.find((source) => source.name === name),
  findTable: (name) => tables.find((table) => table.name === name),
};

export function buildInsertStep(id: string, fields: object = {}): object {
  return { id, operation: 'insert', table: 'Orders', payload: { total: 5 }, ...fields };
}

export function buildHttpStep(id: string, fields: object = {}): object {
  return { id, operation: 'restcall', dataSource: 'api', actionUrl: `/${id}`, ...fields };
}

export function planSteps(steps: object[], parameters?: SagaRequest['parameters'], maxSteps = 10) {
  return planRequest({ steps, parameters }, maxSteps);
}

export function planRequest(body: object, maxSteps = 10) {
  const request = body as SagaRequest;
  const { plan, issues } = planSaga({ sagaId: 'order-1', request, maxSteps }, catalog);
  return { request, plan, issues };
}

/** Returns the state machine of a new saga, at time 0. */
export function createMachine(steps: object[], maxSteps?: number): SagaStateMachine {
  const { request, plan, issues } = planSteps(steps, undefined, maxSteps);
  if (issues.length > 0) throw new Error(`The steps are invalid: ${JSON.stringify(issues)}`);
  const saga = { id: 'uuid', sagaId: 'order-1', createdAt: 0, catalogVersion: 0, request, plan };
  return new SagaStateMachine(saga, createInitialState(plan.length));
}

/** Claims a task for node 1. Returns undefined if the task is not ready, or ran locally. */
export function claimStep(machine: SagaStateMachine, stepIndex: number, phase: TaskName['phase'] = 'action') {
  const name: TaskName = { stepIndex, phase };
  return claimTask(machine, { ...name, fencingToken: machine.getTask(name)!.fencingToken }, { node: 1, maxSteps: 10 });
}

/** Claims a task, and completes its attempt with `result`. */
export function runAttempt(
  machine: SagaStateMachine,
  stepIndex: number,
  result: AttemptResult,
  phase?: TaskName['phase'],
): void {
  completeAttempt(machine, claimStep(machine, stepIndex, phase)!, result, 0);
}
