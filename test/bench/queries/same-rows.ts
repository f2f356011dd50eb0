const NUMBER_PATTERN = /^-?\d+(?:\.(\d+))?$/;
/** The minimum scale of a quotient in T-SQL, which truncates where the other systems round. */
const MIN_QUOTIENT_SCALE = 6;

/**
 * Throws unless `leftRows` and `rightRows` are equal, in the same order if `isOrdered`. The scale of a quotient depends
 * on the system, so two quotients may differ by one unit in the last decimal of the smaller scale, or in the second
 * decimal if that scale is below 2.
 */
export function expectSameRows(leftRows: unknown[][], rightRows: unknown[][], isOrdered: boolean, label: string): void {
  const [left, right] = [leftRows, rightRows].map((rows) => (isOrdered ? rows : sortRows(rows))) as [
    unknown[][],
    unknown[][],
  ];
  if (left.length !== right.length) throw new Error(`${label}: row count ${left.length} differs from ${right.length}.`);
  for (const [index, row] of left.entries()) {
    const rightRow = right[index]!;
    if (
      row.length === rightRow.length &&
      row.every((value, columnIndex) => isSameValue(String(value), String(rightRow[columnIndex])))
    )
      continue;
    throw new Error(`${label}: row ${JSON.stringify(row)} differs from ${JSON.stringify(rightRow)}.`);
  }
}

function isSameValue(left: string, right: string): boolean {
  const [leftMatch, rightMatch] = [NUMBER_PATTERN.exec(left), NUMBER_PATTERN.exec(right)];
  if (!leftMatch || !rightMatch) return left === right;
  if (Number(left) === Number(right)) return true;
  const [minScale, maxScale] = [leftMatch, rightMatch].map((match) => match[1]?.length ?? 0).sort((a, b) => a - b);
  const isQuotient = minScale !== maxScale || minScale! >= MIN_QUOTIENT_SCALE;
  return isQuotient && Math.abs(Number(left) - Number(right)) < 1.5 * 10 ** -Math.max(minScale!, 2);
}

function sortRows(rows: unknown[][]): unknown[][] {
  const buildSortKey = (row: unknown[]) =>
    row.map((value) => (NUMBER_PATTERN.test(String(value)) ? Number(value) : value)).join();
  const keyedRows = rows.map((row) => ({ row, key: buildSortKey(row) }));
  return keyedRows.sort((left, right) => (left.key < right.key ? -1 : 1)).map(({ row }) => row);
}
