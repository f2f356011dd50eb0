import { collectRelationNodes } from '#tsql';
import { planQuery } from '../../libs/query/core/plan.ts';
import type { PlannedTable } from '../../libs/query/core/planned-table.ts';
import { bindSql, type openEngine } from './tsql.ts';

const TABLE = {
  predicateCapabilities: 'None',
  supportsProjection: true,
  reader: { planScan: () => ({ filters: [] }) },
} as unknown as PlannedTable;

/** Plans `sql`, asserts that the plan returns the same rows as the original, and returns the plan's relations. */
export async function planAndCompareRows(engine: Awaited<ReturnType<typeof openEngine>>, sql: string) {
  const originalQuery = bindSql(sql);
  const { query } = planQuery(originalQuery, {
    getTable: () => TABLE,
    parameters: {},
    evaluateConstant: () => undefined,
  });
  const getSortedRows = async (boundQuery: typeof query) => (await engine.formatRows(boundQuery)).split(';').sort();
  expect(await getSortedRows(query)).toEqual(await getSortedRows(originalQuery));
  return collectRelationNodes(query.root).relations;
}
