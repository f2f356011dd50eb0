import pg from 'pg';

/** Overrides `clock_timestamp()`, from which nodes read the database's time, for sessions that start afterwards. */
export async function installShiftedDatabaseClock(databaseUrl: string) {
  async function runSql(sql: string) {
    const client = new pg.Client(databaseUrl);
    await client.connect();
    await client.query(sql).finally(() => client.end());
  }
  const setTime = (time: number) =>
    runSql(`CREATE OR REPLACE FUNCTION public.clock_timestamp() RETURNS timestamptz LANGUAGE sql
      RETURN pg_catalog.clock_timestamp() + interval '${(time - Date.now()) / 1000} s'`);

  await runSql(`ALTER DATABASE ${new URL(databaseUrl).pathname.slice(1)} SET search_path = public, pg_catalog`);
  await setTime(Date.now());
  return { setTime };
}
