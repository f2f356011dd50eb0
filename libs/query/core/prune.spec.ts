import { listScans } from '#tsql';
import { bindSql, parseCases, openEngine } from '../../../test/support/tsql.ts';
import { pruneColumns } from './prune.ts';

let engine: Awaited<ReturnType<typeof openEngine>>;
beforeAll(async () => (engine = await openEngine()));
afterAll(() => engine.close());

it.each(
  parseCases(`
    SELECT COUNT(*) FROM staff =>
    SELECT name FROM top_sellers ORDER BY 1 => id name pay, seller
    SELECT id FROM (SELECT *, RANK() OVER (ORDER BY pay) r FROM staff) s ORDER BY id => id
    SELECT team FROM (SELECT team, boss, MAX(pay) p FROM staff GROUP BY team, boss) s ORDER BY 1 => team boss
    SELECT COUNT(*) FROM (SELECT DISTINCT team, pay FROM staff) s => team pay
    SELECT b FROM (SELECT id, boss FROM staff UNION ALL SELECT id, units FROM sales) u(a, b) ORDER BY 1 => boss, units
    SELECT COUNT(*) FROM (SELECT boss, pay FROM staff UNION ALL SELECT units, price FROM sales) u => boss, units
    SELECT COUNT(*) FROM (SELECT id, boss FROM staff EXCEPT SELECT seller, units FROM sales) u => id boss, seller units
    SELECT name FROM staff s WHERE EXISTS (SELECT * FROM sales WHERE seller = s.id) ORDER BY 1 => id name, seller
    SELECT x.units FROM staff s CROSS APPLY (SELECT TOP 1 * FROM sales WHERE seller = s.id ORDER BY price) x ORDER BY 1 => id, seller units price
    WITH r AS (SELECT id, pay FROM staff WHERE id = 1 UNION ALL SELECT s.id, s.pay FROM staff s JOIN r ON s.boss = r.id) SELECT COUNT(*) FROM r => id pay, id pay boss
  `),
)('%s reads only: %s', async (sql, expectedColumns) => {
  const originalQuery = bindSql(sql);

  const prunedQuery = pruneColumns(originalQuery);

  const scannedColumns = listScans(prunedQuery.root).map(({ columns }) =>
    columns.map(({ source }) => source.name).join(' '),
  );
  expect(scannedColumns.join(', ')).toBe(expectedColumns);
  expect(await engine.formatRows(prunedQuery)).toBe(await engine.formatRows(originalQuery));
});
