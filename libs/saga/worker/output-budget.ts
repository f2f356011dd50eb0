import type { AttemptOutcome } from '#connector';
import { stringifyJson } from '#json';
import { HEAP_BUDGET_BYTES } from '#runtime/memory';
import { getStep, truncateStepOutput } from '../core/index.ts';
import { estimateHeapBytes } from '../store/saga-log.repository.ts';
import type { SagaInstance } from './saga-instance.ts';

/** An output up to this length is never truncated, since an undo may need it. */
export const MAX_SMALL_OUTPUT_LENGTH = 16 * 1024;
/** Parsed JSON can occupy 30 times its text, so a saga within its budget could otherwise exhaust a small heap. */
const MAX_SAGA_HEAP_BYTES = 5 * HEAP_BUDGET_BYTES;

/** A saga's `heapBytes` once its pending outputs are committed. */
const projectedHeapBytes = new WeakMap<SagaInstance, number>();

/**
 * Returns `outcome`, with a large output truncated if the saga's log would exceed `maxLogLength`. The limit exists
 * because a saga is always loaded whole.
 */
export function enforceOutputBudget(
  outcome: AttemptOutcome,
  instance: SagaInstance,
  stepIndex: number,
  maxLogLength: number,
): AttemptOutcome {
  if (!('output' in outcome) || !outcome.output) return outcome;
  // JSON escapes a character as at most six, so a short response needs no measuring, which costs as much as storing it.
  if (outcome.kind === 'applied' && (outcome.textLength ?? Infinity) < MAX_SMALL_OUTPUT_LENGTH / 6) return outcome;
  const text = stringifyJson(outcome.output);
  const outputLength = text.length;
  if (outputLength <= MAX_SMALL_OUTPUT_LENGTH) return outcome;
  // Outputs that are not yet committed count too.
  const logLength = Math.max(instance.projectedLogLength, instance.stored.logLength) + outputLength;
  if (logLength > maxLogLength)
    return { ...outcome, output: truncateStepOutput(getStep(instance.saga, stepIndex), outcome.output) };
  const heapBytes =
    Math.max(projectedHeapBytes.get(instance) ?? 0, instance.stored.heapBytes) + estimateHeapBytes(text);
  if (heapBytes > MAX_SAGA_HEAP_BYTES)
    return { ...outcome, output: truncateStepOutput(getStep(instance.saga, stepIndex), outcome.output) };
  projectedHeapBytes.set(instance, heapBytes);
  instance.projectedLogLength = logLength;
  return outcome;
}

/**
 * Whether a response of `byteCount` bytes is certain to be truncated. A body near `MAX_SMALL_OUTPUT_LENGTH` is
 * excluded, since it may be smaller without whitespace.
 */
export function isResponseOverBudget(byteCount: number, instance: SagaInstance, maxLogLength: number): boolean {
  return (
    byteCount > 8 * MAX_SMALL_OUTPUT_LENGTH &&
    Math.max(instance.projectedLogLength, instance.stored.logLength) + byteCount > maxLogLength
  );
}
