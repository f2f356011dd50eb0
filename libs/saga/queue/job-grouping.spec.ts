import { groupMessagesIntoJobs, type PendingTaskMessage } from './job-grouping.ts';

const buildMessages = (saga: string, count: number, delayMs = 0): PendingTaskMessage[] =>
  Array.from({ length: count }, (_, stepIndex) => ({
    message: { saga, version: 0, stepIndex, phase: 'action', fencingToken: 0 },
    label: `${saga}${stepIndex}`,
    readyAt: 0,
    delayMs,
  }));

it('shares a job between sagas, but not between the tasks of a narrow saga or with a delayed task', () => {
  const jobs = groupMessagesIntoJobs([
    ...buildMessages('a', 3),
    ...buildMessages('b', 2, 50),
    ...buildMessages('c', 2),
  ]);

  expect(jobs.map(({ name, delayMs }) => [name, delayMs])).toEqual([
    ['a0, c0', 0],
    ['a1, c1', 0],
    ['a2', 0],
    ['b0', 50],
    ['b1', 50],
  ]);
});

it.each([
  [32, 32],
  [33, 17],
  [1000, 32],
])('puts %i tasks of one saga into %i jobs, in order', (taskCount, jobCount) => {
  const pendingMessages = buildMessages('a', taskCount);

  const jobs = groupMessagesIntoJobs(pendingMessages);

  expect(jobs).toHaveLength(jobCount);
  expect(jobs.flatMap(({ messages }) => messages)).toEqual(pendingMessages.map(({ message }) => message));
});

it('puts at most 100 tasks into a job, and continues a chunk in the next job', () => {
  const singleTasks = Array.from({ length: 199 }, (_, index) => buildMessages(`saga-${index}`, 1)).flat();

  const jobs = groupMessagesIntoJobs([...singleTasks, ...buildMessages('wide', 64)]);

  expect(jobs.map(({ messages }) => messages.length)).toEqual([100, 100, ...Array<number>(31).fill(2), 1]);
});
