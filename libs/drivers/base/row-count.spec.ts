import type { Command, TableSchema } from '#connector';
import { describeUnexpectedRowCount } from './row-count.ts';

const table: TableSchema = { sourceName: 'public.stock', name: 'stock', columns: [], key: [], isWritable: true };
const expectRows = { min: 1, max: 2 };
const UPDATE: Command = { kind: 'update', table, undoable: true, set: [], where: [], expectRows };
const DELETE: Command = { kind: 'delete', table, undoable: true, where: [], expectRows };
const SQL: Command = { kind: 'sql', text: 'DELETE FROM stock', parameters: {}, expectRows: { min: 2 } };

it.each([
  [UPDATE, 0, 'Update of "stock" matched 0 rows; expectRows.min is 1.'],
  [DELETE, 3, 'Delete from "stock" matched 3 rows; expectRows.max is 2.'],
  [SQL, 1, 'The SQL matched 1 row; expectRows.min is 2.'],
  [UPDATE, 2, undefined],
])('names the command and the violated bound of expectRows (%#)', (command, rowCount, expected) => {
  expect(describeUnexpectedRowCount(command, rowCount)).toBe(expected);
});
