import type { MigrationInterface, QueryRunner } from 'typeorm';

export class Initial1798761600000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE kiwi_secret_key_check (sealed text NOT NULL);

      CREATE TABLE kiwi_api_keys (
        id uuid PRIMARY KEY,
        name text NOT NULL,
        hash text NOT NULL UNIQUE,
        scopes text[] NOT NULL,
        areas text[] NOT NULL,
        created_at timestamptz NOT NULL,
        revoked_at timestamptz
      );

      CREATE TABLE kiwi_catalog_version (version integer PRIMARY KEY);
      INSERT INTO kiwi_catalog_version VALUES (0);

      CREATE TABLE kiwi_data_sources (
        name text PRIMARY KEY,
        id uuid NOT NULL,
        type text NOT NULL,
        sub_type text,
        description text,
        sealed_config text NOT NULL
      );

      CREATE TABLE kiwi_capabilities (
        table_name text PRIMARY KEY,
        data_source_name text NOT NULL REFERENCES kiwi_data_sources,
        kind text NOT NULL,
        description text,
        shape json NOT NULL,
        predicate_capabilities text NOT NULL,
        supports_projection boolean NOT NULL,
        supports_paging boolean NOT NULL,
        options json NOT NULL
      );

      CREATE TABLE kiwi_nodes (
        id integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
        seen_at timestamptz NOT NULL DEFAULT now(),
        server_started_at timestamptz NOT NULL DEFAULT pg_postmaster_start_time(),
        is_dead boolean NOT NULL DEFAULT false
      );

      CREATE TABLE kiwi_sagas (
        id uuid PRIMARY KEY,
        created_at timestamptz NOT NULL,
        ended_at timestamptz,
        due_at timestamptz,
        wake_at timestamptz,
        node integer NOT NULL,
        open_gaps integer NOT NULL DEFAULT 0,
        saga_id text COLLATE "C" NOT NULL UNIQUE,
        name text COLLATE "C",
        status text COLLATE "C" NOT NULL DEFAULT 'running',
        error_message text,
        uses jsonb NOT NULL
      ) WITH (autovacuum_vacuum_scale_factor = 0.05);
      CREATE INDEX kiwi_sagas_by_status ON kiwi_sagas (status, id);
      CREATE INDEX kiwi_sagas_by_name ON kiwi_sagas (name, id) WHERE name IS NOT NULL;
      CREATE INDEX kiwi_sagas_due ON kiwi_sagas (due_at) WHERE due_at IS NOT NULL;
      CREATE INDEX kiwi_sagas_with_gaps ON kiwi_sagas (id) WHERE open_gaps > 0;

      CREATE TABLE kiwi_saga_log (
        saga uuid NOT NULL,
        version integer NOT NULL,
        node integer NOT NULL,
        entry text NOT NULL,
        PRIMARY KEY (saga, version)
      ) WITH (toast_tuple_target = 8160); -- Compressing an entry that fits a page costs more than writing it.
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      DROP TABLE kiwi_saga_log, kiwi_sagas, kiwi_nodes, kiwi_capabilities, kiwi_data_sources, kiwi_catalog_version,
        kiwi_api_keys, kiwi_secret_key_check
    `);
  }
}
