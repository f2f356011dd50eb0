import type { Column, ColumnType } from '#connector';
import { type SystemView, toSqlType } from '#tsql';

/** A table or a virtual table as `INFORMATION_SCHEMA` lists it. */
export interface ListedTable {
  readonly name: string;
  /** Null for a virtual table. */
  readonly dataSourceName: string | null;
  readonly isView: boolean;
  readonly listColumns: () => readonly Pick<Column, 'name' | 'type' | 'precision' | 'scale' | 'isNullable'>[];
}

interface TypeDescription {
  readonly name: string;
  readonly maxLength?: number;
  readonly precision?: number;
  readonly scale?: number;
  readonly timePrecision?: number;
}

const UNLIMITED_LENGTH = -1;
/** The T-SQL type that each catalog type acts as. */
const TYPE_DESCRIPTIONS: Record<ColumnType, TypeDescription> = {
  string: { name: 'varchar', maxLength: UNLIMITED_LENGTH },
  Json: { name: 'nvarchar', maxLength: UNLIMITED_LENGTH },
  Binary: { name: 'varbinary', maxLength: UNLIMITED_LENGTH },
  int: { name: 'int', precision: 10, scale: 0 },
  long: { name: 'bigint', precision: 19, scale: 0 },
  decimal: { name: 'decimal' },
  float: { name: 'real', precision: 24 },
  double: { name: 'float', precision: 53 },
  bool: { name: 'bit' },
  Guid: { name: 'uniqueidentifier' },
  Date: { name: 'date', timePrecision: 0 },
  Time: { name: 'time', timePrecision: 6 },
  DateTime: { name: 'datetime', timePrecision: 6 },
};
const TABLE_COLUMN_TYPES = { TABLE_CATALOG: 'string', TABLE_SCHEMA: 'string', TABLE_NAME: 'string' } as const;

/** Returns the view of `INFORMATION_SCHEMA` that the qualified `name` refers to, if any. */
export function findSystemView(name: string, listTables: () => readonly ListedTable[]): SystemView | undefined {
  switch (name.toUpperCase()) {
    case 'INFORMATION_SCHEMA.TABLES':
      return {
        columnTypes: { ...TABLE_COLUMN_TYPES, TABLE_TYPE: 'string' },
        rows: listTables().map((table) => [...getNameParts(table), table.isView ? 'VIEW' : 'BASE TABLE']),
      };
    case 'INFORMATION_SCHEMA.COLUMNS':
      return {
        columnTypes: {
          ...TABLE_COLUMN_TYPES,
          COLUMN_NAME: 'string',
          ORDINAL_POSITION: 'int',
          COLUMN_DEFAULT: 'string',
          IS_NULLABLE: 'string',
          DATA_TYPE: 'string',
          CHARACTER_MAXIMUM_LENGTH: 'int',
          NUMERIC_PRECISION: 'int',
          NUMERIC_SCALE: 'int',
          DATETIME_PRECISION: 'int',
        },
        rows: listTables().flatMap(listColumnRows),
      };
    default:
      return undefined;
  }
}

function getNameParts({ dataSourceName, name }: ListedTable): (string | null)[] {
  return [dataSourceName, 'dbo', name];
}

function listColumnRows(table: ListedTable): SystemView['rows'] {
  return table.listColumns().map((column, index) => {
    const type = TYPE_DESCRIPTIONS[column.type];
    const { precision = null, scale = null } = column.type === 'decimal' ? toSqlType(column) : type;
    return [
      ...getNameParts(table),
      column.name,
      index + 1,
      null,
      column.isNullable ? 'YES' : 'NO',
      type.name,
      type.maxLength ?? null,
      precision,
      scale,
      type.timePrecision ?? null,
    ];
  });
}
