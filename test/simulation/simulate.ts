import { type StateChange, getStep, isSuspended, type PlannedSaga, type Task } from '../../libs/saga/core/index.ts';
import { checkMasking } from './masking-invariants.ts';
import { Schedule } from './schedule.ts';

/** Runs each seed once, and again with a crash before and after each of its commits. Counts the changes by label. */
export function runSimulation(firstSeed: number, minScheduleCount: number) {
  const changeCounts = new Map<string, number>();
  let scheduleCount = 0;
  const runSchedule = (seed: number, crashPoint?: number) => {
    const schedule = new Schedule(seed, crashPoint);
    const submittedSaga = schedule.saga;
    try {
      schedule.run();
      if (crashPoint === undefined) checkMasking(submittedSaga, schedule.log);
    } catch (cause) {
      const replayLog = [schedule.saga.plan, ...schedule.log].map((line) => JSON.stringify(line)).join('\n');
      throw new Error(`${String(cause)}\nReplay: npm run simulate -- --seed ${seed} --schedules 1\n${replayLog}`, {
        cause,
      });
    }
    scheduleCount++;
    for (const change of schedule.log.flatMap(({ changes }) => changes)) {
      for (const label of [getChangeLabel(change), getConstructLabel(schedule.saga, change)])
        if (label) changeCounts.set(label, (changeCounts.get(label) ?? 0) + 1);
    }
    return schedule;
  };

  let seed = firstSeed;
  for (; scheduleCount < minScheduleCount; seed++) {
    const { crashPointCount } = runSchedule(seed);
    for (let crashPoint = 0; crashPoint < crashPointCount; crashPoint++) runSchedule(seed, crashPoint);
  }
  return { scheduleCount, sagaCount: seed - firstSeed, changeCounts: Object.fromEntries(changeCounts) };
}

/** Labels the changes that show that a construct of the language was exercised. */
function getConstructLabel(saga: PlannedSaga, change: StateChange): string | undefined {
  if (change.kind === 'fan_out' || change.kind === 'expand') {
    const step = getStep(saga, change.parentIndex);
    if (step.parameters?.row) return `${change.kind} of a query's rows`;
    return 'definition' in step ? 'definition' : undefined;
  }
  if (change.kind !== 'action' && change.kind !== 'undo') return undefined;
  const step = getStep(saga, change.stepIndex);
  const { status, interruption } = change.task;
  if (step.operation === 'job') return `job ${change.kind} ${getJobLabel(change.task)}`;
  if (step.operation === 'query' && step.poll) return status === 'succeeded' ? 'query polled' : undefined;
  if (step.operation === 'query') return `query ${interruption ? 'interrupted' : status}`;
  if (status !== 'succeeded') return step.operation === 'fail' && status === 'failed' ? 'fail' : undefined;
  if (change.kind === 'undo')
    return step.operation === 'upsert' ? 'upsert undone' : step.parameters?.rows ? 'row reader undone' : undefined;
  return step.operation === 'compute' ? 'compute' : 'actionBody' in step ? 'callback URL sent' : undefined;
}

function getJobLabel({ status, job, error = '' }: Task): string {
  if (job) return job.isCancelled ? 'cancelled' : status === 'pending' ? 'checked' : 'queued';
  return /UnrecoverableError|stalled|removed|did not finish|did not reach|not in Redis/.exec(error)?.[0] ?? status;
}

function getChangeLabel(change: StateChange): string | undefined {
  if (change.kind === 'status') return change.status;
  if (change.kind === 'hold') return change.hold ? `${change.hold.phase} held` : 'hold released';
  if (change.kind === 'abort' && change.reason.includes('lockTimeoutMs')) return 'lock timeout';
  if (change.kind === 'gap' && change.gap.message.includes('"pause"')) return `paused by ${change.gap.reason}`;
  if (change.kind === 'gap') return change.gap.reason;
  if (change.kind === 'repair') return `${change.repair.by === 'recovery' ? 'late ' : ''}${change.repair.action}`;
  if (change.kind === 'undo' && change.task.status === 'pending' && change.task.error && !change.task.endedAt)
    return 'conflict retried';
  if (change.kind === 'undo')
    return change.task.isSuperseded ? 'undo superseded' : isSuspended(change.task) ? 'undo suspended' : undefined;
  if (change.kind === 'action' && change.task.isAborted) return `aborted subsaga ${change.task.status}`;
  if (change.kind === 'action' && isSuspended(change.task)) return 'step suspended';
  if (change.kind === 'action' && change.task.isNoOp) return change.task.inDoubtState ? 'no-op in doubt' : 'no-op';
  if (change.kind === 'action' && change.task.recordedPollCount !== undefined) return `poll ${change.task.status}`;
  if (change.kind === 'action') return `step ${change.task.status}`;
  if (change.kind === 'webhook') return `webhook ${change.task.status}`;
  return change.kind === 'abort' || change.kind === 'undo_finished' ? undefined : change.kind;
}
