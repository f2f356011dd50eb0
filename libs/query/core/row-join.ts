// A hash join of fetched rows on one equality.
import { isSourceCollation } from '#connector';
import { type Expression, unwrapCollationKey } from '#tsql';
import { listPositions, NO_ROW, pickRows, readField, type RowField, type RowFields, type RowSet } from './row-set.ts';
import { findEqualityKeyConverter, type HashKey } from './value-keys.ts';

const MAX_JOINED_ROWS = 20_000;

export interface JoinKey {
  readonly conjunct: Expression;
  readonly leftField: RowField;
  readonly rightField: RowField;
  readonly toKey: (text: string) => HashKey;
}

/** Returns the key of a join on `conjunct`, if that is an equality of a column of each side. */
export function findJoinKey(conjunct: Expression, leftFields: RowFields, rightFields: RowFields): JoinKey | undefined {
  if (conjunct.kind !== 'compare' || conjunct.operator !== '=') return undefined;
  const { collation } = unwrapCollationKey(conjunct.args[0]!);
  if (collation && !isSourceCollation(collation)) return undefined;
  const columns = conjunct.args.map((arg) => unwrapCollationKey(arg).operand).filter((arg) => arg.kind === 'column');
  const [left, right] = [leftFields, rightFields].map((fields) =>
    columns.map(({ id }) => fields.get(id)).find(Boolean),
  );
  const toKey = left && right && findEqualityKeyConverter(left.type, right.type, collation);
  return toKey && { conjunct, leftField: left!, rightField: right!, toKey };
}

/** Returns the joined rows, or undefined if there are more than `MAX_JOINED_ROWS`. */
export function joinRows(
  type: 'inner' | 'left',
  [leftRows, rightRows]: readonly [RowSet, RowSet],
  { leftField, rightField, toKey }: JoinKey,
): RowSet | undefined {
  const readKey = (rows: RowSet, position: number, field: RowField): HashKey | null => {
    const text = readField(rows, position, field);
    return text === null ? null : toKey(text);
  };
  const rightPositionsByKey = Map.groupBy(listPositions(rightRows), (position) =>
    readKey(rightRows, position, rightField),
  );
  rightPositionsByKey.delete(null);
  const unmatchedPositions = type === 'left' ? [NO_ROW] : [];
  const leftPositions: number[] = [];
  const rightPositions: number[] = [];
  for (const leftPosition of listPositions(leftRows)) {
    for (const rightPosition of rightPositionsByKey.get(readKey(leftRows, leftPosition, leftField)) ??
      unmatchedPositions) {
      leftPositions.push(leftPosition);
      rightPositions.push(rightPosition);
    }
    if (leftPositions.length > MAX_JOINED_ROWS) return undefined;
  }
  return [...pickRows(leftRows, leftPositions), ...pickRows(rightRows, rightPositions)];
}
