import type { MigrationInterface, QueryRunner } from 'typeorm';

/**
 * `kiwi_lock_requests` has a first-in, first-out queue for each lock name. Only `kiwi_update_locks` writes to it, and
 * returns the comma-separated ids of the sagas that have become first in all their queues.
 *
 * It is a function because each of its statements needs a snapshot from after the advisory lock was acquired. That lock
 * also makes tickets commit in ascending order, so two sagas have the same order in all queues and cannot deadlock.
 */
export class SagaLocks1799405000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE kiwi_lock_requests (
        name text COLLATE "C" NOT NULL,
        ticket bigint NOT NULL,
        saga uuid NOT NULL,
        granted_at timestamptz,
        is_acquired boolean NOT NULL DEFAULT false,
        PRIMARY KEY (name, ticket)
      );
      CREATE INDEX kiwi_lock_requests_by_saga ON kiwi_lock_requests (saga);
      CREATE INDEX kiwi_lock_requests_by_granted_at ON kiwi_lock_requests (granted_at)
        WHERE granted_at IS NOT NULL AND NOT is_acquired;

      CREATE FUNCTION kiwi_update_locks(lock_class int, updates json) RETURNS text LANGUAGE plpgsql STRICT AS $$
      DECLARE
        lock_update record;
        next_ticket bigint;
        lock_names text[];
        changed_names text[] := '{}';
        candidate uuid;
        granted_sagas uuid[] := '{}';
      BEGIN
        PERFORM pg_advisory_xact_lock(lock_class, -2);
        FOR lock_update IN SELECT * FROM json_to_recordset(updates) AS input (id uuid, action text, names text[]) LOOP
          lock_names := lock_update.names;
          IF lock_update.action = 'request' THEN
            next_ticket := nextval('kiwi_write_order');
            INSERT INTO kiwi_lock_requests (name, ticket, saga) SELECT unnest(lock_names), next_ticket, lock_update.id;
          ELSIF lock_update.action = 'acquire' THEN
            UPDATE kiwi_lock_requests SET is_acquired = true WHERE saga = lock_update.id;
          ELSE
            WITH released AS (DELETE FROM kiwi_lock_requests WHERE saga = lock_update.id RETURNING name)
            SELECT array_agg(name) INTO lock_names FROM released;
          END IF;
          changed_names := changed_names || lock_names;
        END LOOP;

        FOR candidate IN
          SELECT DISTINCT head.saga FROM unnest(changed_names) AS changed (name), LATERAL (
            SELECT saga, granted_at FROM kiwi_lock_requests WHERE name = changed.name ORDER BY ticket LIMIT 1) head
          WHERE head.granted_at IS NULL
        LOOP
          CONTINUE WHEN EXISTS (
            SELECT FROM kiwi_lock_requests own WHERE saga = candidate
              AND ticket > (SELECT ticket FROM kiwi_lock_requests WHERE name = own.name ORDER BY ticket LIMIT 1));
          UPDATE kiwi_lock_requests SET granted_at = now() WHERE saga = candidate;
          granted_sagas := granted_sagas || candidate;
        END LOOP;
        RETURN nullif(array_to_string(granted_sagas, ','), '');
      END $$;
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP FUNCTION kiwi_update_locks; DROP TABLE kiwi_lock_requests');
  }
}
