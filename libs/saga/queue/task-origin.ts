import { getOperation, getStep, type PlannedSaga, type TaskName } from '../core/index.ts';

/** Returns the origin that a task calls, if the task runs in a shared queue: a webhook, or an unregistered URL. */
export function getSharedQueueOrigin(saga: PlannedSaga, { stepIndex, phase }: TaskName): string | undefined {
  if (phase === 'webhook') return new URL(saga.request.webhookUrl!).origin;
  const { source, unregisteredOrigins } = saga.plan[stepIndex]!;
  if (source !== undefined) return unregisteredOrigins?.[phase];
  const step = getStep(saga, stepIndex);
  return getOperation(step).getOrigin?.(step, phase);
}
