import type { Estimate } from '#connector';
import { RowCollector } from '../multi-statement/connection.ts';
import type { Session } from '../multi-statement/dialect.ts';
import type { RowImage } from '../receipt-content.ts';

/**
 * The assumed fraction of rows left by an unindexed filter or by GROUP BY. EXPLAIN estimates only the rows that are
 * read.
 */
const DEFAULT_SELECTIVITY = 0.1;
/** Looking up a row of a joined table takes about as long as scanning this many rows. */
const LOOKUP_COST_RATIO = 3;

/**
 * Estimates the cost of `select`. EXPLAIN returns one row per table, with the number of rows read per row of the
 * preceding tables.
 */
export async function estimateQuery(session: Session, select: string): Promise<Estimate> {
  const plan = new RowCollector();
  await session.connection.send(`EXPLAIN ${select}`, plan);
  const [rowsIndex, typeIndex, extraIndex] = ['rows', 'type', 'Extra'].map((name) =>
    plan.columns.findIndex((column) => column.name === name),
  );
  let [joinedRowCount, processedRowCount] = [1, 0];
  for (const [index, planRow] of plan.rows.entries()) {
    joinedRowCount *= Number(planRow[rowsIndex!] ?? 1);
    processedRowCount += joinedRowCount * (index === 0 ? 1 : LOOKUP_COST_RATIO);
  }
  const hasExtra = (planRow: RowImage, text: string): boolean => planRow[extraIndex!]?.includes(text) ?? false;
  const reductions = [
    plan.rows.some((planRow) => planRow[typeIndex!] === 'ALL' && hasExtra(planRow, 'Using where')),
    // A loose index scan already reads one row for each group.
    select.includes(' GROUP BY ') && !plan.rows.some((planRow) => hasExtra(planRow, 'Using index for group-by')),
    select.includes(' HAVING '),
  ];
  return { rowCount: joinedRowCount * DEFAULT_SELECTIVITY ** reductions.filter(Boolean).length, processedRowCount };
}
