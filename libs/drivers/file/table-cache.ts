import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { FabricError } from '#errors';
import { getContentPath } from '#storage/upload-paths';
import { MAX_CONVERTER_PROCESSES, runConversionStep } from './convert/converter-pool.ts';
import type { PartCells } from './formats/union.ts';
import type { Sheet } from './formats/workbook.ts';
import { createDirectoryAtomically } from './atomic-directory.ts';
import { getReaderVersion, type ReadOptions } from './table-definition-format.ts';
import type { FileStore } from './store.ts';
import { decodeTypedTable, encodeTypedTable, RESULT_FILE } from './cache-format.ts';
import {
  type Cells,
  type DeclaredColumn,
  type LayoutOptions,
  type Partition,
  TABLE_FILE,
  type TypedTable,
  type UploadedFile,
  type WithPath,
} from './tables.ts';

/** A table with many parts leaves one converter process free for other tables. */
const MAX_CONCURRENT_PARTS = MAX_CONVERTER_PROCESSES - 1;

/** One file of a multi-file table. */
interface Part {
  readonly cache: TableCache;
  readonly partition: Partition;
}

const pendingEntries = new Map<string, Promise<void>>();

/**
 * The cache of tables converted from one file, or from `parts`. Each entry is a subdirectory of `directory`, named by a
 * hash of the conversion's inputs.
 */
export class TableCache {
  readonly file: UploadedFile;

  constructor(
    private readonly store: FileStore,
    private readonly directory: string,
    file: Pick<UploadedFile, 'name' | 'format' | 'remote'>,
    private readonly parts?: readonly Part[],
  ) {
    this.file = { ...file, path: getContentPath(directory), maxUnpackedBytes: store.maxUnpackedBytes };
  }

  listSheets(): Promise<Sheet[]> {
    if (this.parts) return this.parts[0]!.cache.listSheets();
    return this.getOrCreateEntry(this.getEntryName('sheets'), (stagingDirectory) =>
      runConversionStep('sheets', this.store, stagingDirectory, this.file),
    );
  }

  /** Returns the untyped cells of the table. Aborting `signal` stops further parts from being read. */
  async getCells(options: ReadOptions, signal?: AbortSignal): Promise<WithPath<Cells>> {
    const { dateFormat: _date, decimalSeparator: _decimal, concurrency: _concurrency, ...layout } = options;
    const { store, file, parts } = this;
    const entry = this.getEntryName('cells', layout);
    // Runs outside `getOrCreateEntry`, whose promise other queries share and which `signal` must not abort.
    const partCells =
      parts && !existsSync(join(this.directory, entry)) ? await readPartCells(parts, layout, signal) : [];
    const cells = await this.getOrCreateEntry(entry, (stagingDirectory) =>
      parts
        ? runConversionStep('union', store, stagingDirectory, partCells)
        : runConversionStep('cells', store, stagingDirectory, file, layout),
    );
    return { ...cells, path: cells.isInPlace ? this.file.path : join(this.directory, entry, TABLE_FILE) };
  }

  /** Returns the table with `declaredColumns` or, without them, with every column and its inferred type. */
  async getTypedTable(
    options: ReadOptions,
    declaredColumns?: readonly DeclaredColumn[],
    signal?: AbortSignal,
  ): Promise<WithPath<TypedTable>> {
    const cells = await this.getCells(options, signal);
    const getTypedEntryName = (columns?: readonly DeclaredColumn[]): string =>
      this.getEntryName(
        'typed',
        options,
        columns?.map(({ name, type, precision, scale }) => [name, type, precision, scale]),
      );
    const entry = getTypedEntryName(declaredColumns);
    const table = await this.getOrCreateEntry(entry, async (stagingDirectory) => ({
      ...encodeTypedTable(
        await runConversionStep('typed', this.store, stagingDirectory, cells, options, declaredColumns),
      ),
      entry,
    }));
    // Queries request the columns with their inferred precision and scale, so the table is also cached under that key.
    if (getTypedEntryName(table.columns) !== entry)
      await this.getOrCreateEntry(getTypedEntryName(table.columns), async () => table);
    return {
      ...decodeTypedTable(table),
      path: table.isInPlace ? cells.path : join(this.directory, table.entry, TABLE_FILE),
    };
  }

  private getEntryName(step: string, { isLegacy, ...options }: ReadOptions = {}, columns?: unknown): string {
    const settings = Object.entries(options).sort(([a], [b]) => a.localeCompare(b));
    const key = JSON.stringify([getReaderVersion({ isLegacy }), this.file.format, settings, columns]);
    return `${step}-${hash('sha256', key).slice(0, 32)}`;
  }

  private async getOrCreateEntry<T>(entry: string, createResult: (stagingDirectory: string) => Promise<T>): Promise<T> {
    const target = join(this.directory, entry);
    if (!pendingEntries.has(target) && !existsSync(target)) {
      const writeResult = async (stagingDirectory: string): Promise<void> =>
        writeFile(join(stagingDirectory, RESULT_FILE), JSON.stringify(await createResult(stagingDirectory)));
      pendingEntries.set(
        target,
        createDirectoryAtomically(this.store.uploadDirectory, target, writeResult).finally(() =>
          pendingEntries.delete(target),
        ),
      );
    }
    await pendingEntries.get(target);
    return JSON.parse(await readFile(join(target, RESULT_FILE), 'utf8')) as T;
  }
}

function readPartCells(parts: readonly Part[], layout: LayoutOptions, signal?: AbortSignal): Promise<PartCells[]> {
  const limitConcurrency = pLimit(MAX_CONCURRENT_PARTS);
  const readPart = async ({ cache, partition }: Part): Promise<PartCells> => {
    signal?.throwIfAborted();
    const cells = await cache.getCells(layout).catch((error: unknown) => {
      if (!(error instanceof FabricError) || error.message.includes(cache.file.name)) throw error;
      throw new FabricError(error.code, `"${cache.file.name}": ${error.message}`, error);
    });
    return { ...cells, partition };
  };
  return limitConcurrency.map(parts, readPart).finally(() => limitConcurrency.clearQueue());
}
