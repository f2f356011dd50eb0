import { dirname } from 'node:path';
import { FabricError, getErrorMessage } from '#errors';
import type { FileFormat } from '#storage/upload-paths';
import { readAvro } from '../formats/avro.ts';
import { readDelimited } from '../formats/delimited.ts';
import { readExcel } from '../formats/excel.ts';
import { readJson } from '../formats/json.ts';
import { readParquetFile } from '../formats/parquet.ts';
import { assertFormatSignature } from '../formats/signature.ts';
import { unionParts } from '../formats/union.ts';
import { type Sheet, Workbook } from '../formats/workbook.ts';
import { readDelta } from '../table-formats/delta.ts';
import { readIceberg } from '../table-formats/iceberg.ts';
import { createUnreadableFileError } from '../errors.ts';
import type { Cells, LayoutOptions, UploadedFile } from '../tables.ts';
import { convertColumnTypes } from '../type-inference/convert-types.ts';
import type { Workspace } from './workspace.ts';

type Reader = (workspace: Workspace, file: UploadedFile, options: LayoutOptions) => Promise<Cells>;

const READERS: Record<FileFormat, Reader> = {
  Csv: readDelimited,
  Tsv: readDelimited,
  Json: readJson,
  Parquet: readParquetFile,
  Excel: readExcel,
  Avro: readAvro,
  Delta: readDelta,
  Iceberg: readIceberg,
};

/** The conversion steps that a child process can run. The keys are also the prefixes of cache entry names. */
export const STEPS = {
  sheets: (_workspace: Workspace, file: UploadedFile): Promise<Sheet[]> =>
    runReader(file, () => Workbook.withOpen(file, (workbook) => workbook.listSheets())),
  cells: (workspace: Workspace, file: UploadedFile, options: LayoutOptions): Promise<Cells> =>
    runReader(file, () => READERS[file.format](workspace, file, options)),
  union: unionParts,
  typed: convertColumnTypes,
};

/**
 * Calls `read`, and reports any parser error as `UNREADABLE_FILE`. System errors, such as a full disk, are rethrown.
 */
async function runReader<T>(file: UploadedFile, read: () => Promise<T>): Promise<T> {
  try {
    if (!file.remote) await assertFormatSignature(file);
    return await read();
  } catch (error) {
    const [cause = ''] = getErrorMessage(error).split('\n');
    const isSystemError = (error as NodeJS.ErrnoException).syscall || /No space left|^Out of Memory/.test(cause);
    if (error instanceof FabricError || isSystemError) throw error;
    const filesDirectory = dirname(dirname(dirname(file.path)));
    const redactedCause = cause.replaceAll(filesDirectory, '\0').replace(/\0[^\s'"]*/g, file.name);
    throw createUnreadableFileError(
      `"${file.name}" is damaged, or is not in the format ${file.format}: ${redactedCause.slice(0, 300)}`,
    );
  }
}
