import type { UnrestoredData } from '#connector';
import { type JsonObject, stringifyJson } from '#json';
import { isReversedIncrement, isSameValue } from '../cell-values.ts';
import { buildGapDetails, type TableRows } from '../../base/gap-details.ts';
import {
  type TableChange,
  type ValueDecoder,
  decodeImage,
  projectRows,
  type SideEffects,
  type TableDiff,
} from '../receipt-content.ts';
import type { TriggerCatalog } from './catalog.ts';
import { MAX_UNFILTERED_ROWS } from './row-snapshot.ts';
import type { AssignmentKind } from './statements.ts';
import { type IndirectWrite, listUpdateLogs } from './write-graph.ts';

interface NetEffectInput {
  readonly catalog: TriggerCatalog;
  /** The step's own change. */
  readonly change: TableChange;
  readonly write: SideEffects;
  readonly undo: SideEffects;
  /** The writes that the triggers of the undo can make. */
  readonly undoWrites: readonly IndirectWrite[];
  readonly mayUndoHaveModified: (table: string) => boolean;
  readonly decode: ValueDecoder;
  readonly listOwnInserts: () => Promise<TableChange[]>;
}

interface RowDiff {
  readonly key: JsonObject;
  readonly before: JsonObject | null;
  readonly after: JsonObject | null;
}

export const NO_SIDE_EFFECTS: SideEffects = { diffs: [], appends: [], unverifiedTables: [] };

/** Describes the combined effect of the triggers of a write and of its undo. Returns undefined if they cancel out. */
export async function findNetSideEffects(input: NetEffectInput): Promise<UnrestoredData | undefined> {
  const { write, undo } = input;
  const tables: TableRows[] = [];
  for (const table of new Set([...write.diffs, ...undo.diffs].map((diff) => diff.table))) {
    const rows = await listUnrestoredRows(input, table);
    if (rows.length > 0) tables.push({ table, rows });
  }
  const changedTables = new Set([...tables.map(({ table }) => table), ...(await listOneSidedAppends(input))]);
  const unverifiedTables = new Set([...write.unverifiedTables, ...undo.unverifiedTables]).difference(changedTables);
  if (changedTables.size + unverifiedTables.size === 0) return undefined;

  const sentences = ["The step's own rows are restored."];
  if (changedTables.size > 0) {
    sentences.push(`Triggers or rules changed ${[...changedTables].join(', ')}, and the undo did not reverse that.`);
  }
  if (unverifiedTables.size > 0) {
    sentences.push(
      `Triggers or rules may have changed ${[...unverifiedTables].join(', ')}, which could not be checked: the ` +
        `source's user cannot read the trigger or lock the rows, or the table has more than ${MAX_UNFILTERED_ROWS} ` +
        'rows and the trigger does not select them by a column of its own row.',
    );
  }
  const details = { ...buildGapDetails(tables), tables: [...changedTables, ...unverifiedTables] };
  return { message: sentences.join(' '), details };
}

/**
 * Lists the tables that only the write, or only its undo, appended to. A table that both append to is an audit trail,
 * and is not listed.
 */
async function listOneSidedAppends({ catalog, change, write, undo }: NetEffectInput): Promise<string[]> {
  const listUnmatchedAppends = (appends: SideEffects['appends'], otherAppends: SideEffects['appends']): string[] =>
    appends.flatMap(({ tables, count }) => {
      const isMatched = otherAppends.some(
        (other) =>
          other.tables.some((table) => tables.includes(table)) &&
          (other.count === count || tables.length + other.tables.length === 2),
      );
      return isMatched ? [] : tables;
    });
  // Nor is a history table that records updates and deletes, to which only the undo of an insert appends.
  const undoOnly = listUnmatchedAppends(undo.appends, write.appends);
  const historyTables =
    change.kind === 'insert' && undoOnly.length > 0 ? await listUpdateLogs(catalog, change.table) : [];
  return [
    ...listUnmatchedAppends(write.appends, undo.appends),
    ...undoOnly.filter((table) => !historyTables.includes(table)),
  ];
}

