import { type Command, Option } from 'commander';
import type { StoredFile } from '#client';
import { formatBytes, formatSheets } from '#client/formatting';
import { addCommand, addCommandGroup, createRepeatableOption, withSession } from '../define.ts';
import { UsageError } from '../exit.ts';
import type { Output } from '../terminal/output.ts';
import { withProgressBar } from '../terminal/progress-bar.ts';
import { quoteShellArgument, formatLocalTime } from '../terminal/text.ts';
import { printColumns } from './capabilities.ts';

interface UploadOptions {
  readonly table?: string | false;
  readonly format?: StoredFile['format'];
  readonly option?: string[];
}

export function addFileCommands(fabric: Command): void {
  const file = addCommandGroup(fabric, 'file', 'files', 'Upload files and make them queryable');

  addCommand(file, 'upload <path>', 'Upload a file, and register it as a table', [
    'sales.csv',
    'report.xlsx --table q3 --option sheet=Q3',
    'events.zip --format Delta --no-table',
  ])
    .option('--table <name>', "the name of the table and its source (default: from the file's name)")
    .option('--no-table', 'upload the file without registering a table')
    .addOption(createFormatOption())
    .addOption(
      createRepeatableOption(
        '--option <name=value,...>',
        'delimiter, quoting, encoding, sheet, headerRow, dateFormat or decimalSeparator',
      ),
    )
    .action(
      withSession(async ({ client, input, out }, path: string, { table: tableName, format, option }: UploadOptions) => {
        if (tableName === false) {
          if (option) throw new UsageError('--option applies to the table, so it cannot be combined with --no-table.');
          return printUpload(
            out,
            await withProgressBar((onProgress) => client.uploadFile(path, { format, onProgress })),
          );
        }
        const options = input.parsePairs(option);
        const uploadedFile = await withProgressBar((onProgress) =>
          client.uploadTable(path, { tableName, format, options, onProgress }),
        );
        out.printResult(uploadedFile, () => {
          const name = uploadedFile.table.tableName;
          out.printLine(
            `Uploaded ${uploadedFile.file.originalName} (${formatBytes(uploadedFile.file.sizeBytes)}) as the table `,
            ['bold', name],
            '.',
          );
          if (uploadedFile.table.workbook) out.printLine(`Sheets: ${formatSheets(uploadedFile.table.workbook)}`);
          out.printLine();
          printColumns(out, uploadedFile.table);
          out.printNote(`\nTry: kiwi fabric query ${quoteShellArgument(`SELECT TOP 10 * FROM [${name}]`)}`);
        });
      }),
    );

  addCommand(file, 'copy <storage> <area> <path>', 'Create an upload from a file in a storage area', [
    'drop sales 2030/may.csv',
  ])
    .addOption(createFormatOption())
    .action(
      withSession(
        async ({ client, out }, storageId: string, areaId: string, relativePath: string, { format }: UploadOptions) => {
          printUpload(out, await client.createFile({ storageId, areaId, relativePath, format }));
        },
      ),
    );

  addCommand(file, 'list', 'List the uploads', ['']).action(
    withSession(async ({ client, out }) => {
      out.printList(await client.listFiles(), {
        ID: ({ fileId }) => fileId,
        NAME: ({ originalName }) => originalName,
        SIZE: ({ sizeBytes }) => formatBytes(sizeBytes),
        UPLOADED: ({ uploadedAt }) => formatLocalTime(uploadedAt),
      });
    }),
  );

  addCommand(file, 'show <id>', "Show an upload's metadata", ['0194a6c2-7b1e-7c55-8a3d-5f0e9d2b41aa']).action(
    withSession(async ({ client, out }, id: string) => printUpload(out, await client.getFile(id))),
  );

  addCommand(file, 'remove <id>', 'Remove an upload', ['0194a6c2-7b1e-7c55-8a3d-5f0e9d2b41aa --with-tables'])
    .option('--with-tables', 'also remove the sources that read it, and their tables')
    .action(
      withSession(async ({ client, out }, id: string, { withTables }: { withTables?: boolean }) =>
        out.printMessage(await client.deleteFile(id, { withTables })),
      ),
    );
}

function createFormatOption(): Option {
  return new Option(
    '--format <format>',
    'Csv, Tsv, Json, Parquet, Excel, Avro, Delta or Iceberg (default: from the extension)',
  );
}

function printUpload(out: Output, file: StoredFile): void {
  out.printResult(file, () => out.printRecord(file));
}
