import { buildHttpStep, createMachine, runAttempt } from '../../../../test/support/saga-core.ts';
import { claimReadyTasks, claimTask } from '../index.ts';

/** Completes the first step, and claims its successors with `permitCount` permits. Returns step indexes. */
function claimSuccessors(successors: object[], { claimsParallelTasks = true, permitCount = 10 } = {}) {
  const machine = createMachine([buildHttpStep('root'), ...successors]);
  runAttempt(machine, 0, { kind: 'applied', output: {} });
  const { claimedTasks, localTasks } = claimReadyTasks(machine, {
    claimsParallelTasks,
    admitTask: (_task, claimIndex) => claimIndex < permitCount,
    claimTask: (task) => claimTask(machine, task, { node: 1, maxSteps: 10 }),
  });
  const [claimed, local, queued] = [claimedTasks, localTasks, machine.takeReadyTasks()].map((tasks) =>
    tasks.map(({ stepIndex }) => stepIndex),
  );
  return { claimed, local, queued };
}

const BRANCHES = ['a', 'b', 'c'].map((id) => buildHttpStep(id, { dependsOn: ['root'] }));

it('claims as many parallel tasks as have permits, and leaves the others ready', () => {
  expect(claimSuccessors(BRANCHES, { permitCount: 2 })).toEqual({ claimed: [1, 2], local: [], queued: [3] });
});

it('leaves all parallel tasks to the queue on an idle node', () => {
  expect(claimSuccessors(BRANCHES, { claimsParallelTasks: false })).toEqual({
    claimed: [],
    local: [],
    queued: [1, 2, 3],
  });
});

it('runs a local step and claims its successor with one permit', () => {
  const steps = [
    { id: 'total', operation: 'compute', value: 1, dependsOn: ['root'] },
    buildHttpStep('charge', { dependsOn: ['total'] }),
  ];

  expect(claimSuccessors(steps, { claimsParallelTasks: false, permitCount: 1 })).toEqual({
    claimed: [2],
    local: [1],
    queued: [],
  });
});

it('claims no action after a local step has aborted the saga', () => {
  const steps = [{ id: 'guard', operation: 'fail', message: 'No stock.', dependsOn: ['root'] }, ...BRANCHES];

  expect(claimSuccessors(steps)).toEqual({ claimed: [], local: [1], queued: [] });
});
