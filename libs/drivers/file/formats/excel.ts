import { FabricError } from '#errors';
import type { Row, Workspace } from '../convert/workspace.ts';
import type { Cells, LayoutOptions, UploadedFile } from '../tables.ts';
import { writeGridCells } from '../text/grid.ts';
import { findHeader, HEAD_ROWS } from '../text/header.ts';
import { createMergeFiller } from './merged-cells.ts';
import { SheetProfile } from './sheet-profile.ts';
import { type SheetRow, type VerticalMerge, Workbook } from './workbook.ts';

export function readExcel(workspace: Workspace, file: UploadedFile, options: LayoutOptions): Promise<Cells> {
  return Workbook.withOpen(
    file,
    (workbook) =>
      readSheet(workspace, workbook, options).catch((error: unknown) => {
        if (!(error instanceof FabricError)) throw error;
        throw new FabricError(error.code, `Sheet "${options.sheet}": ${error.message}`, error);
      }),
    options.isLegacy,
  );
}

async function readSheet(workspace: Workspace, workbook: Workbook, options: LayoutOptions): Promise<Cells> {
  const merges: VerticalMerge[] = [];
  const batches = workbook.readRows(options.sheet!, options.isLegacy ? undefined : (merge) => merges.push(merge));
  const head: SheetRow[] = [];
  while (head.length < (options.headerRow ?? 0) + HEAD_ROWS) {
    const nextBatch = await batches.next();
    if (nextBatch.done) break;
    head.push(...nextBatch.value.filter(({ cells }) => cells.length > 0));
  }
  const header = findHeader(head.slice(0, (options.headerRow ?? 0) + HEAD_ROWS), options.headerRow);

  const profile = new SheetProfile(options);
  const firstRows = head.filter(({ number }) => number > header.number).map((row) => profile.addRow(row));
  async function* readBodyRows(): AsyncIterable<Row[]> {
    yield firstRows;
    for await (const rows of batches) yield rows.map((row) => profile.addRow(row));
  }
  let rows = await workspace.loadRows(readBodyRows(), header.cells.length);

  const dataMerges = merges.filter(({ firstRow }) => firstRow > header.number);
  async function* readBodyRowsWithMerges(): AsyncIterable<Row[]> {
    const fillRow = createMergeFiller(dataMerges);
    for await (const batch of workbook.readRows(options.sheet!)) {
      yield batch.filter(({ number }) => number > header.number).map((row) => fillRow(row).cells);
    }
  }
  if (dataMerges.length > 0) rows = await workspace.loadRows(readBodyRowsWithMerges(), header.cells.length);
  const cells = await writeGridCells(workspace, { header: header.cells, firstRows }, rows, options);
  return { ...cells, fields: cells.fields.map((field) => profile.describeField(field)) };
}
