import { parseArgs } from 'node:util';
import { isolateNetwork } from './network-namespace.ts';
import { type QueryCase, CASES } from './queries/cases.ts';
import { KIWI_BENCHMARKS } from './queries/kiwi-benchmarks.ts';
import { compareSystems, formatComparison } from './queries/comparison.ts';
import { startQueryEnvironment } from './queries/environment.ts';
import {
  createMariaDbStore,
  createParquetStore,
  createPostgresStore,
  type SalesStore,
} from './queries/sales-stores.ts';
import {
  type Kiwi,
  type QueryRunner,
  connectToPostgres,
  QUERY_TIMEOUT_MS,
  startFdw,
  startKiwi,
} from './queries/systems.ts';
import { installTrino, startTrino } from './queries/trino.ts';

const QUERY_NAMES = [...CASES.map(({ name }) => name), ...Object.keys(KIWI_BENCHMARKS)];
const SYSTEMS = ['kiwi', 'trino', 'fdw', 'direct'];
const STORES = ['postgres', 'mariadb', 'parquet'];
const USAGE = `npm run bench:queries -- [flags]
  --systems ${SYSTEMS.join()}   direct is PostgreSQL itself, for the query that needs one database
  --queries ${QUERY_NAMES.join()}
  --sales ${STORES.join()}   what holds the large tables, each in turn; fdw and direct need postgres
  --warm-up 200              seconds of untimed rounds for the first of --sales; the others get one round
  --rounds 5                 each runs every TPC-H query once, and each of the first four queries five times
  --plans                    prints the requests that Kiwi Fabric sends to the sources, and the time of each phase
  --server URL               a PostgreSQL that keeps the databases crm and sales for the next run
  --mariadb-server URL       a MariaDB that keeps the database sales for the next run`;

const { values: flags } = parseArgs({
  options: {
    systems: { type: 'string', default: SYSTEMS.join() },
    queries: { type: 'string', default: QUERY_NAMES.join() },
    sales: { type: 'string', default: STORES.join() },
    'warm-up': { type: 'string', default: '200' },
    rounds: { type: 'string', default: '5' },
    plans: { type: 'boolean' },
    server: { type: 'string' },
    'mariadb-server': { type: 'string' },
    help: { type: 'boolean' },
  },
});
const [systems, queries, storeNames] = [flags.systems.split(','), flags.queries.split(','), flags.sales.split(',')];
const [warmUpSeconds, roundCount] = [Number(flags['warm-up']), Number(flags.rounds)];
const areNamesValid =
  systems.every((name) => SYSTEMS.includes(name)) &&
  queries.every((name) => QUERY_NAMES.includes(name)) &&
  storeNames.every((name) => STORES.includes(name));
if (flags.help || !areNamesValid || !(warmUpSeconds >= 0 && roundCount >= 1)) {
  console.error(USAGE);
  process.exit(flags.help ? 0 : 2);
}

if (systems.includes('trino')) installTrino();
if (!flags.server && !flags['mariadb-server']) isolateNetwork();
// The default signal action skips the `exit` handlers that kill the child processes, so exit explicitly.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const environment = await startQueryEnvironment(flags.server);
try {
  const kiwi = await startKiwi(environment);
  for (const [name, runBenchmark] of Object.entries(KIWI_BENCHMARKS))
    if (queries.includes(name)) console.log(await runBenchmark(environment, kiwi));
  const cases = CASES.filter(({ name }) => queries.includes(name));
  if (cases.length > 0) await compareOnEachStore(cases, kiwi);
} finally {
  await environment.destroy();
}

async function compareOnEachStore(cases: QueryCase[], postgresKiwi: Kiwi): Promise<void> {
  const createFunctions: Record<string, () => Promise<SalesStore>> = {
    postgres: async () => createPostgresStore(environment),
    mariadb: () => createMariaDbStore(environment, flags['mariadb-server']),
    parquet: () => createParquetStore(environment),
  };
  const stores = await Promise.all(storeNames.map((name) => createFunctions[name]!()));
  const trinoCatalogs = stores.map(({ trinoCatalog }) => trinoCatalog);
  const createTrinoRunner = systems.includes('trino') ? await startTrino(environment, trinoCatalogs) : undefined;

  for (const [index, store] of stores.entries()) {
    const isPostgres = storeNames[index] === 'postgres';
    const kiwi = isPostgres ? postgresKiwi : await startKiwi(environment, {}, store);
    const startFunctions: Record<string, () => Promise<QueryRunner>> = {
      kiwi: async () => kiwi.runQuery,
      trino: async () => createTrinoRunner!(store.trinoCatalog),
      ...(isPostgres && {
        fdw: () => startFdw(environment),
        direct: () => connectToPostgres(environment, environment.getDatabaseUrl('sales')),
      }),
    };
    const runningSystems: [string, QueryRunner][] = [];
    for (const name of systems) if (startFunctions[name]) runningSystems.push([name, await startFunctions[name]()]);
    const getSystemsForCase = ({ usesOnlySalesDatabase }: QueryCase) =>
      runningSystems.filter(([name]) => name !== 'direct' || usesOnlySalesDatabase);
    const results = await compareSystems(cases, getSystemsForCase, {
      warmUpSeconds: index === 0 ? warmUpSeconds : 0,
      roundCount,
    });
    console.log(`\nWith the database sales in ${storeNames[index]}:\n\n${formatComparison(results)}`);
    for (const { name, sql } of flags.plans ? cases : []) console.log(name, JSON.stringify(await kiwi.readPlan(sql)));
  }
  console.log(
    `The rows agree. A peer that is stopped is scored as ${QUERY_TIMEOUT_MS} ms, and does not run that query again.`,
  );
}
