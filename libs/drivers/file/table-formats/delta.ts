import { listCellColumns, type Row, type Workspace } from '../convert/workspace.ts';
import { formatAvroValue } from '../formats/avro.ts';
import { writeTypedCells } from '../formats/parquet.ts';
import type { Cells, UploadedFile } from '../tables.ts';
import {
  buildDataFilesSql,
  type DataFile,
  type TableField,
  type TableFieldType,
  toPrimitiveDuckType,
} from './data-files.ts';
import { readDeletedPositions } from './deletion-vectors.ts';
import { replayLog } from './delta-log.ts';
import { TableDirectory, withEntries } from './table-directory.ts';

type DeltaType =
  | string
  | { readonly type: 'struct'; readonly fields: readonly DeltaField[] }
  | { readonly type: 'array'; readonly elementType: DeltaType }
  | { readonly type: 'map'; readonly keyType: DeltaType; readonly valueType: DeltaType };

interface DeltaField {
  readonly name: string;
  readonly type: DeltaType;
  readonly metadata?: { 'delta.columnMapping.id'?: number; 'delta.columnMapping.physicalName'?: string };
}

export function readDelta(workspace: Workspace, file: UploadedFile): Promise<Cells> {
  return withEntries(file, async (entries) => {
    const directory = new TableDirectory(
      entries,
      workspace,
      /^(.*\/|)_delta_log\/\d{20}\.[^/]+$/,
      '"_delta_log" directory',
    );
    const { metadata, files } = await replayLog(workspace, directory);
    const mapping = metadata.configuration?.['delta.columnMapping.mode'] ?? 'none';
    const schema = JSON.parse(metadata.schemaString) as { fields: DeltaField[] };
    const fields = schema.fields.map((field) => toTableField(field, mapping));

    const dataFiles: DataFile[] = [];
    for (const { path, partitionValues } of files) {
      const values = new Map(Object.entries(partitionValues ?? {}));
      // The protocol reads an empty partition value as null, for every type.
      const constants = fields.map(({ storedNames, type }) => {
        const value = values.get(storedNames[0]!) || null;
        return value && type === 'BLOB' ? formatAvroValue(decodeBinaryPartition(value)) : value;
      });
      dataFiles.push({ path: await directory.extractFile(decodeURIComponent(path)), constants });
    }
    async function* readDeletions(): AsyncIterable<Row[]> {
      for (const [index, { deletionVector }] of files.entries()) {
        if (!deletionVector) continue;
        yield Array.from(await readDeletedPositions(directory, deletionVector), (rowIndex) => [
          dataFiles[index]!.path,
          String(rowIndex),
        ]);
      }
    }
    const deletedPositions = await workspace.loadRows(readDeletions(), 2);
    // A partition column takes its value from the log, even if a data file also has the column.
    const lookupFields = fields.map((field) =>
      metadata.partitionColumns.includes(field.name) ? { ...field, id: undefined, storedNames: [] } : field,
    );
    const select = `SELECT ${listCellColumns(fields.length)
      .map((column) => `data.${column}`)
      .join(', ')}
      FROM ${await buildDataFilesSql(workspace, dataFiles, lookupFields)} AS data
      ANTI JOIN ${deletedPositions.relation} AS deleted ON deleted.c0 = data.path AND CAST(deleted.c1 AS BIGINT) = data.position
      ORDER BY data.path, data.position`;
    return writeTypedCells(
      workspace,
      select,
      fields.map(({ name }) => name),
    );
  });
}

/** delta-rs writes each byte as a six-character escape such as `\u00FF`. Spark writes the bytes as UTF-8 text. */
function decodeBinaryPartition(value: string): Buffer {
  return /^(\\u00[\da-f]{2})+$/i.test(value) ? Buffer.from(value.replaceAll('\\u00', ''), 'hex') : Buffer.from(value);
}

function toTableField({ name, type, metadata = {} }: DeltaField, mapping: string): TableField {
  return {
    name,
    type: toTableFieldType(type, mapping),
    id: mapping === 'id' ? metadata['delta.columnMapping.id'] : undefined,
    storedNames: [mapping === 'none' ? name : (metadata['delta.columnMapping.physicalName'] ?? name)],
  };
}

function toTableFieldType(type: DeltaType, mapping: string): TableFieldType {
  if (typeof type === 'string') return toPrimitiveDuckType(type, 'Delta');
  if (type.type === 'struct') return { fields: type.fields.map((field) => toTableField(field, mapping)) };
  if (type.type === 'array') return { element: toTableFieldType(type.elementType, mapping) };
  return { key: toTableFieldType(type.keyType, mapping), value: toTableFieldType(type.valueType, mapping) };
}
