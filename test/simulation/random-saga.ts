import assert from 'node:assert/strict';
import type { Guarantee, Writer } from '#connector';
import { CALLBACK_TOKEN_PREFIX, planSaga, type PlannedSaga, type CatalogView } from '../../libs/saga/core/index.ts';
import type { SeededRandom } from '../support/seeded-random.ts';
import { addExpressions } from './expressions.ts';
import { createJobFields } from './fake-job-broker.ts';
import { ACTION_CONDITIONS, UNDO_CONDITIONS } from './classified-responses.ts';
import { createPollFields } from './poll-timers.ts';
import { addRowReaders, QUERY_FIELDS, queryBinder } from './query-steps.ts';

export const SIGNALS = ['go', 'ahead'];

const createDatabaseSource = (name: string, guarantee: Guarantee) => ({
  name,
  connector: {
    location: name,
    writer: { guarantee, supportsUpsert: true, listSqlParameters: () => [] } satisfies Partial<Writer>,
  },
});
const sources: any[] = [
  createDatabaseSource('first', 'exactly_once'),
  createDatabaseSource('second', 'exactly_once'),
  createDatabaseSource('receiptless', 'at_most_once'),
  { name: 'service', connector: { service: { origin: 'http://service.test', basePath: '' } } },
  { name: 'broker', connector: { broker: { validateQueueName: () => undefined, getJobClient: () => ({}) } } },
];
const table: any = {
  name: 'stock',
  kind: 'Table',
  source: sources[0],
  schema: { sourceName: 'stock', isWritable: true, key: ['id'], columns: [{ name: 'id', type: 'int' }] },
};
const catalog: CatalogView = {
  sources,
  tables: [table],
  queryBinder,
  findSource: (name) => sources.find((source) => source.name === name),
  findTable: (name) => (name === table.name ? table : undefined),
};

/** The position of a list of steps in a saga. */
interface ListOptions {
  readonly hasControlFlow: boolean;
  readonly hasPivot: boolean;
  /** How many more levels of subsagas the steps may have. */
  readonly subsagaDepth: number;
  readonly isRepeated?: boolean;
  /** Whether the subsaga has the parameter `rows`. */
  readonly hasRowsParameter?: boolean;
  readonly maxLength: number;
}

/** Creates a random graph of steps, listed in random order, and plans it. */
export function createRandomSaga(random: SeededRandom): PlannedSaga {
  const hasControlFlow = random.nextBoolean(0.6);
  const hasPivot = hasControlFlow && random.nextBoolean(0.4);
  const subsagaDepth = hasControlFlow && random.nextBoolean(0.5) ? 1 + random.nextInt(3) : 0;
  const steps = createSteps(random, { hasControlFlow, hasPivot, subsagaDepth, maxLength: subsagaDepth > 0 ? 4 : 8 });
  const callbacks = addCallback(steps);
  const request = {
    steps,
    ...(random.nextBoolean(0.3) && { output: { $cel: `[${steps.map(({ id }) => `outcomes.${id}`).join()}]` } }),
    parameters: { yes: true, lists: [[], [1], [1, 2, 3], [3, 1, 2, 1], [1, 1, 1, 1, 1, 1, 1]] },
    onFailure: random.nextBoolean(0.2) ? ('pause' as const) : undefined,
    timeoutMs: random.nextBoolean(0.1) ? 1 + random.nextInt(60) : undefined,
    startAt: hasControlFlow && random.nextBoolean(0.2) ? new Date(random.nextInt(30)).toISOString() : undefined,
    ...(hasControlFlow &&
      random.nextBoolean(0.4) && { webhookUrl: 'http://service.test/hook', webhookRetry: createRetryPolicy(random) }),
  };
  const { plan, issues } = planSaga({ sagaId: 'simulated', request, maxSteps: Infinity }, catalog);
  assert.deepEqual(issues, []);
  return { id: 'simulated', sagaId: 'simulated', createdAt: 0, catalogVersion: 0, request, plan, callbacks };
}

/** Makes the first call in `steps` send the URL of a signal that they wait for. Returns its secrets, if both exist. */
function addCallback(steps: any[]): PlannedSaga['callbacks'] {
  const signal = steps.find((step) => step.signal)?.signal;
  const call = steps.find(({ operation, actionMethod }) => operation === 'restcall' && !actionMethod);
  if (!signal || !call) return undefined;
  call.actionBody = { callbackUrl: { $from: `signalUrls.${signal}` } };
  return { baseUrl: 'http://kiwi.test/', tokens: { [signal]: `${CALLBACK_TOKEN_PREFIX}simulated` } };
}

