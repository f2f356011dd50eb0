import { Injectable } from '@nestjs/common';
import { DataSource, type EntityManager } from 'typeorm';

/** A node repeats its consumer's error within this time, so the error of a node that has died expires. */
export const CONSUMER_ERROR_TTL_MS = 10_000;

/** The queue that the definition `name` consumes. */
export interface ActiveTrigger {
  readonly name: string;
  readonly dataSource: string;
  readonly queue: string;
}

/**
 * Stores the triggers that are not paused, and their errors. An error is encoded as a JSON string, because a text
 * column cannot hold every character.
 */
@Injectable()
export class TriggerRepository {
  constructor(private readonly database: DataSource) {}

  /** Returns false if another definition's trigger has the same queue. */
  async insertTrigger(manager: EntityManager, { name, dataSource, queue }: ActiveTrigger): Promise<boolean> {
    const sql = `INSERT INTO kiwi_saga_triggers (name, data_source, queue) VALUES ($1, $2, $3)
      ON CONFLICT DO NOTHING RETURNING name`;
    return (await manager.query<object[]>(sql, [name, dataSource, queue])).length > 0;
  }

  async deleteTrigger(manager: EntityManager, name: string): Promise<void> {
    await manager.query('DELETE FROM kiwi_saga_triggers WHERE name = $1', [name]);
  }

  listTriggers(): Promise<ActiveTrigger[]> {
    return this.database.query('SELECT name, data_source AS "dataSource", queue FROM kiwi_saga_triggers');
  }

  /** Returns, by definition, why its trigger cannot consume, or else why it last rejected a message. */
  async readErrors(names: readonly string[]): Promise<Map<string, string>> {
    const rows = await this.database.query<{ name: string; error: string | null }[]>(
      `SELECT name, coalesce(
        CASE WHEN consumer_error_at > now() - $2 * interval '1 ms' THEN consumer_error END, last_rejection) AS error
      FROM kiwi_saga_triggers WHERE name = ANY($1)`,
      [names, CONSUMER_ERROR_TTL_MS],
    );
    return new Map(rows.flatMap(({ name, error }) => (error ? [[name, JSON.parse(error) as string]] : [])));
  }

  /** An undefined `error` clears the stored one. */
  setConsumerError(trigger: ActiveTrigger, error: string | undefined): Promise<void> {
    return this.updateTrigger(trigger, 'consumer_error = $4, consumer_error_at = now()', error);
  }

  setLastRejection(trigger: ActiveTrigger, rejection: string): Promise<void> {
    return this.updateTrigger(trigger, 'last_rejection = $4', rejection);
  }

  private async updateTrigger(trigger: ActiveTrigger, assignments: string, error: string | undefined): Promise<void> {
    await this.database.query(
      `UPDATE kiwi_saga_triggers SET ${assignments} WHERE name = $1 AND data_source = $2 AND queue = $3`,
      [trigger.name, trigger.dataSource, trigger.queue, error === undefined ? null : JSON.stringify(error)],
    );
  }
}
