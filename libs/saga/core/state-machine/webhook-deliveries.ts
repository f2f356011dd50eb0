import type { TaskName } from '../model/state.ts';
import { withFailedAttempt, withSuccessfulAttempt, type AttemptResult } from './attempt.ts';
import type { SagaStateMachine } from './saga-state-machine.ts';
import { scheduleRetry, WEBHOOK_RETRY } from './retry.ts';

// A delivery sends the saga's result to its `webhookUrl` each time the saga becomes inactive. It is a task that belongs
// to no step.

export function scheduleWebhookDelivery(machine: SagaStateMachine): void {
  const name: TaskName = { stepIndex: machine.state.webhookDeliveries.length, phase: 'webhook' };
  machine.setTask(name, { status: 'pending', fencingToken: 0, attempts: 0, notBefore: machine.now });
}

/** Records the result of an attempt of a delivery. A delivery is always safe to repeat. */
export function completeWebhookDelivery(
  machine: SagaStateMachine,
  deliveryIndex: number,
  result: AttemptResult,
  jitter: number,
): void {
  const { saga, state, now } = machine;
  const name: TaskName = { stepIndex: deliveryIndex, phase: 'webhook' };
  if (result.kind === 'applied')
    return machine.setTask(name, withSuccessfulAttempt(state.webhookDeliveries[deliveryIndex]!, result, now));
  const task = withFailedAttempt(state.webhookDeliveries[deliveryIndex]!, result, now);
  const options = { policy: saga.request.webhookRetry, defaults: WEBHOOK_RETRY, now, jitter };
  machine.setTask(name, scheduleRetry(task, result, options) ?? { ...task, status: 'failed' });
}
