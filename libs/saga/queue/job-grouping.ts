import type { TaskMessage } from './job-format.ts';
import type { NewJob } from './step-queue.ts';

/** A message that waits to be added to its queue, with the options of its future job. */
export interface PendingTaskMessage {
  readonly message: TaskMessage;
  /** Names the saga and the step for an operator. */
  readonly label: string;
  readonly readyAt: number;
  readonly delayMs: number;
}

const MAX_TASKS_PER_JOB = 100;
/** Further jobs would only cost time, because this many already spread a saga's tasks over the nodes. */
const MAX_JOBS_PER_SAGA = 32;

/**
 * Groups tasks of different sagas into shared jobs. The tasks of one saga get separate jobs, so that they can run on
 * different nodes. If they are more than `MAX_JOBS_PER_SAGA`, consecutive ones share a job. A delayed task gets its own job.
 */
export function groupMessagesIntoJobs(pendingMessages: readonly PendingTaskMessage[]): NewJob[] {
  const dueMessages = pendingMessages.filter(({ delayMs }) => delayMs <= 0);
  const groups: PendingTaskMessage[][] = [];
  let firstNonFullIndex = 0;
  for (const sagaMessages of Map.groupBy(dueMessages, ({ message }) => message.saga).values()) {
    const chunkSize = Math.ceil(sagaMessages.length / MAX_JOBS_PER_SAGA);
    while (groups[firstNonFullIndex]?.length === MAX_TASKS_PER_JOB) firstNonFullIndex++;
    for (let start = 0, index = firstNonFullIndex; start < sagaMessages.length; index++) {
      const group = (groups[index] ??= []);
      const count = Math.min(chunkSize, MAX_TASKS_PER_JOB - group.length);
      group.push(...sagaMessages.slice(start, start + count));
      start += count;
    }
  }
  const delayedGroups = pendingMessages.filter(({ delayMs }) => delayMs > 0).map((pendingMessage) => [pendingMessage]);
  return [...groups, ...delayedGroups].map((group) => ({
    name: group.map(({ label }) => label).join(', '),
    messages: group.map(({ message }) => message),
    readyAt: group[0]!.readyAt,
    delayMs: group[0]!.delayMs,
  }));
}
