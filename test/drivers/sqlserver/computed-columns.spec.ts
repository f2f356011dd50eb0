import { sqlServerDriver } from '../../../libs/drivers/sql/sqlserver/driver.ts';
import { useResources } from '../../conformance/adapter.ts';
import { createStepRunner } from '../postgres/target.ts';
import { cells, buildErrorToken, buildResultTokens, startTdsServer } from './tds-server.ts';

const closeAfterTest = useResources();

const toResult = (...rows: (string | null)[][]) =>
  buildResultTokens(
    ...rows.map((row) => Object.fromEntries(row.map((text, index) => [`c${index}`, cells.text(text)]))),
  );

/** Responds for the table `orders (id, total AS dbo.compute_total(id))`. */
function handleBatch(sql: string) {
  if (sql.includes('INSERTED."total"'))
    return buildErrorToken(4186, 'Column cannot be referenced in the OUTPUT clause.');
  if (sql.includes('OUTPUT')) return toResult(['7', null]);
  if (sql.includes('FROM "dbo"."orders"')) return toResult(['0', '7', '42']);
  if (sql.includes('is_masked')) return toResult([null, '1', '1', '1']);
  if (sql.includes('RTRIM(o.type)')) return toResult(['1', 'dbo', 'orders', '1', 'U', '0', '1']);
  if (sql.includes('IsIndexable')) {
    return toResult(['1', 'id', 'int', '0', '0', '0', '0', '0'], ['1', 'total', 'int', '1', '0', '1', '0', '1']);
  }
  if (sql.includes('sys.index_columns')) return toResult(['1', '1', 'id']);
  return sql.startsWith('SELECT DATEDIFF') ? toResult(['1']) : Buffer.alloc(0);
}

it.each([true, false])(
  'reads a computed column after the insert, not in OUTPUT, with undoable: %s',
  async (isUndoable) => {
    const server = closeAfterTest(await startTdsServer(handleBatch));
    const config = { name: 'shop', connectionStringTemplate: server.url, options: { receipts: false } };
    const connector = closeAfterTest(await sqlServerDriver.open(config, { concurrency: 1, maxUndoRows: 10 }));

    const outcome = await createStepRunner(connector).insert('orders', { id: 7 }, { undoable: isUndoable });

    expect(outcome).toMatchObject({ kind: 'applied', output: { rows: [{ id: 7, total: 42 }] } });
  },
);
