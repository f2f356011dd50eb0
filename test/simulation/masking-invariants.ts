import assert from 'node:assert/strict';
import { MASK } from '#connector';
import { stringifyJson } from '#json';
import {
  applyEntry,
  buildSagaResult,
  buildStepInput,
  createInitialState,
  getStepId,
  type LogEntry,
  maskSensitiveRequest,
  type PlannedSaga,
  type SagaState,
} from '../../libs/saga/core/index.ts';

/**
 * Masking compares a saga with a redacted copy. Checks, halfway through `log` and at its end, that this finds no
 * difference when no value is sensitive, and masks each output field when all values are.
 */
export function checkMasking(saga: PlannedSaga, log: readonly LogEntry[]): void {
  const state = createInitialState(saga.plan.length);
  const replayedSaga = { saga, state };
  for (const [index, entry] of log.entries()) {
    applyEntry(replayedSaga, entry);
    if (index === log.length >> 1 || index === log.length - 1) checkState(replayedSaga.saga, state);
  }
}

function checkState(saga: PlannedSaga, state: SagaState): void {
  const buildViews = (viewedSaga: PlannedSaga) => ({
    result: buildSagaResult(viewedSaga, state, 0),
    request: maskSensitiveRequest(viewedSaga, state),
    inputs: saga.plan.map((_, stepIndex) => buildStepInput(viewedSaga, state, stepIndex, saga.request)),
  });
  const dataKey = new Uint8Array(32);
  const toJson = (value: object): unknown => JSON.parse(stringifyJson(value));
  assert.deepEqual(toJson(buildViews({ ...saga, dataKey })), toJson(buildViews(saga)));

  const outputPaths = saga.plan.map((_, stepIndex) => `steps.${getStepId(saga, stepIndex).replace(/\[\d+]/g, '')}.*`);
  const request = { ...saga.request, sensitive: ['parameters', ...outputPaths] };
  const { steps } = buildViews({ ...saga, dataKey, request }).result;
  for (const { output } of steps.filter((step) => !step.output?.items))
    for (const value of Object.values(output ?? {})) assert.equal(value, MASK);
}
