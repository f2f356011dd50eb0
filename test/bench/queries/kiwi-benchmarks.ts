import { execFile } from 'node:child_process';
import { createWriteStream } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { readPeakMegabytes } from '../usage.ts';
import { buildEventsTableSql } from './data.ts';
import { computeMedian } from './comparison.ts';
import { expectSameRows } from './same-rows.ts';
import { buildScalingTableSql, SCALING_CASES } from './scaling-cases.ts';
import { runStatements, type QueryEnvironment } from './environment.ts';
import { connectToPostgres, type Kiwi, startKiwi } from './systems.ts';

const LOOKUP_COUNT = 1000;
const EVENT_COUNT = 5_000_000;
const SCALING_ROW_COUNT = 200_000;
const MEMORY_MIB = 128;

/** Runs `operations` in order in each round, after one untimed round. Returns the median duration of each operation. */
async function measureInterleaved(roundCount: number, ...operations: (() => Promise<unknown>)[]): Promise<number[]> {
  const timesMs = operations.map((): number[] => []);
  for (let roundIndex = 0; roundIndex <= roundCount; roundIndex++) {
    for (const [index, operation] of operations.entries()) {
      const startedAt = performance.now();
      await operation();
      if (roundIndex > 0) timesMs[index]!.push(performance.now() - startedAt);
    }
  }
  return timesMs.map(computeMedian);
}

async function measureLookup(environment: QueryEnvironment, kiwi: Kiwi) {
  const queryPostgres = await connectToPostgres(environment, environment.getDatabaseUrl('sales'));
  const timesMs: [number[], number[]] = [[], []];
  for (let runIndex = -LOOKUP_COUNT; runIndex < LOOKUP_COUNT; runIndex++) {
    const sql = `SELECT * FROM purchases WHERE id = ${(runIndex + LOOKUP_COUNT) * 499 + 1}`;
    const results = [await kiwi.runQuery(sql), await queryPostgres(sql)] as const;
    expectSameRows(results[0].rows!, results[1].rows!, true, sql);
    if (runIndex >= 0) for (const [index, { durationMs }] of results.entries()) timesMs[index]!.push(durationMs);
  }
  const [kiwiMs, postgresMs] = timesMs.map(computeMedian) as [number, number];
  return `A lookup by key: ${kiwiMs.toFixed(2)} ms, ${(kiwiMs - postgresMs).toFixed(2)} ms more than PostgreSQL itself.`;
}

async function measureExport(environment: QueryEnvironment, kiwi: Kiwi) {
  const [sql, file] = ['SELECT * FROM purchases', join(environment.directory, 'rows')];
  const createExportOperation = (accept: string) => async () => {
    const { headers, body } = await kiwi.postQuery(sql, accept);
    if (headers['x-row-count'] !== '1000000')
      throw new Error(`X-Row-Count is ${String(headers['x-row-count'])}; expected 1000000.`);
    await pipeline(body, createWriteStream(file));
  };
  const [psqlMs, jsonMs, arrowMs] = (await measureInterleaved(
    5,
    () =>
      promisify(execFile)('psql', [
        '-X',
        '-c',
        `\\copy (${sql}) TO '${file}' CSV`,
        environment.getDatabaseUrl('sales'),
      ]),
    createExportOperation('application/json'),
    createExportOperation('application/vnd.apache.arrow.stream'),
  )) as [number, number, number];
  const formatWithRatio = (ms: number) => `${ms.toFixed(0)} ms (${(ms / psqlMs).toFixed(2)}×)`;
  return `A million rows to a file: psql ${psqlMs.toFixed(0)} ms, JSON ${formatWithRatio(jsonMs)}, Arrow ${formatWithRatio(arrowMs)}.`;
}

async function createEventTables(environment: QueryEnvironment, kiwi: Kiwi) {
  await runStatements(
    environment.getDatabaseUrl('sales'),
    buildEventsTableSql('events', EVENT_COUNT),
    buildEventsTableSql('tenth', EVENT_COUNT / 10),
    'VACUUM ANALYZE events, tenth',
  );
  await kiwi.fabric.api.requestOk('POST', '/api/datasources/sales/discover', { register: true });
}

