import { createReadStream, readFileSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { cpus, tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { startFabric } from '../support/fabric.ts';
import { queryDuckDb, buildWorkbook } from '../support/file-builders.ts';
import { startUpload } from '../support/upload.ts';

const UPLOAD_MIB = 2048;
const ROW_COUNT = 10_000_000;
const WORKBOOK_ROW_COUNT = 100_000;
const ROUNDS = 9;

const SALES_SQL = `SELECT i AS id, 'region ' || hash(i, 1) % 20 AS region, (hash(i, 2) % 100)::BIGINT AS quantity,
  (hash(i, 3) % 1000000 / 100)::DECIMAL(18, 2) AS amount, DATE '2020-01-01' + (hash(i, 4) % 1500)::INT AS day
  FROM range(${ROW_COUNT}) AS t(i)`;
const buildAggregateSql = (table: string) =>
  `SELECT region, COUNT(*) AS n, SUM(quantity) AS quantity, SUM(amount) AS amount FROM ${table} GROUP BY region ORDER BY region`;

const tempDirectory = await mkdtemp(join(tmpdir(), 'kiwi-bench-'));
const fabric = await startFabric({ KIWI_LOG_LEVEL: 'warn' });
const runQuery = async (sql: string) => (await fabric.api.requestOk('POST', '/api/query', { sql })).rows;
try {
  console.log(`${cpus().length} × ${cpus()[0]!.model}, Node ${process.version}`);
  await measureUpload();
  await measureAggregate('csv');
  await measureAggregate('parquet');
  await measureWorkbook();
} finally {
  await fabric.destroy();
  await rm(tempDirectory, { recursive: true });
}

async function measureUpload() {
  const readMegabytes = (field: string) =>
    Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${fabric.pid}/status`, 'latin1'))![1]) / 1024;
  const mebibyte = Buffer.alloc(1 << 20, '1234,some text,56.78\r\n');
  // Resets the peak RSS, to exclude the peak during startup.
  await writeFile(`/proc/${fabric.pid}/clear_refs`, '5');
  const rssBefore = readMegabytes('VmRSS');
  const [ms, file] = await runTimed(() => uploadFile('large.csv', Array<Buffer>(UPLOAD_MIB).fill(mebibyte)));
  console.log(
    `Upload of ${file.sizeBytes} bytes: ${formatSeconds(ms)}, peak memory +${(readMegabytes('VmHWM') - rssBefore).toFixed(0)} MB`,
  );
  await fabric.api.requestOk('DELETE', `/api/files/${file.fileId}`);
}

async function measureAggregate(extension: string) {
  const path = join(tempDirectory, `sales.${extension}`);
  await queryDuckDb(`COPY (${SALES_SQL}) TO '${path}'`);
  const registrationMs = await registerFile(`sales_${extension}`, path);
  const kiwiTimesMs: number[] = [];
  const duckDbTimesMs: number[] = [];
  for (let roundIndex = 0; roundIndex < ROUNDS; roundIndex++) {
    const [kiwiMs, actualRows] = await runTimed(() => runQuery(buildAggregateSql(`sales_${extension}`)));
    const [duckDbMs, expectedRows] = await runTimed(() => queryDuckDb(buildAggregateSql(`'${path}'`)));
    // Standalone DuckDB reads the amounts of a CSV file as doubles, so the values are compared to two decimals.
    const toCents = (rows: any[]) =>
      rows.map((row) =>
        Object.values(row)
          .slice(1)
          .map((value) => Number(value).toFixed(2)),
      );
    if (!isDeepStrictEqual(toCents(actualRows), toCents(expectedRows)))
      throw new Error(`Kiwi Fabric and DuckDB returned different rows for the ${extension} file.`);
    kiwiTimesMs.push(kiwiMs);
    duckDbTimesMs.push(duckDbMs);
  }
  console.log(
    `Aggregate of ${ROW_COUNT} rows of ${extension}: ${computeMedian(kiwiTimesMs).toFixed(0)} ms (first ${kiwiTimesMs[0]!.toFixed(0)}), DuckDB alone ` +
      `${computeMedian(duckDbTimesMs).toFixed(0)} ms, ratio ${(computeMedian(kiwiTimesMs) / computeMedian(duckDbTimesMs)).toFixed(2)}; registering ${formatSeconds(registrationMs)}`,
  );
}

async function measureWorkbook() {
  const path = join(tempDirectory, 'sales.xlsx');
  const rows = Array.from({ length: WORKBOOK_ROW_COUNT }, (_, id) => [
    id,
    `Région ${id % 20}`,
    id % 100,
    (id % 9973) / 100,
  ]);
  await writeFile(path, await buildWorkbook({ sales: [['id', 'region', 'quantity', 'amount'], ...rows] }));
  const registrationMs = await registerFile('sales_xlsx', path);
  const [firstMs] = await runTimed(() => runQuery(buildAggregateSql('sales_xlsx')));
  const [secondMs, actualRows] = await runTimed(() => runQuery(buildAggregateSql('sales_xlsx')));
  if (actualRows.length !== 20 || actualRows[0].n !== WORKBOOK_ROW_COUNT / 20)
    throw new Error(
      `The aggregate of the workbook does not have 20 groups with ${WORKBOOK_ROW_COUNT / 20} rows in the first.`,
    );
  console.log(
    `Aggregate of a workbook of ${WORKBOOK_ROW_COUNT} rows: first ${firstMs.toFixed(0)} ms, second ${secondMs.toFixed(0)} ms; registering ${formatSeconds(registrationMs)}`,
  );
}

async function uploadFile(name: string, chunks: Iterable<Buffer> | AsyncIterable<Buffer>) {
  const upload = startUpload(fabric.url, name);
  for await (const chunk of chunks) await upload.write(chunk);
  const { status, body } = await upload.finish();
  if (status !== 201) throw new Error(body.detail);
  return body;
}

async function registerFile(name: string, path: string) {
  const { relativePath } = await uploadFile(basename(path), createReadStream(path));
  await fabric.api.requestOk('POST', '/api/datasources', { name, connectionStringTemplate: relativePath });
  const [ms] = await runTimed(() =>
    fabric.api.requestOk('POST', '/api/capabilities', { dataSourceName: name, tableName: name }),
  );
  return ms;
}

async function runTimed<T>(operation: () => Promise<T>): Promise<[number, T]> {
  const startedAt = performance.now();
  const result = await operation();
  return [performance.now() - startedAt, result];
}

function computeMedian(numbers: number[]) {
  return numbers.toSorted((a, b) => a - b)[numbers.length >> 1]!;
}

function formatSeconds(ms: number) {
  return `${(ms / 1000).toFixed(1)} s`;
}
