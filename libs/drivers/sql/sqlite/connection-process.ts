// The child process that holds one SQLite connection. SQLite blocks its thread, and only killing the process interrupts
// a statement.
import { statSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import { pathToFileURL } from 'node:url';
import { exitWithParent } from '#runtime/child-process';
import type { RowImage } from '../receipt-content.ts';
import { toSortableInstant } from './instants.ts';

export type ProcessRequest = { readonly sql: string; readonly needsImages?: boolean } | 'more' | 'reset';

export interface ProcessResponse {
  /** Present in the first response of a statement that returns rows. */
  readonly columns?: readonly { readonly name: string; readonly type: string | null }[];
  readonly rows?: readonly RowImage[];
  readonly hasMore?: boolean;
  readonly affectedRowCount?: number;
  readonly error?: { readonly message: string; readonly code?: number };
}

type SqliteValue = bigint | number | string | Uint8Array | null;

interface Cursor {
  /** Prevents garbage collection of the statement, which the iterator alone does not. */
  readonly statement: object;
  readonly rows: Iterator<SqliteValue[]>;
  readonly formatValue: typeof formatText;
  readonly changesBefore: bigint;
  rowCount: number;
}

const SQLITE_ERROR = 1;
const SQLITE_CANTOPEN = 14;
const CHARACTERS_PER_RESPONSE = 256 * 1024;
const [path = '', stalledTimeoutMs] = process.argv.slice(2);

let openFile: { database: DatabaseSync; inode: bigint } | undefined;
let cursor: Cursor | undefined;
let stallTimer: NodeJS.Timeout | undefined;

exitWithParent();
process.on('message', (request: ProcessRequest) => {
  clearTimeout(stallTimer);
  const response = handleRequest(request);
  // An unresponsive parent process must not keep the file locked.
  if (openFile?.database.isTransaction)
    stallTimer = setTimeout(() => process.kill(process.pid, 'SIGKILL'), Number(stalledTimeoutMs));
  process.send!(response);
});

function handleRequest(request: ProcessRequest): ProcessResponse {
  try {
    return executeRequest(request);
  } catch (error) {
    const { message, errcode } = error as Error & { errcode?: number };
    return { error: { message, code: errcode } };
  }
}

function executeRequest(request: ProcessRequest): ProcessResponse {
  if (request === 'more') return readNextRows();
  if (request === 'reset') {
    closeDatabase();
    return {};
  }
  const statement = getDatabase().prepare(request.sql);
  // SQLite would treat an unbound parameter as NULL. `expandedSQL` shows it as such, and so differs from `sourceSQL`.
  if (request.needsImages && statement.expandedSQL !== statement.sourceSQL)
    throw Object.assign(new Error('Parameters are written as @name, not as ?, :name or $name'), {
      errcode: SQLITE_ERROR,
    });
  const columns = statement.columns().map(({ name, type }) => ({ name, type }));
  if (columns.length === 0) return { affectedRowCount: Number(statement.run().changes) };
  const formatValue = request.needsImages ? formatImage : formatText;
  const rows = statement.iterate() as Iterator<unknown> as Iterator<SqliteValue[]>;
  cursor = { statement, changesBefore: getTotalChanges(), rows, formatValue, rowCount: 0 };
  return { columns, ...readNextRows() };
}

function getTotalChanges(): bigint {
  return openFile!.database.prepare('SELECT total_changes()').get()![0] as bigint;
}

function readNextRows(): ProcessResponse {
  const rows: RowImage[] = [];
  for (let size = 0; size < CHARACTERS_PER_RESPONSE;) {
    const nextRow = readNextRow();
    if (nextRow.done)
      return { rows, affectedRowCount: getTotalChanges() > cursor!.changesBefore ? cursor!.rowCount : undefined };
    cursor!.rowCount++;
    const row = nextRow.value.map(cursor!.formatValue);
    for (const text of row) size += (text?.length ?? 0) + 1;
    rows.push(row);
  }
  return { rows, hasMore: true };
}

function readNextRow(): IteratorResult<SqliteValue[]> {
  try {
    return cursor!.rows.next();
  } catch (error) {
    // A statement that failed with SQLITE_BUSY stays open, and would keep later statements from releasing the file
    // lock.
    cursor!.rows.return!();
    throw error;
  }
}

function getDatabase(): DatabaseSync {
  if (openFile?.database.isTransaction) return openFile.database;
  try {
    // If the file was replaced, an open connection would keep using the old one.
    const inode = statSync(path, { bigint: true }).ino;
    if (openFile?.inode === inode) return openFile.database;
    closeDatabase();
    openFile = { database: openDatabase(), inode };
    return openFile.database;
  } catch (error) {
    throw Object.assign(new Error(`Cannot open the database: ${(error as Error).message}`), {
      errcode: SQLITE_CANTOPEN,
    });
  }
}

function openDatabase(): DatabaseSync {
  // With `mode=rw`, a missing file is an error and is not created.
  const database = new DatabaseSync(`${pathToFileURL(path).href}?mode=rw`, {
    readBigInts: true,
    returnArrays: true,
    timeout: Number(stalledTimeoutMs),
  });
  try {
    if (database.prepare('PRAGMA encoding').get()![0] !== 'UTF-8') throw new Error('its text is not in UTF-8');
    // Only EXTRA syncs the directory when a commit deletes its journal.
    database.exec('PRAGMA synchronous = EXTRA; PRAGMA foreign_keys = ON');
  } catch (error) {
    database.close();
    throw error;
  }
  // SQLite's own conversions between REAL and text do not always round-trip.
  const functionOptions = { deterministic: true, directOnly: true, useBigIntArguments: true };
  database.function('kiwi_image', functionOptions, (value: SqliteValue) => formatImage(value));
  database.function(
    'kiwi_instant',
    functionOptions,
    (value: SqliteValue) => (typeof value === 'string' && toSortableInstant(value)) || value,
  );
  database.function('kiwi_real', functionOptions, (text) => Number(text));
  return database;
}

function closeDatabase(): void {
  openFile?.database.close();
  openFile = undefined;
}

/** Formats a value for a query. Queries select blobs as hex, so a byte array here is text. */
function formatText(value: SqliteValue): string | null {
  if (value === null) return null;
  return value instanceof Uint8Array ? Buffer.from(value).toString() : Object.is(value, -0) ? '-0' : String(value);
}

function formatImage(value: SqliteValue): string | null {
  if (value === null) return null;
  if (typeof value === 'bigint') return `i${value}`;
  if (typeof value === 'number') return `r${formatText(value)}`;
  return `${typeof value === 'string' ? 't' : 'b'}${Buffer.from(value).toString('hex')}`;
}
