import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { buildSagaIdCondition } from './saga-ids.ts';

export interface SagaLink {
  /** The saga's internal id. */
  readonly id: string;
  readonly team: string;
  /** The `sagaId` of its rerun. */
  readonly rerunAs: string | null;
}

const MAX_LINK_COUNT = 10;

const LIST_LINKS = `
  SELECT id, team, (SELECT rerun_saga_id FROM kiwi_saga_reruns WHERE saga = id) AS "rerunAs"
  FROM kiwi_sagas WHERE ${buildSagaIdCondition('$1')} AND ($2::text IS NULL OR team = $2)
  ORDER BY saga_id LIMIT ${MAX_LINK_COUNT}`;

/** Reads `kiwi_saga_reruns`. The commit that creates a rerun inserts its row, and the primary key allows only one. */
@Injectable()
export class RerunRepository {
  constructor(private readonly database: DataSource) {}

  /** Returns the sagas that have `sagaId` in `team`, or in any team. */
  listLinks(sagaId: string, team: string | undefined): Promise<SagaLink[]> {
    return this.database.query(LIST_LINKS, [sagaId, team]);
  }
}

/** Whether `error` rejected the commit of a rerun because its original already has one. */
export function isDuplicateRerunError(error: unknown): boolean {
  return (error as { constraint?: string }).constraint === 'kiwi_saga_reruns_pkey';
}
