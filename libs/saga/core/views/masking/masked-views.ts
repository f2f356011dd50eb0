import { MASK } from '#connector';
import type { Json, JsonObject } from '#json';
import type { SagaRequest, Step } from '../../model/request.ts';
import { getStepId, hasSensitiveValues, type PlannedSaga } from '../../model/saga.ts';
import type { SagaState } from '../../model/state.ts';
import { mapStepTree } from '../../model/step-tree.ts';
import { getOperation } from '../../operations/operations.ts';
import { mapMembers, replaceAtPaths, WILDCARD } from '../../references/sensitive-paths.ts';
import { buildUnmaskedGapReports, type GapReport } from '../gaps.ts';
import { describeStepInput, type StepInput } from '../inputs.ts';
import { buildUnmaskedResult, listResultTasks, type SagaResult } from '../result.ts';
import { replaceDifferences } from './differences.ts';
import { RedactedSaga } from './redacted-saga.ts';

// The views that leave the core. Each compares a view of the actual saga with that of its `RedactedSaga`.

/** The row images in the details of a gap, each of which maps columns to values. */
const ROW_IMAGE_PATHS = [
  ['rows', WILDCARD, WILDCARD],
  ['otherTables', WILDCARD, 'rows', WILDCARD, WILDCARD],
];

/** Builds the saga's response body. `now` ends the durations of the saga and the tasks that are still running. */
export function buildSagaResult(saga: PlannedSaga, state: SagaState, now: number): SagaResult {
  const result = buildUnmaskedResult(saga, state, now);
  if (!hasSensitiveValues(saga)) return result;
  const redacted = new RedactedSaga(saga, state);
  const redactedResult = buildUnmaskedResult(redacted.saga, redacted.state, now);
  const tasks = listResultTasks(saga, state);
  const steps = result.steps.map((step, index) => {
    const maskPart = (part: Json): Json => redacted.maskPart(part, tasks[index]!.stepIndex);
    return {
      ...step,
      output: replaceDifferences(step.output!, redactedResult.steps[index]!.output, maskPart) as JsonObject,
      errorMessage: step.errorMessage && redacted.maskMessage(step.errorMessage),
    };
  });
  return {
    ...result,
    errorMessage: result.errorMessage && redacted.maskMessage(result.errorMessage),
    ...(result.output !== undefined && {
      output: redacted.maskEchoes(maskDifferences(result.output, redactedResult.output)),
    }),
    steps,
    gaps: maskGapReports(result.gaps, redactedResult.gaps, redacted),
  };
}

/** Returns the gaps in step order, including the accepted ones. */
export function buildGapReports(saga: PlannedSaga, state: SagaState): GapReport[] {
  const gaps = buildUnmaskedGapReports(saga, state);
  if (!hasSensitiveValues(saga) || gaps.length === 0) return gaps;
  const redacted = new RedactedSaga(saga, state);
  return maskGapReports(gaps, buildUnmaskedGapReports(redacted.saga, redacted.state), redacted);
}

/** Returns the input of a step. `visibleRequest` is the saga's request with its `secretFields` masked. */
export function buildStepInput(
  saga: PlannedSaga,
  state: SagaState,
  stepIndex: number,
  visibleRequest: SagaRequest,
): StepInput {
  const input = describeStepInput({ ...saga, request: visibleRequest }, state, stepIndex);
  if (!hasSensitiveValues(saga)) return input;
  const redacted = new RedactedSaga(saga, state);
  const maskedInput = maskDifferences(input, describeStepInput(redacted.saga, redacted.state, stepIndex));
  return redacted.maskEchoes(maskedInput as unknown as Json, stepIndex) as unknown as StepInput;
}

/** Returns the saga's request with its sensitive values masked, also where a step repeats one as a literal. */
export function maskSensitiveRequest(saga: PlannedSaga, state: SagaState): SagaRequest {
  if (!hasSensitiveValues(saga)) return saga.request;
  const redacted = new RedactedSaga(saga, state);
  const request = maskDifferences(saga.request, redacted.saga.request);
  const steps = mapStepTree(request.steps, (step) => {
    const { actionFields, compensationFields } = getOperation(step);
    const dataFields = [...actionFields, ...compensationFields, 'parameters', 'forEach', 'when'];
    return mapMembers(step as unknown as JsonObject, (value, field) =>
      dataFields.includes(field) ? redacted.maskEchoes(value) : value,
    ) as unknown as Step;
  });
  return { ...request, steps };
}

/** Returns a function that masks the saga's sensitive values in a message. */
export function createMessageMasker(saga: PlannedSaga, state: SagaState): (message: string) => string {
  if (!hasSensitiveValues(saga)) return (message) => message;
  const redacted = new RedactedSaga(saga, state);
  return (message) => redacted.maskMessage(message);
}

const maskedAbortReasons = new WeakMap<SagaState, { readonly cacheKey: string; readonly text: string }>();

/** Returns `state.abortReason`, masked. It is cached, because many commits of one saga store it. */
export function getMaskedAbortReason(saga: PlannedSaga, state: SagaState): string | undefined {
  const { abortReason, status } = state;
  if (abortReason === undefined || !hasSensitiveValues(saga)) return abortReason;
  const cacheKey = `${status} ${abortReason}`;
  if (maskedAbortReasons.get(state)?.cacheKey !== cacheKey)
    maskedAbortReasons.set(state, { cacheKey, text: createMessageMasker(saga, state)(abortReason) });
  return maskedAbortReasons.get(state)!.text;
}

function maskGapReports(gaps: GapReport[], redactedGaps: GapReport[], redacted: RedactedSaga): GapReport[] {
  if (gaps.length === 0) return gaps;
  const stepIndexById = new Map(
    redacted.saga.plan.map((_, stepIndex) => [getStepId(redacted.saga, stepIndex), stepIndex]),
  );
  return gaps.map((gap, index) => {
    const stepIndex = stepIndexById.get(gap.stepId)!;
    const { lastError, ...details } = gap.details;
    const columnPaths = redacted
      .listSensitiveColumns(stepIndex)
      .flatMap((column) => ROW_IMAGE_PATHS.map((path) => [...path, column]));
    const maskPart = (part: Json): Json => redacted.maskPart(part, stepIndex);
    const maskedDetails = replaceDifferences(details, redactedGaps[index]!.details, maskPart) as JsonObject;
    const { accepted } = gap;
    return {
      ...gap,
      message: redacted.maskMessage(gap.message),
      details: {
        ...(mapMembers(
          replaceAtPaths(maskedDetails, columnPaths, () => MASK),
          (value, field) => (field === 'rowCount' ? value : redacted.maskEchoes(value, stepIndex)),
        ) as JsonObject),
        ...(typeof lastError === 'string' && { lastError: redacted.maskMessage(lastError) }),
      },
      accepted: accepted && { ...accepted, note: accepted.note && redacted.maskMessage(accepted.note) },
    };
  });
}

function maskDifferences<Value>(actual: Value, redacted: Value | undefined): Value {
  return replaceDifferences(actual as Json, redacted as Json, () => MASK) as Value;
}
