import pg from 'pg';

/** Runs `text` on a new connection to `url`, and returns the rows of the last statement. */
export async function runSql(url: string, text: string): Promise<any[]> {
  const client = new pg.Client(url);
  await client.connect();
  return [await client.query(text).finally(() => client.end())].flat().at(-1)!.rows;
}

/** Returns every row of every table of a database, as text. */
export async function dumpDatabase(url: string): Promise<string> {
  const [{ sql }] = await runSql(
    url,
    `SELECT string_agg(format('SELECT table_row::text AS row FROM %I.%I table_row', schemaname, tablename), ' UNION ALL ') AS sql
     FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema')`,
  );
  return (await runSql(url, sql)).map(({ row }) => row).join('\n');
}
