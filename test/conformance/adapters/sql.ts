import { type Json, type JsonObject, stringifyJson } from '#json';
import type { TableFixture } from '../fixtures.ts';
import { type SourceFixture, createEnvironment } from '../adapter.ts';
import type { SqlSuite } from '../sql-adapter.ts';
import { buildTypesTableSql } from '../writes.ts';

const TYPES: Record<string, string> = { int: 'int', long: 'bigint', string: 'varchar(20)', Json: 'json' };

const toSqlLiteral = (value: Json) =>
  typeof value === 'string' ? `'${value}'` : typeof value === 'boolean' ? `'${Number(value)}'` : stringifyJson(value);

function buildInsertSql({ name, columns, rows }: TableFixture) {
  const values = rows.map((row) => `(${columns.map((column) => toSqlLiteral(row[column.name] ?? null)).join()})`);
  return `INSERT INTO ${name} VALUES ${values.join()}`;
}

/** Returns the test environment in which the shared tests run on a SQL database. */
export function createSqlEnvironment({ adapter, createDatabase, getServer, closeAfterTest }: SqlSuite) {
  function buildSchemaSql(table: TableFixture) {
    const { name, columns, rows } = table;
    if (name === 'slow') return adapter.sql.slowView;
    if (name === 'kinds') return buildTypesTableSql(adapter.samples);
    const columnsSql = columns.map((column) => `${column.name} ${TYPES[column.type]}`).join();
    const createSql = name === 'things' ? adapter.sql.things : `CREATE TABLE ${name} (${columnsSql}, PRIMARY KEY (id))`;
    return rows.length > 0 ? `${createSql}; ${buildInsertSql(table)}` : createSql;
  }

  async function load(tables: readonly TableFixture[]): Promise<SourceFixture> {
    const db = await createDatabase(tables.map(buildSchemaSql).join('; '));
    // Samples have no literals that every database reads.
    for (const { name, rows } of tables) if (name === 'kinds' && rows.length > 0) await db.insert(name, rows);
    const buildAssignments = (fields: JsonObject) =>
      Object.entries(fields).map(([name, value]) => `${name} = ${toSqlLiteral(value)}`);
    return {
      source: { connectionStringTemplate: db.url },
      dump: (table) => db.client.dump(table),
      readNumbers: async (table, column) =>
        (await db.query(`SELECT ${column} AS n FROM ${table} ORDER BY id`)).map(({ n }) => n),
      insertRow: (table, row) =>
        db.query(
          `INSERT INTO ${table} (${Object.keys(row).join()}) VALUES (${Object.values(row).map(toSqlLiteral).join()})`,
        ),
      updateRow: (table, id, fields) =>
        db.query(`UPDATE ${table} SET ${buildAssignments(fields).join()} WHERE id = ${id}`),
      deleteRow: (table, id) => db.query(`DELETE FROM ${table} WHERE id = ${id}`),
      isReading: () => getServer().isRunning(db.client, 'slow'),
      makeUnreachable: () => getServer().makeUnreachable(db.url),
    };
  }
  return createEnvironment(adapter, load, closeAfterTest);
}
