import type { AttemptOutcome } from '#connector';
import type { JsonObject } from '#json';
import {
  createInitialState,
  createRuntimeResolver,
  classifyResponse,
  type PlannedSaga,
} from '../../libs/saga/core/index.ts';
import type { SeededRandom } from '../support/seeded-random.ts';

export const ACTION_CONDITIONS = {
  successWhen: 'response.status in [409, 500] || response.body.ok',
  retryWhen: 'response.body.busy',
};
export const UNDO_CONDITIONS = { compensationSuccessWhen: 'response.body.ok' };

/** No condition can be evaluated on it, and its request may have had its effect. */
const UNREADABLE_OUTPUT = { status: 200, body: {} };
/** `successWhen` accepts it, although its request may have had its effect. */
const SERVER_ERROR_OUTPUT = { status: 500, body: { ok: false } };

/**
 * Returns the classified outcome of a response that only the step's conditions can classify. `processRequest` gives the
 * request its effect.
 */
export function createClassifiedOutcome(
  random: SeededRandom,
  saga: PlannedSaga,
  phase: 'action' | 'undo',
  processRequest: () => unknown,
): AttemptOutcome {
  const output = random.pickItem<JsonObject>([
    { status: 200, body: { ok: false } },
    { status: 200, body: { ok: false, busy: true } },
    UNREADABLE_OUTPUT,
    SERVER_ERROR_OUTPUT,
    { status: 409, body: { ok: false } },
  ]);
  if ((output === UNREADABLE_OUTPUT || output === SERVER_ERROR_OUTPUT) && random.nextBoolean(0.5)) processRequest();
  return classifyResponse(output, toStatusOutcome(output), {
    conditions: { ...ACTION_CONDITIONS, ...UNDO_CONDITIONS },
    phase,
    resolver: createRuntimeResolver(saga, createInitialState(saga.plan.length), 0),
    label: 'POST /do',
  });
}

function toStatusOutcome(output: JsonObject): AttemptOutcome {
  if (output.status === 200) return { kind: 'applied', output };
  const message = 'Simulated.';
  return output.status === 500 ? { kind: 'unknown', message, hasResponse: true } : { kind: 'not_applied', message };
}