function createSteps(random: SeededRandom, options: ListOptions): any[] {
  const { hasControlFlow, hasPivot, subsagaDepth, isRepeated, maxLength } = options;
  const density = random.pickItem([0.1, 0.3, 0.7]);
  const ids = Array.from({ length: 1 + random.nextInt(maxLength) }, (_, index) => `s${index}`);
  const pivotIndex = hasPivot ? random.nextInt(ids.length) : -1;
  const createFields = (id: string) => {
    if (subsagaDepth > 0 && random.nextBoolean(0.45)) return { operation: 'subsaga' };
    if (random.nextBoolean(0.15))
      return { ...QUERY_FIELDS, ...(random.nextBoolean(0.5) && { retry: createRetryPolicy(random) }) };
    const isWait = hasControlFlow && random.nextBoolean(0.2);
    return isWait ? createWaitFields(random, isRepeated) : createRemoteFields(random, id);
  };
  const sortedSteps = ids.map((id, index) => ({
    id,
    dependsOn: ids
      .slice(0, index)
      .filter(
        (_, dependencyIndex) => index === pivotIndex || dependencyIndex === pivotIndex || random.nextBoolean(density),
      ),
    ...createFields(id),
    ...(index === pivotIndex && { pivot: true }),
  }));
  if (hasControlFlow) for (const step of sortedSteps) Object.assign(step, createControlFlowFields(random, step));
  if (hasControlFlow && random.nextBoolean(0.5)) for (const step of sortedSteps) addExpressions(random, step);
  addRowReaders(random, sortedSteps, options.hasRowsParameter ?? false);
  for (const step of sortedSteps) if (step.operation === 'subsaga') addChildSteps(random, step, options);
  return ids.map(() => random.removeItem(sortedSteps));
}

/** Completes a subsaga. If it was chosen as the pivot, one of its steps becomes the pivot. */
function addChildSteps(random: SeededRandom, step: any, options: ListOptions): void {
  const hasPivot = step.pivot === true;
  delete step.pivot;
  if (!hasPivot && random.nextBoolean(0.4)) step.optional = true;
  step.parameters = { ...step.parameters, yes: { $from: 'parameters.yes' }, lists: { $from: 'parameters.lists' } };
  step.steps = createSteps(random, {
    ...options,
    hasPivot,
    subsagaDepth: options.subsagaDepth - 1,
    isRepeated: options.isRepeated || step.forEach !== undefined,
    hasRowsParameter: 'rows' in step.parameters,
    maxLength: 3,
  });
  // This output fails the subsaga unless that step has succeeded.
  if (random.nextBoolean(0.3)) step.output = { $cel: 'outcomes.s0 == "succeeded" ? 1 : 1 / (int(now) - int(now))' };
  if (random.nextBoolean(0.7)) return;
  const { steps, output } = step;
  delete step.steps;
  delete step.output;
  Object.assign(step, { definition: 'child', resolvedDefinition: { version: 1, steps, output, parameterSchema: {} } });
}

const createRetryPolicy = (random: SeededRandom) => ({ attempts: 1 + random.nextInt(3), backoffMs: 5 });

function createControlFlowFields(random: SeededRandom, { pivot, signal }: any) {
  const hasItems = !pivot && !signal && random.nextBoolean(0.3);
  const when =
    hasItems && random.nextBoolean(0.5) ? { item: { $gt: 1 } } : { 'parameters.yes': random.nextBoolean(0.5) };
  return {
    ...(hasItems && { forEach: { $from: `parameters.lists.${random.nextInt(5)}` } }),
    ...(hasItems && random.nextBoolean(0.6) && { concurrency: 1 + random.nextInt(2) }),
    ...(random.nextBoolean(0.25) && { when }),
    ...(!pivot && random.nextBoolean(0.25) && { optional: true }),
  };
}

function createWaitFields(random: SeededRandom, isRepeated = false) {
  if (isRepeated || random.nextBoolean(0.4)) return { operation: 'wait', durationMs: random.nextInt(20) };
  return {
    operation: 'wait',
    signal: random.pickItem(SIGNALS),
    ...(random.nextBoolean(0.6) && { timeoutMs: 1 + random.nextInt(30) }),
  };
}

function createRemoteFields(random: SeededRandom, id: string) {
  if (random.nextBoolean(0.08)) return createPollFields(random);
  const createTargetFields = random.nextBoolean(0.15)
    ? createJobFields
    : random.pickItem([createDatabaseFields, createHttpFields]);
  const target = createTargetFields(random, id);
  return random.nextBoolean(0.3)
    ? target
    : { retry: createRetryPolicy(random), compensationRetry: createRetryPolicy(random), ...target };
}

function createDatabaseFields(random: SeededRandom) {
  if (random.nextBoolean(0.15)) return { operation: 'upsert', table: table.name, payload: { id: 1 } };
  const dataSource = random.pickItem(['first', 'first', 'second', 'receiptless']);
  return {
    operation: 'rawsql',
    dataSource,
    actionSql: 'do',
    ...(random.nextBoolean(0.85) && { compensationSql: 'undo' }),
  };
}

function createHttpFields(random: SeededRandom, id: string) {
  const step = { operation: 'restcall', dataSource: 'service', actionUrl: '/do' };
  if (random.nextBoolean(0.1)) return { ...step, actionMethod: 'GET' };
  const hasConditions = random.nextBoolean(0.4);
  const undo = {
    compensationUrl: '/undo',
    ...(hasConditions && UNDO_CONDITIONS),
    ...(random.nextBoolean(0.3) && { compensationBody: { $from: `steps.${id}.body` } }),
  };
  return {
    ...step,
    ...(hasConditions && ACTION_CONDITIONS),
    idempotent: random.nextBoolean(0.5),
    rejectsLateRequests: random.nextBoolean(0.3),
    ...(random.nextBoolean(0.85) && undo),
  };
}
