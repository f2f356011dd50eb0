import { stringifyJson } from '#json';
import { listCellColumns, type Workspace } from '../convert/workspace.ts';
import { formatAvroValue } from '../formats/avro.ts';
import { writeTypedCells } from '../formats/parquet.ts';
import { createUnsupportedFeatureError } from '../errors.ts';
import type { Cells, UploadedFile } from '../tables.ts';
import {
  buildDataFilesSql,
  type DataFile,
  type TableField,
  type TableFieldType,
  toPrimitiveDuckType,
} from './data-files.ts';
import {
  type IcebergField,
  type IcebergType,
  listLiveFiles,
  type LiveFile,
  readLatestMetadata,
  type TableMetadata,
  toTableRelativePath,
} from './iceberg-metadata.ts';
import { TableDirectory, withEntries } from './table-directory.ts';

interface MappedName {
  readonly 'field-id'?: number;
  readonly names: readonly string[];
  readonly fields?: readonly MappedName[];
}

const POSITION_DELETE: readonly TableField[] = [
  { name: 'file_path', type: 'VARCHAR', storedNames: ['file_path'] },
  { name: 'pos', type: 'BIGINT', storedNames: ['pos'] },
];

/**
 * SQL for the tags of each file's rows. A delete file of an unpartitioned spec has an empty partition tag, and applies
 * to every partition.
 */
const [METADATA_PATH_SQL, SEQUENCE_NUMBER_SQL, PARTITION_SQL] = ['tags[1]', 'tags[2]::BIGINT', 'tags[3]'];

export function readIceberg(workspace: Workspace, file: UploadedFile): Promise<Cells> {
  return withEntries(file, async (entries) => {
    const marker = /^(.*\/|)metadata\/[^./][^/]*\.metadata\.json(\.gz)?$/;
    const directory = new TableDirectory(entries, workspace, marker, '"metadata" directory of an Iceberg table');
    const metadata = await readLatestMetadata(directory, file.maxUnpackedBytes);
    const table = new IcebergTable(workspace, directory, metadata);
    return table.read(await listLiveFiles(directory, metadata, file.maxUnpackedBytes));
  });
}

class IcebergTable {
  /** The name mapping, for data files that predate the table's migration to Iceberg and have no field ids. */
  private readonly namesById = new Map<number | undefined, readonly string[]>();

  constructor(
    private readonly workspace: Workspace,
    private readonly directory: TableDirectory,
    private readonly metadata: TableMetadata,
  ) {
    const mappedNames = JSON.parse(metadata.properties?.['schema.name-mapping.default'] ?? '[]') as MappedName[];
    for (const entry of mappedNames) {
      this.namesById.set(entry['field-id'], entry.names);
      mappedNames.push(...(entry.fields ?? []));
    }
  }

  async read(files: readonly LiveFile[]): Promise<Cells> {
    const { schema, schemas = [schema!], 'current-schema-id': currentId } = this.metadata;
    const currentFields = (schemas.find((candidate) => candidate['schema-id'] === currentId) ?? schema!).fields;
    const filterByContent = (content: LiveFile['content']): LiveFile[] =>
      files.filter((file) => file.content === content);

    // A delete still applies after the column that it compares has been dropped.
    const ids = [
      ...new Set([...currentFields.map(({ id }) => id), ...files.flatMap(({ equalityIds }) => equalityIds)]),
    ];
    const fieldsById = new Map(
      [...schemas.flatMap(({ fields }) => fields), ...currentFields].map((field) => [field.id, field]),
    );
    const getField = (id: number): TableField => {
      if (!fieldsById.has(id)) throw createUnsupportedFeatureError('equality deletes on a nested field');
      return this.toTableField(fieldsById.get(id)!);
    };

    const joins = [
      `ANTI JOIN ${await this.buildFilesSql(filterByContent('positionDeletes'), POSITION_DELETE)} AS deleted
        ON deleted.c0 = data.${METADATA_PATH_SQL} AND deleted.c1 = data.position AND deleted.${SEQUENCE_NUMBER_SQL} >= data.${SEQUENCE_NUMBER_SQL}`,
    ];
    const equalityDeletes = filterByContent('equalityDeletes');
    for (const [index, key] of [...new Set(equalityDeletes.map(({ equalityIds }) => equalityIds.join()))].entries()) {
      const group = equalityDeletes.filter(({ equalityIds }) => equalityIds.join() === key);
      const comparedIds = group[0]!.equalityIds;
      const alias = `deleted${index}`;
      const conditions = comparedIds.map(
        (id, columnIndex) => `${alias}.c${columnIndex} IS NOT DISTINCT FROM data.c${ids.indexOf(id)}`,
      );
      joins.push(`ANTI JOIN ${await this.buildFilesSql(group, comparedIds.map(getField))} AS ${alias}
        ON ${conditions.join(' AND ')} AND ${alias}.${SEQUENCE_NUMBER_SQL} > data.${SEQUENCE_NUMBER_SQL} AND ${alias}.${PARTITION_SQL} IN ('', data.${PARTITION_SQL})`);
    }
    const select = `SELECT ${listCellColumns(currentFields.length)
      .map((column) => `data.${column}`)
      .join(', ')}
      FROM ${await this.buildFilesSql(filterByContent('data'), ids.map(getField))} AS data ${joins.join(' ')}
      ORDER BY data.${SEQUENCE_NUMBER_SQL}, data.path, data.position`;
    return writeTypedCells(
      this.workspace,
      select,
      currentFields.map(({ name }) => name),
    );
  }

  private async buildFilesSql(files: readonly LiveFile[], fields: readonly TableField[]): Promise<string> {
    const dataFiles: DataFile[] = [];
    for (const { metadataPath, sequence, specId, partition } of files) {
      const { 'partition-specs': specs, 'partition-spec': onlySpec = [] } = this.metadata;
      const spec = specs?.find((candidate) => candidate['spec-id'] === specId)?.fields ?? onlySpec;
      const isPartitioned = spec.some(({ transform }) => transform !== 'void');
      const constants = fields.map(({ id }) =>
        formatAvroValue(
          partition[
            spec.findIndex((candidate) => candidate['source-id'] === id && candidate.transform === 'identity')
          ] ?? null,
        ),
      );
      const path = await this.directory.extractFile(toTableRelativePath(metadataPath, this.metadata));
      dataFiles.push({
        path,
        constants,
        tags: [metadataPath, sequence, isPartitioned ? stringifyJson([specId, partition]) : ''],
      });
    }
    return buildDataFilesSql(this.workspace, dataFiles, fields, (hasIds) => {
      if (hasIds || this.namesById.size > 0 || fields === POSITION_DELETE) return;
      throw createUnsupportedFeatureError('data files with neither field ids nor a name mapping');
    });
  }

  private toTableField({ id, name, type }: IcebergField): TableField {
    return { id, name, type: this.toTableFieldType(type), storedNames: this.namesById.get(id) ?? [] };
  }

  private toTableFieldType(type: IcebergType): TableFieldType {
    if (typeof type === 'string') return toPrimitiveDuckType(type, 'Iceberg');
    if (type.type === 'struct') return { fields: type.fields.map((field) => this.toTableField(field)) };
    if (type.type === 'list') return { element: this.toTableFieldType(type.element) };
    return { key: this.toTableFieldType(type.key), value: this.toTableFieldType(type.value) };
  }
}
