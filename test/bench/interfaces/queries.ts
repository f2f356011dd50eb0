import { writeFileSync } from 'node:fs';
import { tableFromIPC } from '@uwdata/flechette';
import { defineFeature, buildArray, type Trial } from './feature.ts';
import { countOutputLines, writeOutputFile, OUTPUT_FILE, consumeOutputFile } from './output-file.ts';
import type { InterfaceEnvironment } from './environment.ts';

const MEDIA_TYPES = { csv: 'text/csv', ndjson: 'application/x-ndjson', arrow: 'application/vnd.apache.arrow.stream' };

const buildSalesSql = (
  rowCountSql: string,
) => `SELECT n::bigint AS id, 'region ' || n % 20 AS region, n % 100 AS quantity,
  (n % 99991 / 100.0)::numeric(18, 2) AS amount, timestamptz '2020-01-01Z' + n * interval '1 minute' AS at
  FROM generate_series(1, ${rowCountSql}) n`;

/** Writes `sql` to a file, and returns the CLI option that names the file. */
export function writeSqlFile(sql: string) {
  writeFileSync('query.sql', sql);
  return '--file query.sql';
}

export function createQueryTrial(
  { requestJson, client }: InterfaceEnvironment,
  sql: string,
  countItems: Trial['countItems'],
): Trial {
  return {
    http: () => requestJson('POST /api/query', { sql }),
    sdk: () => client.query(sql),
    cli: `query ${writeSqlFile(sql)} --json`,
    countItems,
  };
}

export function createExportTrial(
  environment: InterfaceEnvironment,
  sql: string,
  format: keyof typeof MEDIA_TYPES,
  countItems: Trial['countItems'],
): Trial {
  return {
    http: async () =>
      writeOutputFile(await environment.sendRequest('POST /api/query', { sql }, { accept: MEDIA_TYPES[format] })),
    sdk: async () => writeOutputFile(await environment.client.exportQuery(sql, {}, { format })),
    cli: `query ${writeSqlFile(sql)} --format ${format} --output ${OUTPUT_FILE}`,
    countItems,
  };
}

/** Creates and registers a PostgreSQL table of `size` rows, once. Returns the statement that selects all its rows. */
async function ensureSalesTable({ ensureFixture, runShopSql, client }: InterfaceEnvironment, size: number) {
  const tableName = `sales_${size}`;
  await ensureFixture(tableName, async () => {
    await runShopSql(`CREATE UNLOGGED TABLE ${tableName} AS ${buildSalesSql(`${size}`)}; ANALYZE ${tableName}`);
    await client.createCapability({ dataSourceName: 'shop', tableName, predicateCapabilities: 'Full' });
  });
  return `SELECT * FROM ${tableName}`;
}

export const buildWideSelect = (size: number) =>
  `SELECT ${buildArray(size, (index) => `quantity + ${index} AS c${index}`).join()} FROM stock`;

export const QUERY_FEATURES = [
  defineFeature('query-json', 5000, 'rows', async (environment, size) =>
    createQueryTrial(environment, await ensureSalesTable(environment, size), ({ rows }) => rows.length),
  ),
  defineFeature('query-csv', 25_000, 'rows', async (environment, size) =>
    createExportTrial(
      environment,
      await ensureSalesTable(environment, size),
      'csv',
      async () => (await countOutputLines()) - 1,
    ),
  ),
  defineFeature('query-ndjson', 25_000, 'rows', async (environment, size) =>
    createExportTrial(environment, await ensureSalesTable(environment, size), 'ndjson', countOutputLines),
  ),
  defineFeature('query-arrow', 25_000, 'rows', async (environment, size) =>
    createExportTrial(
      environment,
      await ensureSalesTable(environment, size),
      'arrow',
      async () => tableFromIPC(await consumeOutputFile()).numRows,
    ),
  ),
  defineFeature('query-rows', 5000, 'rows', async (environment, size) => {
    const sql = await ensureSalesTable(environment, size);
    return {
      async sdk() {
        const ids = [];
        for await (const { id } of environment.client.queryRows(sql)) ids.push(id);
        return ids;
      },
      countItems: (ids) => new Set(ids).size,
    };
  }),
  defineFeature('query-table', 5000, 'rows', async (environment, size) => ({
    cli: `query ${writeSqlFile(await ensureSalesTable(environment, size))} --format table`,
    countItems: (text) => text.match(/region \d/g).length,
  })),
  defineFeature('explain', 20, 'columns', ({ requestJson, client }, size) => {
    const sql = buildWideSelect(size);
    return {
      http: () => requestJson('POST /api/query/explain', { sql }),
      sdk: () => client.explain(sql),
      cli: `query ${writeSqlFile(sql)} --explain --json`,
      countItems: ({ columns }) => columns.length,
    };
  }),
  defineFeature('procedure', 5000, 'rows', async ({ ensureFixture, runShopSql, requestJson, client }, size) => {
    await ensureFixture('procedure', async () => {
      await runShopSql(`CREATE FUNCTION first_sales(size int)
        RETURNS TABLE (id bigint, region text, quantity int, amount numeric, at timestamptz)
        LANGUAGE sql AS $$ ${buildSalesSql('size')} $$`);
      await client.createCapability({ dataSourceName: 'shop', tableName: 'first_sales', kind: 'SpRead' });
    });
    return {
      http: () => requestJson('POST /api/capabilities/first_sales/execute', { parameters: { size } }),
      sdk: () => client.executeCapability('first_sales', { size }),
      cli: `cap-exec --table first_sales --param size=${size} --json`,
      countItems: ({ rows }) => rows.length,
    };
  }),
  defineFeature('query-log', 50, 'queries', async ({ ensureFixtures, requestJson, client }, limit) => {
    await ensureFixtures('query', limit, () => client.query('SELECT * FROM stock WHERE id = 1'));
    return {
      http: () => requestJson(`GET /api/query-log?limit=${limit}`),
      sdk: () => client.listQueries({ limit }),
      cli: `query-log --limit ${limit} --json`,
      countItems: ({ queries }) => queries.length,
    };
  }),
  defineFeature('ask', 20, 'columns, from a scripted model', ({ model, requestJson, client }, size) => {
    model.setCompletions({ sql: buildWideSelect(size), explanation: 'The stock.' });
    return {
      http: () => requestJson('POST /api/ai/sql', { prompt: 'stock' }),
      sdk: () => client.askSql('stock'),
      cli: 'ask sql stock --json',
      countItems: ({ sql }) => sql.match(/ AS c\d/g).length,
    };
  }),
];
