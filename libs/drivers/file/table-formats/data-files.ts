import { quoteName, quoteText } from '#connector';
import type { Row, Workspace } from '../convert/workspace.ts';
import { createUnsupportedFeatureError, quoteExcerpt } from '../errors.ts';
import { buildReadParquetSql } from '../sql.ts';

/** A DuckDB type, or a nested type whose fields are resolved separately in each data file. */
export type TableFieldType =
  | string
  | { readonly fields: readonly TableField[] }
  | { readonly element: TableFieldType }
  | { readonly key: TableFieldType; readonly value: TableFieldType };

export interface TableField {
  readonly name: string;
  readonly type: TableFieldType;
  /** The field id, which identifies the field in a file that has ids, even after a rename. */
  readonly id?: number;
  /** The names under which a file without field ids may store the field. */
  readonly storedNames: readonly string[];
}

export interface DataFile {
  /** The local path. */
  readonly path: string;
  /** The partition value of each field, by index. It is used if the file lacks the field. */
  readonly constants: Row;
  /** Extra values that each row of the file gets in the column `tags`. */
  readonly tags?: readonly string[];
}

interface ParquetNode {
  readonly name: string;
  readonly id: number | null;
  readonly children: readonly ParquetNode[];
}

interface SchemaRow {
  readonly name: string;
  readonly id: number | null;
  readonly size: number | null;
}

/**
 * Builds a relation over Parquet `files` that may have different schema versions. It has the columns `c0`, `c1`… for
 * `fields`, and `path`, `position` and `tags`.
 */
export async function buildDataFilesSql(
  workspace: Workspace,
  files: readonly DataFile[],
  fields: readonly TableField[],
  checkIds: (hasIds: boolean) => void = () => {},
): Promise<string> {
  const fileMetadata = await workspace.loadRows(
    [files.map(({ path, tags = [], constants }) => [path, JSON.stringify(tags), ...constants])],
    fields.length + 2,
  );
  const nullColumns = fields.map(
    ({ type }, index) => `CAST(NULL AS ${typeof type === 'string' ? type : 'JSON'}) AS c${index}`,
  );
  const selects = (await groupBySchema(workspace, files)).map(({ root, paths }) => {
    checkIds(root.children.some(({ id }) => id !== null));
    // Columns are aliased by index, so that a column of the file cannot shadow a virtual column of DuckDB.
    const aliases = root.children.map((_, index) => `s${index}`);
    const items = fields.map((field, index) => {
      const child = findChildNode(field, root);
      const constant = typeof field.type === 'string' ? `CAST(about.c${index + 2} AS ${field.type})` : 'NULL';
      return `${child ? buildValueSql(aliases[root.children.indexOf(child)]!, field.type, child) : constant} AS c${index}`;
    });
    return `SELECT about.c0 AS path, data.file_row_number AS position, CAST(CAST(about.c1 AS JSON) AS VARCHAR[]) AS tags, ${items.join(', ')}
      FROM ${buildReadParquetSql(paths)} AS data(${aliases.join(', ')}) JOIN ${fileMetadata.relation} AS about ON about.c0 = data.filename`;
  });
  const emptyRelationSql = `SELECT '' AS path, 0 AS position, [''] AS tags, ${nullColumns.join(', ')} WHERE false`;
  return `(${selects.join(' UNION ALL ') || emptyRelationSql})`;
}

async function groupBySchema(
  workspace: Workspace,
  files: readonly DataFile[],
): Promise<{ root: ParquetNode; paths: string[] }[]> {
  if (files.length === 0) return [];
  const groups = await workspace.query<{ nodes: SchemaRow[]; paths: string[] }>(
    `SELECT nodes, list(file_name) AS paths FROM (
       SELECT file_name, list({name: name, id: field_id::INT, size: num_children::INT, type: duckdb_type} ORDER BY column_id) AS nodes
       FROM parquet_schema([${[...new Set(files.map(({ path }) => quoteText(path)))].join(', ')}]) GROUP BY ALL
     ) GROUP BY ALL`,
  );
  return groups.map(({ nodes, paths }) => ({ root: buildSchemaTree(nodes.values()), paths }));
}

/** Parquet lists its schema depth first. */
function buildSchemaTree(nodes: Iterator<SchemaRow>): ParquetNode {
  const { name, id, size } = nodes.next().value as SchemaRow;
  return { name, id, children: Array.from({ length: size ?? 0 }, () => buildSchemaTree(nodes)) };
}

function findChildNode({ id, storedNames }: TableField, { children }: ParquetNode): ParquetNode | undefined {
  const names = storedNames.map((name) => name.toLowerCase());
  return children.find((child) =>
    id === undefined || child.id === null ? names.includes(child.name.toLowerCase()) : child.id === id,
  );
}

function buildValueSql(sql: string, type: TableFieldType, node: ParquetNode, depth = 0): string {
  if (typeof type === 'string') return `CAST(${sql} AS ${type})`;
  if ('fields' in type) {
    const members = type.fields.map((field) => {
      const child = findChildNode(field, node);
      const value = child ? buildValueSql(`(${sql}).${quoteName(child.name)}`, field.type, child, depth) : 'NULL';
      return `${quoteName(field.name)} := ${value}`;
    });
    return `if(${sql} IS NULL, NULL, struct_pack(${members.join(', ')}))`;
  }
  const repeatedNode = node.children[0] ?? node;
  const item = `item${depth}`;
  if ('element' in type) {
    // Lists of the older two-level form have no group between the list and its element.
    const isWrapper = repeatedNode.children.length === 1 && !/^array$|_tuple$/.test(repeatedNode.name);
    const element = buildValueSql(item, type.element, isWrapper ? repeatedNode.children[0]! : repeatedNode, depth + 1);
    return `list_transform(${sql}, lambda ${item}: ${element})`;
  }
  const key = buildValueSql(`${item}.key`, type.key, repeatedNode.children[0]!, depth + 1);
  const value = buildValueSql(`${item}.value`, type.value, repeatedNode.children[1]!, depth + 1);
  return `map_from_entries(list_transform(map_entries(${sql}), lambda ${item}: {key: ${key}, value: ${value}}))`;
}

/** Returns the DuckDB type of a Delta or Iceberg type `name`, such as `long` or `decimal(9, 2)`. */
export function toPrimitiveDuckType(name: string, format: string): string {
  if (/^decimal\(\d+, ?\d+\)$/.test(name)) return name.toUpperCase();
  const type = PRIMITIVE_TYPES.get(name.replace(/^fixed\[\d+]$/, 'binary'));
  if (!type) throw createUnsupportedFeatureError(`the ${format} type ${quoteExcerpt(name)}`);
  return type;
}

const PRIMITIVE_TYPES = new Map(
  Object.entries({
    boolean: 'BOOLEAN',
    byte: 'INTEGER',
    short: 'INTEGER',
    int: 'INTEGER',
    integer: 'INTEGER',
    long: 'BIGINT',
    float: 'FLOAT',
    double: 'DOUBLE',
    string: 'VARCHAR',
    void: 'VARCHAR',
    binary: 'BLOB',
    uuid: 'UUID',
    date: 'DATE',
    time: 'TIME',
    timestamp: 'TIMESTAMP',
    timestamptz: 'TIMESTAMP',
    timestamp_ntz: 'TIMESTAMP',
  }),
);
