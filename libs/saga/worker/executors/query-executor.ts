import pLimit, { type LimitFunction } from 'p-limit';
import { restrictCatalog } from '#catalog';
import { type AttemptOutcome, type Connector, describeRowCountViolation, MAX_OUTPUT_ROWS } from '#connector';
import { type ErrorCode, FabricError } from '#errors';
import { NestingError, parseJson } from '#json';
import { MAX_UNRESERVED_BYTES } from '#runtime/memory';
import { type QueryStep, resolveQueryParameters, toRowRange, truncateStepOutput } from '../../core/index.ts';
import { type Attempt, type BodyReserver, getResolutionFailure } from './attempt.ts';
import type { StepQueryResult } from './query-engine.ts';
import type { ExecutorServices, StepExecutor } from './step-executor.ts';

const TRANSIENT_ERROR_CODES: readonly ErrorCode[] = ['SOURCE_UNAVAILABLE', 'QUERY_TIMEOUT'];
/** Takes the place of an origin, so that the results of all queries share one memory budget. */
const MEMORY_BUDGET_KEY = '(queries)';
const queryLimits = new WeakMap<Connector, LimitFunction>();

export const queryExecutor: StepExecutor<QueryStep> = {
  attemptStep: (step, attempt, services) => attemptQuery(step, attempt, services).catch(toFailedOutcome),
};

async function attemptQuery(
  step: QueryStep,
  attempt: Attempt,
  { queryEngine, settings }: ExecutorServices,
): Promise<AttemptOutcome> {
  const { sql } = step;
  const { saga, task, resolver, timeoutMs, memory } = attempt;
  const snapshot = restrictCatalog(attempt.snapshot, saga.plan[task.stepIndex]!.catalogGrants);
  const parameters = resolveQueryParameters(resolver, queryEngine.getBinder(snapshot).listParameters(sql));
  const failure = getResolutionFailure(resolver);
  if (failure) return failure;

  const result = await limitQueries(attempt, () => queryEngine.runQuery({ sql, parameters, snapshot, timeoutMs }));
  try {
    const { rowCount } = result;
    const violation = describeRowCountViolation(rowCount, toRowRange(step.expectRows, 0));
    if (violation) return { kind: 'failed', message: `The query returned ${violation}`, hasResponse: true };
    const json = await readRowsWithinBudget(result, memory);
    if (!json) return { kind: 'applied', output: truncateStepOutput(step, { rowCount }) };
    const rows = parseJson(json.toString(), settings.maxJsonDepth);
    const output = { rowCount, rows, ...(rowCount > MAX_OUTPUT_ROWS && { truncated: true }) };
    return { kind: 'applied', output, textLength: json.length };
  } finally {
    await result.close();
  }
}

/** Keeps queries within the `concurrency` of a source that has more permits for its writes. The wait has no timeout. */
function limitQueries<T>({ saga, task, snapshot }: Attempt, runQuery: () => Promise<T>): Promise<T> {
  const sourceName = saga.plan[task.stepIndex]!.source;
  const source = sourceName === undefined ? undefined : snapshot.findSource(sourceName);
  if (!source?.connector.writer?.maxConcurrentAttempts) return runQuery();
  return queryLimits.getOrInsertComputed(source.connector, () => pLimit(source.concurrency))(runQuery);
}

/** Returns the rows of the output as JSON, or undefined if they would exceed the saga's output budget. */
async function readRowsWithinBudget(result: StepQueryResult, memory: BodyReserver): Promise<Buffer | undefined> {
  const byteCount = await result.measureRows(MAX_OUTPUT_ROWS);
  if (byteCount <= MAX_UNRESERVED_BYTES) return result.readRows(byteCount);
  if (memory.exceedsOutputBudget(byteCount)) return undefined;
  await memory.reserveResponse(MEMORY_BUDGET_KEY, byteCount);
  const json = await result.readRows(byteCount);
  await memory.reserveParsedResponse(json);
  return json;
}

function toFailedOutcome(error: unknown): AttemptOutcome {
  if (error instanceof NestingError)
    return { kind: 'failed', message: `The query's result is invalid: ${error.message}` };
  if (!(error instanceof FabricError)) throw error;
  // Not `unreachable`: a probe of the step's source says nothing about the other sources of the statement.
  return TRANSIENT_ERROR_CODES.includes(error.code)
    ? { kind: 'not_applied', message: error.message, transient: 'busy' }
    : { kind: 'failed', message: error.message };
}
