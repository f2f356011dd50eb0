import { buildHttpStep, createMachine } from '../../../../test/support/saga-core.ts';
import { type AttemptResult, claimTask, completeAttempt, getStep, listInitialTasks } from '../index.ts';

const MAX_STEPS = 20_000;
const APPLIED_OUTCOME: AttemptResult = { kind: 'applied', output: {} };
const REJECTED_OUTCOME: AttemptResult = { kind: 'failed', message: 'Rejected.' };

it.each([
  ['the saga fails afterwards', false, 'compensated'],
  ['each subsaga is optional and fails', true, 'succeeded'],
])('copies the plan once for 2,000 subsagas with a forEach, and undoes them when %s', (_title, optional, status) => {
  const steps = [
    buildHttpStep('reserve', { forEach: [1, 2], concurrency: 1, compensationUrl: '/undo' }),
    buildHttpStep(optional ? 'rejected' : 'confirm', { dependsOn: ['reserve'], compensationUrl: '/undo' }),
  ];
  const loop = { id: 'buy', operation: 'subsaga', forEach: [...Array(2000).keys()], concurrency: 50, optional, steps };
  const machine = createMachine(
    [loop, buildHttpStep(optional ? 'last' : 'rejected', { dependsOn: ['buy'] })],
    MAX_STEPS,
  );
  const plans = new Set<object>();

  const readyTasks = listInitialTasks(machine.saga);
  for (const readyTask of readyTasks) {
    const task = claimTask(machine, readyTask, { node: 1, maxSteps: MAX_STEPS });
    const isRejected = getStep(machine.saga, readyTask.stepIndex).id === 'rejected';
    if (task) completeAttempt(machine, task, isRejected ? REJECTED_OUTCOME : APPLIED_OUTCOME, 0);
    readyTasks.push(...machine.takeReadyTasks());
    plans.add(machine.saga.plan);
  }

  expect([machine.state.status, machine.saga.plan.length, plans.size]).toEqual([status, 10_002, 1]);
  expect(machine.state.steps.filter(({ undo }) => undo?.status === 'succeeded')).toHaveLength(optional ? 4000 : 6000);
});
