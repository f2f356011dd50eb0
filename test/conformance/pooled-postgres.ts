import { readFileSync } from 'node:fs';
import { startPgBouncer } from '../support/pgbouncer-server.ts';
import { runSql } from '../support/sql.ts';
import { postgres, startServer } from './postgres.ts';
import type { SqlAdapter } from './sql-adapter.ts';

const CREDENTIALS = { username: 'kiwi', password: 'pencil' };

/**
 * Returns the SQL that the manual tells a DBA to run, with grants on existing objects converted to default privileges.
 */
function readDocumentedGrants() {
  const manual = readFileSync(new URL('../../docs/sources/postgresql.md', import.meta.url), 'utf8');
  const blocks = [...manual.matchAll(/```sql\n([^`]*TO kiwi;\n)```/g)].map(([, sql]) => sql);
  expect(blocks).toHaveLength(2);
  return blocks
    .join('')
    .replace(/(GRANT .* ON) ALL (\w+) IN SCHEMA public/g, 'ALTER DEFAULT PRIVILEGES IN SCHEMA public $1 $2');
}

/** The driver connects through PgBouncer in transaction mode, as a user that owns nothing. */
export const pooledPostgres: SqlAdapter = {
  ...postgres,
  name: 'PostgreSQL behind PgBouncer',
  unsupportedFeatures: ['DDL'],
  async start() {
    const server = await startServer();
    const adminUrl = await server.createDatabase();
    const toAdminUrl = (url: string) => new URL(new URL(url).pathname, adminUrl).href;
    const toUserUrl = (url: string) => Object.assign(new URL(url), CREDENTIALS).href;
    await runSql(
      new URL('/template1', adminUrl).href,
      `CREATE USER kiwi PASSWORD '${CREDENTIALS.password}'; REVOKE ALL ON SCHEMA public FROM PUBLIC;
       ${readDocumentedGrants()}`,
    );
    // Round robin gives consecutive transactions different backends. The idle timeout closes the backends of earlier
    // tests.
    const pooler = await startPgBouncer(toUserUrl(adminUrl), { server_round_robin: 1, server_idle_timeout: 1 });
    return {
      ...server,
      createDatabase: async () => pooler.toProxyUrl(toUserUrl(await server.createDatabase())),
      connect: (url) => server.connect(toAdminUrl(url)),
      makeUnreachable: async () => (await pooler.stop(), pooler.start),
      destroy: () => pooler.destroy().then(() => server.destroy()),
    };
  },
};
