import { Injectable } from '@nestjs/common';
import { DataSource, type EntityManager } from 'typeorm';
import { canSeeTeam } from '#auth';
import type { CatalogEntries, Dependent } from '#catalog';
import { toUsageKey } from './entities.ts';
import { SAGA_ID_SQL } from './saga-ids.ts';

export const IS_UNFINISHED = `status IN ('running', 'compensating', 'needs_attention')`;

/** Queries the sagas whose writes can still be undone. */
@Injectable()
export class UnfinishedSagaRepository {
  constructor(private readonly database: DataSource) {}

  /** `id` is an internal id. It can come from another installation that writes to the same source. */
  async hasSaga(id: string): Promise<boolean> {
    const sql = `SELECT FROM kiwi_sagas WHERE id = $1 AND ${IS_UNFINISHED}`;
    return (await this.database.query<object[]>(sql, [id])).length > 0;
  }

  /** Returns the last `sagaId` of `team` from `minSagaId` up to but excluding `endSagaId`, if its saga is unfinished. */
  async findLastIfUnfinished(team: string, minSagaId: string, endSagaId: string): Promise<string | undefined> {
    const sql = `SELECT ${SAGA_ID_SQL} AS saga_id FROM (
      SELECT saga_id, status FROM kiwi_sagas WHERE saga_id >= $1 AND saga_id < $2 AND team = $3
      ORDER BY saga_id DESC LIMIT 1
    ) last_saga WHERE ${IS_UNFINISHED}`;
    return (await this.database.query<{ saga_id: string }[]>(sql, [minSagaId, endSagaId, team]))[0]?.saga_id;
  }

  async countSagas(): Promise<number> {
    const [{ count }] = await this.database.query<[{ count: string }]>(
      `SELECT count(*) FROM kiwi_sagas WHERE ${IS_UNFINISHED}`,
    );
    return Number(count);
  }

  /** Returns the age of the oldest unfinished saga that uses one of `sourceNames`, or 0 if there is none. */
  async getMaxAgeMs(sourceNames: readonly string[]): Promise<number> {
    const [{ ageMs }] = await this.database.query<[{ ageMs: string | null }]>(
      `SELECT ceil(1000 * extract(epoch FROM now() - min(created_at))) AS "ageMs"
      FROM kiwi_sagas WHERE ${IS_UNFINISHED} AND uses ?| $1`,
      [sourceNames.map((name) => toUsageKey('source', name))],
    );
    return Number(ageMs);
  }
}

/** The catalog's `UsageCheck` for sagas: describes an unfinished saga that uses one of the entries, if there is any. */
export async function findUnfinishedSagaUsing(
  { kind, names, team }: CatalogEntries,
  manager: EntityManager,
): Promise<Dependent | undefined> {
  const sql = `SELECT ${SAGA_ID_SQL} AS saga_id, team, uses FROM kiwi_sagas
    WHERE ${IS_UNFINISHED} AND uses ?| $1 AND ($2::text IS NULL OR team = $2) LIMIT 1`;
  const usageKeys = names.map((name) => toUsageKey(kind, name));
  const [row] = await manager.query<{ saga_id: string; team: string; uses: string[] }[]>(sql, [usageKeys, team]);
  return (
    row && {
      usedName: names[usageKeys.findIndex((key) => row.uses.includes(key))]!,
      description: `the unfinished saga "${row.saga_id}"`,
      isVisibleTo: (caller) => canSeeTeam(caller, row.team),
    }
  );
}
