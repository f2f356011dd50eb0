import type { RowComparison, Receipt } from './database.ts';
import { type TableChange, listChanges, type RowImage, type ReceiptContent } from './receipt-content.ts';

/**
 * The rows that a saga has inserted into one table. `origins` has each row's step, and its index in that step's
 * receipt.
 */
export interface InsertGroup {
  readonly change: TableChange & { readonly rows: RowImage[] };
  readonly origins: { readonly stepIndex: number; readonly rowIndex: number }[];
}

export function groupInserts(receipts: readonly (readonly [stepIndex: number, ReceiptContent])[]): InsertGroup[] {
  const groups = new Map<string, InsertGroup>();
  for (const [stepIndex, content] of receipts) {
    const [change] = listChanges(content) ?? [];
    if (!change) continue;
    const layout = JSON.stringify([change.table, change.key, change.columns]);
    const group = groups.get(layout) ?? { change: { ...change, rows: [] }, origins: [] };
    groups.set(layout, group);
    for (const [rowIndex, image] of change.rows.entries()) {
      group.change.rows.push(image);
      group.origins.push({ stepIndex, rowIndex });
    }
  }
  return [...groups.values()];
}
/** Merges the inserts in `receipts` into one change for each table layout. */
export function mergeInsertChanges(receipts: readonly (readonly [stepIndex: number, ReceiptContent])[]): TableChange[] {
  return groupInserts(receipts).map(({ change }) => change);
}

/**
 * Returns the receipts, by step index, updated with this transaction's changes to their rows. `rows` are the images
 * from before these changes, and `matchCounts` and `differences` compare them with the current rows.
 */
export async function amendInsertReceipts(
  { change: { rows }, origins }: InsertGroup,
  { matchCounts, differences }: RowComparison,
  claimReceipt: (stepIndex: number) => Promise<Receipt>,
): Promise<[number, ReceiptContent][]> {
  const amendedByStep = new Map<number, { content: ReceiptContent; change: TableChange & { rows: RowImage[] } }>();
  for (const { row: rowIndex, current } of differences) {
    const origin = origins[rowIndex];
    if (!origin || matchCounts[rowIndex] !== 1) continue;
    let receipt = amendedByStep.get(origin.stepIndex);
    if (!receipt) {
      const { content } = await claimReceipt(origin.stepIndex);
      const [savedChange] = (content && listChanges(content)) ?? [];
      if (!content || !savedChange) continue;
      amendedByStep.set(
        origin.stepIndex,
        (receipt = { content, change: { ...savedChange, rows: [...savedChange.rows] } }),
      );
    }
    // A column that another transaction had changed keeps its saved value, so that the undo still detects that change.
    const savedImage = receipt.change.rows[origin.rowIndex] ?? [];
    receipt.change.rows[origin.rowIndex] = savedImage.map((text, columnIndex) =>
      text === rows[rowIndex]?.[columnIndex] ? (current[columnIndex] ?? null) : text,
    );
  }
  return [...amendedByStep].map(([stepIndex, { content, change }]) => [
    stepIndex,
    { ...content, changes: content.changes!.with(0, change) },
  ]);
}
