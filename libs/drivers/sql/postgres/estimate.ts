import type { Estimate } from '#connector';
import type { PostgresSession } from './session.ts';

/** Scanning and filtering one row costs about 0.03 planner units. */
const ROWS_PER_COST_UNIT = 30;

/** Returns the planner's estimate for `select`. */
export async function estimateQuery(
  session: PostgresSession,
  select: string,
): Promise<Estimate & { readonly isParallel: boolean }> {
  const planJson = await session.queryValue({ text: `EXPLAIN (FORMAT json) ${select}` });
  const [{ Plan: plan }] = JSON.parse(planJson!) as [{ Plan: Record<'Plan Rows' | 'Total Cost', number> }];
  return {
    rowCount: plan['Plan Rows'],
    processedRowCount: plan['Total Cost'] * ROWS_PER_COST_UNIT,
    isParallel: planJson!.includes('"Workers Planned":'),
  };
}
