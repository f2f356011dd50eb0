import { findByName, quoteName } from '#connector';
import { openDuckDb } from '#duckdb';
import { type BindOptions, bindSyntaxTree, toDuckDbType, emitQuery, parseStatement, toSqlType } from '#tsql';
import { buildCollation, listProbePairs } from '../../libs/drivers/base/collation-probe.ts';

const buildColumn = (name, type, size = {}) => ({ name, type, isNullable: true, ...size });

export function createCollation(locale, sensitivity) {
  const { compare } = new Intl.Collator(locale, { sensitivity });
  return buildCollation(listProbePairs().filter(([left, right]) => compare(left.trimEnd(), right) === 0))!;
}

const TABLES = [
  {
    name: 'films',
    columns: [
      buildColumn('id', 'int'),
      buildColumn('title', 'string', { collation: createCollation('en', 'base') }),
      buildColumn('swedish', 'string', { collation: createCollation('sv', 'base') }),
      buildColumn('accented', 'string', { collation: createCollation('en', 'accent') }),
      buildColumn('exact', 'string'),
    ],
    rows: `(1, 'DINOSAUR', 'dinosaur', 'dinosaur', 'dinosaur'), (2, 'Dinosaur ', 'Öl', 'Zoë', 'Dinosaur '),
      (3, 'éclair', 'ECLAIR', 'ZOË', 'b'), (4, 'ol', 'öl', 'zoe', 'B'), (5, NULL, 'ol', NULL, NULL)`,
  },
  {
    name: 'staff',
    columns: [
      buildColumn('id', 'int'),
      buildColumn('name', 'string'),
      buildColumn('team', 'string'),
      buildColumn('pay', 'decimal', { precision: 10, scale: 2 }),
      buildColumn('boss', 'int'),
      buildColumn('joined', 'DateTime'),
      buildColumn('active', 'bool'),
    ],
    rows: `(1, 'Ana', 'Ops', 90.50, NULL, '2019-03-31 08:15:00', true), (2, 'ben', 'Ops', 70, 1, '2020-02-29 23:59:59', false),
      (3, 'Zoë', 'Web', 70, 1, '2022-01-01', true), (4, 'Dev', 'web', 40.25, 3, '2023-07-09 13:05:07', NULL), (5, 'Eli', NULL, NULL, 4, NULL, true)`,
  },
  {
    name: 'sales',
    columns: [
      buildColumn('id', 'long'),
      buildColumn('seller', 'int'),
      buildColumn('units', 'int'),
      buildColumn('price', 'decimal'),
      buildColumn('year', 'int'),
    ],
    rows: '(1, 1, 2, 9.99, 2023), (2, 1, 5, 20, 2024), (3, 2, 4, 0.5, 2024), (4, 9, 4, 3, 2023)',
  },
];

const VIRTUAL_TABLES = [
  { name: 'well_paid', sql: 'SELECT id, name, pay FROM staff WHERE pay >= 70' },
  { name: 'top_sellers', sql: 'SELECT w.name, s.units FROM well_paid w JOIN sales s ON s.seller = w.id' },
  { name: 'chicken', sql: 'SELECT * FROM egg' },
  { name: 'egg', sql: 'SELECT *\nFROM chicken' },
];

export function createBindOptions(parameters = {}): BindOptions {
  const entries = [...TABLES, ...VIRTUAL_TABLES];
  return {
    lookup: (name) => findByName(entries, name),
    tableNames: () => entries.map(({ name }) => name),
    parameters,
    now: new Date('2025-05-06T07:08:09.120Z'),
  };
}

export function bindSql(sql, parameters = {}) {
  return bindSyntaxTree(parseStatement(sql), createBindOptions(parameters));
}

export const getScanTableName = (scan) => quoteName(scan.table);

/** Opens a DuckDB instance that contains `TABLES`. */
export async function openEngine() {
  const instance = await openDuckDb({ threads: '1' });
  const connection = await instance.connect();
  for (const { name, columns, rows } of TABLES) {
    const definitions = columns.map((column) => `${quoteName(column.name)} ${toDuckDbType(toSqlType(column))}`);
    await connection.run(`CREATE TABLE ${name} (${definitions.join(', ')}); INSERT INTO ${name} VALUES ${rows}`);
  }
  /**
   * Runs `query`, and returns its rows with `|` between columns and `;` between rows. Throws if DuckDB's result types
   * differ from the bound types.
   */
  const formatRows = async (query, getRelationSql = getScanTableName) => {
    const result = await connection.runAndReadAll(emitQuery(query, getRelationSql));
    const [actualTypes, declaredTypes] = [
      result.columnTypes().join(),
      query.columns.map((column) => toDuckDbType(column.column.type)).join(),
    ];
    if (actualTypes !== declaredTypes)
      throw new TypeError(`Bound as ${declaredTypes}, but DuckDB gives ${actualTypes}.`);
    return result
      .getRows()
      .map((row) => row.map((value) => String(value ?? 'NULL')).join('|'))
      .join(';');
  };
  const close = () => {
    connection.closeSync();
    instance.closeSync();
  };
  return {
    formatRows,
    close,
    run: async (sql, parameters?) => formatRows(bindSql(sql, parameters)),
  };
}

/** Parses lines of the form `sql => rows`. */
export function parseCases(table: string) {
  return table
    .trim()
    .split(/\n+/)
    .map((line) => line.trim().split(/ => ?/));
}
