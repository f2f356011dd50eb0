// The stored format of row history in a SQL database. Records are rows of the receipts table, so they need no DDL of
// their own: `saga` holds the row id, `step` is `HISTORY_STEP`, `state` is `HISTORY_STATE`, and `content` holds
// `{"current": record}`. `../base/row-history-format.ts` declares the keys of a record.
import { hash } from 'node:crypto';
import type { TableCommand } from '../base/commands.ts';
import { EMPTY_HISTORY, type RowWrite } from '../base/row-history.ts';
import { formatUuid, type RowHistory } from '../base/row-history-format.ts';
import type { RowImage } from './receipt-content.ts';

export const HISTORY_STEP = -1;
export const HISTORY_STATE = 'history';
/** Saga ids start with a time. Row ids precede them all in the primary key, so receipts are still appended at its end. */
export const ROW_ID_PREFIX = '0000';
export const ROW_ID_HASH_LENGTH = 28;
export const MIN_ROW_ID = '00000000-0000-0000-0000-000000000000';
export const MAX_ROW_ID = '0000ffff-ffff-ffff-ffff-ffffffffffff';
export const KEY_SEPARATOR = '\x1f';
export const PRUNE_BATCH_SIZE = 2000;

/** Returns the prefix of the hash input of a table's row ids. The values of a row's key follow it. */
export function buildRowIdScope(table: string, key: readonly string[]): string {
  return [table, ...key].join(KEY_SEPARATOR);
}

/** Returns the id of a row's record. `postgres/row-history.ts` computes the same id in SQL. */
export function computeRowId(scope: string, keyValues: RowImage): string {
  const digest = hash('sha256', [scope, ...keyValues].join(KEY_SEPARATOR));
  return formatUuid(ROW_ID_PREFIX + digest.slice(0, ROW_ID_HASH_LENGTH));
}

export function parseHistoryRecord(content: string | null = null): RowHistory {
  return content === null ? EMPTY_HISTORY : (JSON.parse(content) as { current: RowHistory }).current;
}

export function formatHistoryRecord(current: RowHistory): string {
  return JSON.stringify({ current });
}

export function toRowWrite(command: TableCommand): RowWrite {
  if (command.kind !== 'update') return { kind: command.kind };
  const increments = command.set.filter(({ operator }) => operator === 'increment');
  return {
    kind: 'update',
    set: command.set.map(({ column }) => column),
    incremented: increments.map(({ column }) => column),
  };
}