async function listUnrestoredRows(input: NetEffectInput, table: string): Promise<JsonObject[]> {
  const [writeDiff, undoDiff] = [input.write, input.undo].map(({ diffs }) =>
    diffs.find((diff) => diff.table === table),
  );
  const isAppendOnly = (diff?: TableDiff): boolean => diff?.rows.every(({ before }) => !before) ?? false;
  if (isAppendOnly(writeDiff) && isAppendOnly(undoDiff)) return [];

  const undoWrites = input.undoWrites.filter(({ target }) => target === table);
  const isAssigned = (column: string, kind: AssignmentKind): boolean =>
    undoWrites.some(({ assignments }) => assignments?.get(column.toLowerCase()) === kind);
  // A statement in the trigger's text may not have run, or may have matched no row. Removing an addend changes a sum.
  const isRecomputed = (column: string, undoRow?: RowDiff): boolean =>
    (isAssigned(column, 'statistic') && input.mayUndoHaveModified(table)) ||
    (isAssigned(column, 'sum') && !isSameValue(undoRow?.before?.[column], undoRow?.after?.[column]));
  const [writeRows, undoRows] = [indexRows(writeDiff, input.decode), indexRows(undoDiff, input.decode)];
  const unrestoredRows = [...new Set([...writeRows.keys(), ...undoRows.keys()])].flatMap((id) => {
    const [writeRow, undoRow] = [writeRows.get(id), undoRows.get(id)];
    return isRestored(writeRow, undoRow, (column) => isRecomputed(column, undoRow))
      ? []
      : [{ first: writeRow, second: undoRow }];
  });
  // The undo of the saga's own insert removes such a row, along with what triggers did to it.
  const ownKeys = unrestoredRows.length > 0 ? await listOwnKeys(input, (writeDiff ?? undoDiff)!) : new Set();
  return unrestoredRows
    .filter(({ first: writeRow, second: undoRow }) => !ownKeys.has(stringifyJson((writeRow ?? undoRow)!.key)))
    .map(({ first: writeRow, second: undoRow }) => ({
      key: (writeRow ?? undoRow)!.key,
      before: (writeRow ?? undoRow)!.before,
      written: writeRow ? writeRow.after : undoRow!.before,
      current: (undoRow ?? writeRow)!.after,
    }));
}

/**
 * Indexes the rows of `diff` by key. Without a key, an inserted or deleted row is identified by its values and its
 * index among equal rows.
 */
function indexRows(diff: TableDiff | undefined, decode: ValueDecoder): Map<string, RowDiff> {
  const rows = new Map<string, RowDiff>();
  const occurrences = new Map<string, number>();
  for (const row of diff?.rows ?? []) {
    const [before, after] = [row.before, row.after].map((image) => image && decodeImage(image, diff!.columns, decode));
    const values = (before ?? after)!;
    const key = Object.fromEntries(diff!.key.map((name) => [name, values[name] ?? null]));
    const identity = stringifyJson(diff!.key.length > 0 || (before && after) ? key : values);
    occurrences.set(identity, (occurrences.get(identity) ?? 0) + 1);
    rows.set(`${identity}${occurrences.get(identity)}`, { key, before: before ?? null, after: after ?? null });
  }
  return rows;
}

function isRestored(
  writeRow: RowDiff | undefined,
  undoRow: RowDiff | undefined,
  isRecomputed: (column: string) => boolean,
): boolean {
  const [originalImage, finalImage] = [(writeRow ?? undoRow)!.before, (undoRow ?? writeRow)!.after];
  if (!originalImage || !finalImage) return originalImage === finalImage;
  const [writtenImage, currentImage] = [
    writeRow ? writeRow.after : originalImage,
    undoRow ? undoRow.before : finalImage,
  ];
  return Object.keys(originalImage).every((column) => {
    if (!(column in finalImage) || isRecomputed(column)) return true;
    if (!writtenImage || !currentImage) return isSameValue(originalImage[column], finalImage[column]);
    if (isSameValue(writtenImage[column], currentImage[column]))
      return isSameValue(originalImage[column], finalImage[column]);
    // Another transaction has changed the column between the write and the undo.
    if (isSameValue(originalImage[column], writtenImage[column]))
      return isSameValue(currentImage[column], finalImage[column]);
    return isReversedIncrement(originalImage[column], writtenImage[column], currentImage[column], finalImage[column]);
  });
}

async function listOwnKeys({ listOwnInserts, decode }: NetEffectInput, diff: TableDiff): Promise<Set<string>> {
  const keyColumns = diff.key.map((name) => diff.columns.find((column) => column.name === name)!);
  const inserts = (await listOwnInserts()).filter(({ table }) => table === diff.table && keyColumns.length > 0);
  const keys = inserts.flatMap(({ rows, columns }) => projectRows(rows, columns, diff.key));
  return new Set(keys.map((image) => stringifyJson(decodeImage(image, keyColumns, decode))));
}
