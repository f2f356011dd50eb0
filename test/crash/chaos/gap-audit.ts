import { setTimeout as sleep } from 'node:timers/promises';
import { decodeLogEntry } from '../../../libs/saga/store/log-codec.ts';
import type { Api } from '../../support/api.ts';
import { runQuery } from './environment.ts';
import type { LossEvent } from './faults.ts';

interface Gap {
  readonly sagaId: string;
  readonly stepId: string;
  readonly reason: string;
  readonly message: string;
  /** The last attempt of the step's action. */
  readonly attempt?: { readonly node: string; readonly startedAt: number; readonly endedAt: number };
}

/** A node can hold an unrecorded outcome for the length of a call, a freeze and a black hole. */
const MAX_UNRECORDED_MS = 45_000;
/** A call can be sent on a pooled connection that was reset just before. */
const MAX_STALE_CONNECTION_MS = 1000;
const LATE_OUTCOME_TIMEOUT_MS = 30_000;

export const isUnknownPayment = ({ stepId, reason }: Gap) => stepId === 'payment' && reason === 'outcome_unknown';

/**
 * Returns a message for each gap that no fault explains. The only allowed gaps are a payment whose node was killed or
 * whose connection was reset, and the undos that this payment blocks.
 */
export function findUnjustifiedGaps(gaps: readonly Gap[], losses: readonly LossEvent[]): string[] {
  const isJustified = (gap: Gap) => {
    if (!isUnknownPayment(gap)) return false;
    const { node, startedAt, endedAt } = gap.attempt!;
    return losses.some(({ target, time }) =>
      target === 'service'
        ? time >= startedAt - MAX_STALE_CONNECTION_MS && time <= endedAt
        : target === node && time >= startedAt && time <= startedAt + MAX_UNRECORDED_MS,
    );
  };
  const justifiedSagaIds = new Set(gaps.filter(isJustified).map(({ sagaId }) => sagaId));
  return gaps
    .filter((gap) => !(gap.reason === 'blocked' ? justifiedSagaIds.has(gap.sagaId) : isJustified(gap)))
    .map((gap) => `No fault justifies this gap: ${JSON.stringify(gap)}`);
}

/**
 * Returns the open gaps. A node that was declared dead while it was frozen still closes its gaps after it resumes, so an
 * unjustified gap has `LATE_OUTCOME_TIMEOUT_MS` to close.
 */
export async function loadFinalGaps(api: Api, databaseUrl: string, losses: readonly LossEvent[]): Promise<Gap[]> {
  for (const deadline = Date.now() + LATE_OUTCOME_TIMEOUT_MS; ; await sleep(500)) {
    const gaps = await loadGaps(api, databaseUrl);
    if (findUnjustifiedGaps(gaps, losses).length === 0 || Date.now() > deadline) return gaps;
  }
}

async function loadGaps(api: Api, databaseUrl: string): Promise<Gap[]> {
  const sagas = await runQuery(databaseUrl, `SELECT id, saga_id FROM kiwi_sagas WHERE open_gaps > 0`);
  const gaps: Gap[] = [];
  for (const { id, saga_id: sagaId } of sagas) {
    const result = await api.getSaga(sagaId);
    for (const { stepId, reason, message } of result.gaps) {
      const stepIndex = result.steps.findIndex((step: { id: string }) => step.id === stepId);
      gaps.push({ sagaId, stepId, reason, message, attempt: await loadLastAttempt(databaseUrl, id, stepIndex) });
    }
  }
  return gaps;
}

async function loadLastAttempt(databaseUrl: string, id: string, stepIndex: number) {
  const rows = await runQuery(
    databaseUrl,
    `SELECT entry, node_name FROM kiwi_saga_log JOIN kiwi_nodes ON id = node
     WHERE saga = $1 AND version > 0 ORDER BY version`,
    [id],
  );
  const updates = rows.flatMap(({ entry, node_name: node }) => {
    const { at, changes } = decodeLogEntry(entry);
    return changes.flatMap((change) =>
      change.kind === 'action' && change.stepIndex === stepIndex ? [{ at, node, status: change.task.status }] : [],
    );
  });
  const claim = updates.findLast(({ status }) => status === 'running');
  return claim && { node: claim.node, startedAt: claim.at, endedAt: updates.at(-1)!.at };
}
