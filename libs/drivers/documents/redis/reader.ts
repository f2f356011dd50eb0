import type { Column, Reader, ScanPlan, ScanRequest } from '#connector';
import { findEqualityFilter } from '../matching.ts';
import { BATCH_ROWS, createKeyLookupSupport, planScan, runScan, type Scan, type ScannedRow } from '../scan.ts';
import { splitIntoBatches } from '../store.ts';
import type { ReadLimits } from '../../base/deadline.ts';
import { decodeByteString, decodeRedisCell, KeyPattern, toBuffer } from './keys.ts';
import type { RedisCommand, RedisServer } from './server.ts';

/** Pushes down key lookups and projections. Redis can neither filter on a field nor sort. */
export class RedisReader implements Reader {
  constructor(
    private readonly sourceName: string,
    private readonly server: RedisServer,
  ) {}

  planScan(request: ScanRequest): ScanPlan {
    const pattern = new KeyPattern(request.table.sourceName);
    const hasIds = pattern.getFilteredIds(request.filters, request.table.columns) !== undefined;
    const scan = planScan(
      request,
      createKeyLookupSupport(hasIds ? findEqualityFilter(request.filters, pattern.column) : undefined),
    );
    const ids = pattern.getFilteredIds(scan.filters, scan.requiredColumns);
    const keys = ids
      ? `${ids.length} of ${pattern.sourceName}`
      : `SCAN MATCH ${decodeByteString(pattern.glob)} TYPE hash`;
    const fields = listFieldColumns(pattern, scan.requiredColumns).map(({ name }) => name);
    return {
      statement: fields.length === 0 ? keys : `${keys}; HMGET ${fields.join(' ')}`,
      filters: scan.filters,
      isProjected: true,
      isPaged: scan.paging !== undefined,
      fetch: (context) =>
        this.server.usageTracker.trackOperation(
          runScan(this.sourceName, scan, readRows(this.server, pattern, scan, context), context),
        ),
    };
  }
}

export async function* readRows(
  server: RedisServer,
  pattern: KeyPattern,
  { filters, requiredColumns }: Scan,
  limits: ReadLimits,
): AsyncGenerator<Required<ScannedRow>[]> {
  const fields = listFieldColumns(pattern, requiredColumns).map(({ name }) => name);
  const filteredIds = pattern.getFilteredIds(filters, requiredColumns);
  for await (const batch of filteredIds
    ? splitIntoBatches(filteredIds, BATCH_ROWS)
    : scanIds(server, pattern, limits)) {
    const ids = batch.filter((id) => pattern.buildKey(id));
    // HMGET returns only nulls for a missing key, as for a row of NULLs. HLEN before and after it tells them apart.
    const commands = ids.flatMap((id): RedisCommand[] => {
      const lengthCommand: RedisCommand = ['HLEN', pattern.buildKey(id)!];
      return [
        lengthCommand,
        fields.length === 0 ? lengthCommand : ['HMGET', pattern.buildKey(id)!, ...fields],
        lengthCommand,
      ];
    });
    const replies = await server.sendCommands(limits.deadline, commands);
    yield ids.flatMap((id, index) => {
      const [before, cells, after] = replies.slice(3 * index, 3 * index + 3) as [number?, (Buffer | null)[]?, number?];
      if (!before || !cells || !after) return [];
      const readField = (column: Column): ReturnType<ScannedRow['row']> =>
        column.name === pattern.column
          ? pattern.decodeId(id, column)
          : decodeRedisCell(cells[fields.indexOf(column.name)]?.toString('latin1'), column);
      return [{ id, row: readField }];
    });
  }
}

async function* scanIds(server: RedisServer, pattern: KeyPattern, limits: ReadLimits): AsyncGenerator<string[]> {
  for await (const keys of scanHashKeys(server, pattern.glob, limits)) yield keys.map((key) => pattern.extractId(key));
}

/** Yields each hash key that matches `glob` once, although SCAN may repeat keys. */
export async function* scanHashKeys(
  server: RedisServer,
  glob: string,
  { deadline, signal }: ReadLimits,
): AsyncGenerator<Buffer[]> {
  const seenKeys = new Set<string>();
  let cursor = '0';
  do {
    signal?.throwIfAborted();
    const [reply] = await server.sendCommands(deadline, [
      ['SCAN', cursor, 'MATCH', toBuffer(glob), 'COUNT', BATCH_ROWS, 'TYPE', 'hash'],
    ]);
    const [nextCursor, keys] = reply as [Buffer, Buffer[]];
    cursor = nextCursor.toString();
    const newKeys = keys.filter((key) => seenKeys.size < seenKeys.add(key.toString('latin1')).size);
    if (newKeys.length > 0) yield newKeys;
  } while (cursor !== '0');
}

function listFieldColumns({ column }: KeyPattern, columns: readonly Column[]): Column[] {
  return columns.filter(({ name }) => name !== column);
}
