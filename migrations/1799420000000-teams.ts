import type { MigrationInterface, QueryRunner } from 'typeorm';

const TABLES_WITH_TEAM = ['kiwi_sagas', 'kiwi_saga_labels', 'kiwi_saga_buckets', 'kiwi_query_log', 'kiwi_files'];

/** Adds grants to keys, and puts what exists into the team `default`. A constant default rewrites no table. */
export class Teams1799420000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    for (const table of TABLES_WITH_TEAM)
      await runner.query(`ALTER TABLE ${table} ADD team text COLLATE "C" NOT NULL DEFAULT 'default'`);
    await runner.query(`
      ALTER TABLE kiwi_api_keys
        ADD team text,
        ADD sources text[],
        ADD definitions text[],
        ADD inline_steps boolean NOT NULL DEFAULT true,
        ADD expires_at timestamptz,
        ADD prefix text,
        ADD last_used_at timestamptz;
      UPDATE kiwi_api_keys SET team = 'default' WHERE NOT scopes && '{admin,operate}';

      CREATE INDEX kiwi_sagas_by_team ON kiwi_sagas (team, status, id);
      CREATE INDEX kiwi_sagas_by_team_and_name ON kiwi_sagas (team, name, id) WHERE name IS NOT NULL;
      CREATE INDEX kiwi_sagas_with_gaps_by_team ON kiwi_sagas (team, id) WHERE open_gaps > 0;
      CREATE INDEX kiwi_saga_labels_by_team ON kiwi_saga_labels (team, label, saga);
      ALTER TABLE kiwi_saga_buckets DROP CONSTRAINT kiwi_saga_buckets_pkey, ADD PRIMARY KEY (usage_key, start_ms, node, team);
      CREATE INDEX kiwi_saga_buckets_by_team ON kiwi_saga_buckets (team, usage_key, start_ms);
      CREATE INDEX kiwi_query_log_by_team ON kiwi_query_log (team, id);

      ALTER TABLE kiwi_saga_definitions ADD author_grants json;
      -- The team of a shared virtual table is empty.
      ALTER TABLE kiwi_virtual_tables
        ADD team text NOT NULL DEFAULT '',
        DROP CONSTRAINT kiwi_virtual_tables_pkey,
        ADD PRIMARY KEY (name, team);
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    for (const table of [...TABLES_WITH_TEAM, 'kiwi_virtual_tables'])
      await runner.query(`ALTER TABLE ${table} DROP team`);
    await runner.query(`
      ALTER TABLE kiwi_virtual_tables ADD PRIMARY KEY (name);
      ALTER TABLE kiwi_saga_buckets ADD PRIMARY KEY (usage_key, start_ms, node);
      ALTER TABLE kiwi_saga_definitions DROP author_grants;
      ALTER TABLE kiwi_api_keys
        DROP team, DROP sources, DROP definitions, DROP inline_steps, DROP expires_at, DROP prefix, DROP last_used_at;
    `);
  }
}
