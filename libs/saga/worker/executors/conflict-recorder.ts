import { hash } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { isUUID } from 'class-validator';
import { DEFAULT_TEAM } from '#auth';
import type { AttemptOutcome } from '#connector';
import { getErrorMessage } from '#errors';
import { stringifyJson } from '#json';
import { getDatabaseKey } from '../../core/index.ts';
import { type Conflict, UndoConflictRepository } from '../../store/undo-conflict.repository.ts';
import type { Attempt } from './attempt.ts';

type ConflictOutcome = Extract<AttemptOutcome, { kind: 'conflict' }>;

const MAX_CONFLICTING_SAGAS = 100;

class ConflictStoreError extends Error {}

/**
 * Stores an undo's conflict, so that later commits trigger its retry. Commits trigger only stored conflicts, so a new
 * conflict is followed by a second try, which sees whatever was undone before the conflict was stored.
 */
@Injectable()
export class ConflictRecorder {
  constructor(private readonly conflicts: UndoConflictRepository) {}

  async attemptUndo(
    attempt: Attempt,
    tryUndo: () => AttemptOutcome | Promise<AttemptOutcome>,
  ): Promise<AttemptOutcome> {
    try {
      const key = { saga: attempt.saga.id, step: attempt.task.stepIndex };
      const storedFingerprint =
        attempt.stepState.undo!.attempts > 1 ? await queryStore(this.conflicts.clearTrigger(key)) : undefined;
      let outcome = await tryUndo();
      if (outcome.kind !== 'conflict' || !isRetryable(outcome, attempt)) return outcome;
      let conflict = buildConflict(outcome, attempt);
      if (conflict.fingerprint !== storedFingerprint) {
        await queryStore(this.conflicts.save(conflict, { isTriggered: false }));
        outcome = await tryUndo();
        if (outcome.kind !== 'conflict') return outcome;
        const { fingerprint } = conflict;
        conflict = buildConflict(outcome, attempt);
        if (conflict.fingerprint !== fingerprint)
          await queryStore(this.conflicts.save(conflict, { isTriggered: true }));
      }
      return await this.addPublicIds(outcome, conflict, attempt.saga.team);
    } catch (error) {
      if (!(error instanceof ConflictStoreError)) throw error;
      return { kind: 'not_applied', message: error.message, transient: 'busy' };
    }
  }

  private async addPublicIds(
    outcome: ConflictOutcome,
    { conflictingSagas: ids }: Conflict,
    team = DEFAULT_TEAM,
  ): Promise<AttemptOutcome> {
    const conflictingSagas = ids.length === 0 ? [] : await queryStore(this.conflicts.listPublicIds(ids, team));
    return conflictingSagas.length === 0 ? outcome : { ...outcome, details: { ...outcome.details, conflictingSagas } };
  }
}

/**
 * Whether the undo may be repeated. An HTTP service has no rollback, so each try can send it writes: its undo is
 * repeated only if another saga caused the conflict.
 */
function isRetryable({ conflictingSagas }: ConflictOutcome, { saga, task, snapshot }: Attempt): boolean {
  const isService = snapshot.findSource(saga.plan[task.stepIndex]!.source!)?.connector.service !== undefined;
  return !isService || Boolean(conflictingSagas?.length);
}

function buildConflict(
  { message, details, conflictingSagas = [] }: ConflictOutcome,
  { saga, task }: Attempt,
): Conflict {
  // The ids are read from the source, where other applications can write any text.
  const ids = [...new Set(conflictingSagas)]
    .filter((id) => id !== saga.id && isUUID(id, 'loose'))
    .sort()
    .slice(0, MAX_CONFLICTING_SAGAS);
  return {
    saga: saga.id,
    step: task.stepIndex,
    database: getDatabaseKey(saga.plan[task.stepIndex]!)!,
    fingerprint: hash('sha256', stringifyJson([message, details, ids])),
    conflictingSagas: ids,
  };
}

function queryStore<Result>(query: Promise<Result>): Promise<Result> {
  return query.catch((error: unknown) => {
    throw new ConflictStoreError(`Accessing kiwi_undo_conflicts failed: ${getErrorMessage(error)}`);
  });
}
