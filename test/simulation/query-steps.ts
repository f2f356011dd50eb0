import assert from 'node:assert/strict';
import type { AttemptOutcome } from '#connector';
import type { JsonObject } from '#json';
import {
  createRuntimeResolver,
  getStep,
  getStepId,
  type QueryBinder,
  type ReplayedSaga,
  type StateChange,
} from '../../libs/saga/core/index.ts';
import type { SeededRandom } from '../support/seeded-random.ts';

/** `stepIndex` is the step that read the row. No two reads return the same `readId`. */
type QueriedRow = { stepIndex: number; readId: number; rowIndex: number };

export const QUERY_FIELDS = { operation: 'query', sql: 'SELECT * FROM stock' };

export const queryBinder: QueryBinder = {
  listParameters: () => [],
  describeQuery: () => ({ columnNames: ['stepIndex', 'readId', 'rowIndex'], tableNames: ['stock'] }),
};

/** What the executor returns for a timeout, an invalid statement, and a violation of `expectRows`. */
const FAILED_READS: AttemptOutcome[] = [
  { kind: 'not_applied', message: 'Simulated.', transient: 'busy' },
  { kind: 'not_applied', message: 'Simulated.', transient: 'busy' },
  { kind: 'failed', message: 'Simulated.' },
  { kind: 'failed', message: 'Simulated.', hasResponse: true },
];

/** Simulates the query engine on data that changes between any two reads. */
export class FakeQueryEngine {
  private readCount = 0;

  constructor(
    private readonly random: SeededRandom,
    private readonly faultRate: number,
  ) {}

  runQuery(stepIndex: number): AttemptOutcome {
    if (this.random.nextBoolean(this.faultRate)) return this.random.pickItem(FAILED_READS);
    const readId = ++this.readCount;
    const rows = Array.from({ length: this.random.nextInt(4) }, (_, rowIndex) => ({ stepIndex, readId, rowIndex }));
    return { kind: 'applied', output: { rowCount: rows.length, rows } };
  }
}

/**
 * Makes some of `steps` take the parameter `rows`, or repeat for each row, of a query that they depend on. With
 * `hasRowsParameter`, the others take the `rows` of the subsaga that contains them.
 */
export function addRowReaders(random: SeededRandom, steps: any[], hasRowsParameter: boolean): void {
  const queryIds = steps
    .filter(({ operation, forEach, poll }) => operation === 'query' && !forEach && !poll)
    .map(({ id }) => id);
  for (const step of steps) {
    if (!['rawsql', 'restcall', 'subsaga'].includes(step.operation)) continue;
    const queryId = step.dependsOn.find((id: string) => queryIds.includes(id));
    if (!queryId && !hasRowsParameter) continue;
    const path = queryId ? `steps.${queryId}.rows` : 'parameters.rows';
    const rows = random.pickItem([{ $from: path }, { $cel: path }]);
    step.parameters = { ...step.parameters, rows };
    if (step.pivot || random.nextBoolean(0.5)) continue;
    step.forEach = rows;
    step.parameters.row = { $from: 'item' };
    if (step.when?.item) step.when = { 'item.rowIndex': { $gt: 0 } };
  }
}

/** Asserts that a query's result is recorded once and is never unknown, and that it has no undo. */
export function checkQueryChange({ saga, state }: ReplayedSaga, change: StateChange): void {
  if (!('stepIndex' in change) || getStep(saga, change.stepIndex).operation !== 'query') return;
  const { stepIndex } = change;
  assert.notEqual(change.kind, 'undo', `query ${stepIndex} is undone`);
  if (change.kind === 'gap') assert.equal(change.gap.reason, 'step_failed');
  if (change.kind !== 'action') return;
  assert.notEqual(change.task.status, 'unknown', `query ${stepIndex} has an unknown outcome`);
  assert.notEqual(state.steps[stepIndex]!.action.status, 'succeeded', `query ${stepIndex} changes after its success`);
}

/** Asserts that an attempt of a step, or of its undo, reads the recorded rows of a query in its own subsaga or above. */
export function checkRowReader({ saga, state }: ReplayedSaga, stepIndex: number): void {
  const { rows, row } = getStep(saga, stepIndex).parameters ?? {};
  if (!rows) return;
  const resolver = createRuntimeResolver(saga, state, stepIndex);
  const resolvedRows = resolver.resolve(rows, '') as QueriedRow[];
  // The query was skipped or has failed. An executor would send nothing.
  if (resolver.issues.length > 0) return assert.equal(row, undefined, `item ${stepIndex} has lost its rows`);
  if (row) assert.deepEqual(resolver.resolve(row, ''), resolvedRows[saga.plan[stepIndex]!.item!.index]);
  const queryIndex = resolvedRows[0]?.stepIndex;
  if (queryIndex === undefined) return;
  const { status, output } = state.steps[queryIndex]!.action;
  assert.deepEqual([status, (output as JsonObject).rows], ['succeeded', resolvedRows]);
  const queryScope = getStepId(saga, queryIndex).replace(/[^/]+$/, '');
  assert.ok(getStepId(saga, stepIndex).startsWith(queryScope), `step ${stepIndex} reads rows of another subsaga`);
}