async function measureJoinScaling(environment: QueryEnvironment, kiwi: Kiwi) {
  await createEventTables(environment, kiwi);
  // The multiplication uses columns of both tables, so it cannot be pushed down and every row is fetched.
  const createJoinOperation = (table: string) => () =>
    kiwi.runQuery(
      `SELECT c.region, SUM(e.total * c.id) FROM customers c JOIN ${table} e ON e.customer_id = c.id GROUP BY c.region`,
    );
  const [smallMs, largeMs] = (await measureInterleaved(
    3,
    createJoinOperation('tenth'),
    createJoinOperation('events'),
  )) as [number, number];
  return `A join of ${EVENT_COUNT} rows: ${largeMs.toFixed(0)} ms, ${(largeMs / smallMs).toFixed(1)} times as long as a tenth of them.`;
}

async function measureRewriteScaling(environment: QueryEnvironment, kiwi: Kiwi) {
  await runStatements(
    environment.getDatabaseUrl('sales'),
    buildScalingTableSql('small_series', SCALING_ROW_COUNT / 10),
    buildScalingTableSql('large_series', SCALING_ROW_COUNT),
    'VACUUM ANALYZE small_series, large_series',
  );
  await kiwi.fabric.api.requestOk('POST', '/api/datasources/sales/discover', { register: true });
  const lines: string[] = [];
  for (const [name, buildSql] of Object.entries(SCALING_CASES)) {
    const operations = ['small_series', 'large_series'].map((table) => () => kiwi.runQuery(buildSql(table)));
    const [smallMs, largeMs] = (await measureInterleaved(3, ...operations)) as [number, number];
    lines.push(
      `On ${SCALING_ROW_COUNT} rows, ${name}: ${largeMs.toFixed(0)} ms, ${(largeMs / smallMs).toFixed(1)} times as long as on a tenth of them.`,
    );
  }
  return lines.join('\n');
}

async function measureSagasDuringJoin(environment: QueryEnvironment, kiwi: Kiwi) {
  await createEventTables(environment, kiwi);
  const saga = {
    steps: [{ id: 'touch', operation: 'update', table: 'customers', setClauses: { tier: 'gold' }, filter: { id: 0 } }],
  };
  const measureSaga = async () => {
    const { success, durationMs } = await kiwi.fabric.api.run(saga);
    if (!success) throw new Error('A saga failed while the join was running.');
    return durationMs as number;
  };
  await measureSaga();
  const timesMs: number[] = [];
  const sql = 'SELECT COUNT(*) FROM events a JOIN customers c ON c.name > a.note AND c.id = a.customer_id';
  let isQueryFinished = false;
  const query = kiwi.runQuery(sql).finally(() => (isQueryFinished = true));
  // oxlint-disable-next-line no-unmodified-loop-condition -- set when the query settles
  while (!isQueryFinished) timesMs.push(await measureSaga());
  await query;
  return `Sagas of one step, during a join of ${EVENT_COUNT} rows: ${computeMedian(timesMs)} ms, and ${Math.max(...timesMs)} ms at most.`;
}

async function measureSpill(environment: QueryEnvironment) {
  const kiwi = await startKiwi(environment, { KIWI_QUERY_MEMORY_BYTES: String(MEMORY_MIB * 2 ** 20) });
  await createEventTables(environment, kiwi);
  const { durationMs, rows } = await kiwi.runQuery(
    'SELECT SUM(CAST(a.id - b.id + 1 AS bigint)) FROM events a JOIN events b ON REVERSE(a.note) = REVERSE(b.note)',
  );
  expectSameRows(rows!, [[EVENT_COUNT]], true, 'The large join');
  const files = await readdir(join(kiwi.fabric.dataDir, 'queries'));
  if (!files.some((name) => name.endsWith('-spill'))) throw new Error('The large join did not spill.');
  const peak = readPeakMegabytes([kiwi.fabric.pid]).toFixed(0);
  return `A join of ${EVENT_COUNT} rows to as many on text, within ${MEMORY_MIB} MiB: ${(durationMs / 1000).toFixed(1)} s, at a peak of ${peak} MB for the server.`;
}

/** The benchmarks that measure only Kiwi Fabric, by their `--queries` name. Each returns its lines of the report. */
export const KIWI_BENCHMARKS: Record<string, (environment: QueryEnvironment, kiwi: Kiwi) => Promise<string>> = {
  lookup: measureLookup,
  export: measureExport,
  scaling: measureJoinScaling,
  rewrites: measureRewriteScaling,
  contention: measureSagasDuringJoin,
  spill: measureSpill,
};
