import type { CatalogSnapshot, Source } from '#catalog';
import type { BaseTable, FetchContext, KeyedDocument } from '#connector';
import { FabricError } from '#errors';
import { type Json, type JsonObject, stringifyJson } from '#json';
import type { DataSnapshot } from './data-snapshot.ts';
import { createColumnFormat, DOCUMENT_FORMAT, encodeDocuments } from './row-format.ts';
import type { ComparedSource } from './test-scope.ts';

/** A database with this table is also Kiwi Fabric's own, whose tables every saga changes. */
const OWN_DATABASE_MARKER = 'kiwi_saga_log';

type ReadLimits = Pick<FetchContext, 'signal' | 'deadline'>;

/** Copies the contents of a test's sources to snapshots, without the tables and columns in `ignore`. */
export class SnapshotReader {
  /** The names at their sources of the tables that were compared or ignored. */
  readonly knownTables = new Set<string>();
  private readonly ignoredNames: ReadonlySet<string>;

  constructor(
    private readonly sources: readonly ComparedSource[],
    private readonly catalog: CatalogSnapshot,
    ignore: readonly string[],
  ) {
    this.ignoredNames = new Set(ignore.map((name) => name.toLowerCase()));
  }

  /** Whether `ignore` has one of `tableNames` or, with `column`, that column of it. */
  isIgnored(tableNames: readonly string[], column?: string): boolean {
    const suffix = column === undefined ? '' : `.${column}`;
    return tableNames.some((name) => this.ignoredNames.has(`${name}${suffix}`.toLowerCase()));
  }

  async readSources(snapshot: DataSnapshot, limits: ReadLimits): Promise<void> {
    for (const comparedSource of this.sources) {
      const { source } = comparedSource;
      if (source.connector.readAllDocuments) await this.readDocuments(snapshot, source, limits);
      else for (const table of await listTables(comparedSource)) await this.readTable(snapshot, source, table, limits);
    }
  }

  /** Lists the names of a table: those under which it is registered, and then those at its source. */
  private listNames(source: Source, name: string, sourceName?: string): string[] {
    const registeredTables = this.catalog.tables.filter(
      ({ schema, kind, source: { name: dataSource } }) =>
        dataSource === source.name &&
        kind === 'Table' &&
        (sourceName ? schema.sourceName === sourceName : schema.name === name),
    );
    const qualifiedNames = sourceName ? [sourceName, sourceName.replaceAll(/["`[\]]/g, '')] : [];
    const registeredNames = registeredTables.map((table) => table.name);
    // Differences use the first name, which should not be an alias if the table is also registered under its own.
    if (registeredNames.includes(name)) registeredNames.unshift(name);
    return [...registeredNames, name, ...qualifiedNames];
  }

  private readDocuments(snapshot: DataSnapshot, source: Source, limits: ReadLimits): Promise<void> {
    return source.connector.readAllDocuments!({
      ...limits,
      includesTable: (table) => !this.isIgnored(this.listNames(source, table)),
      writeDocuments: (table, documents) => {
        const names = this.listNames(source, table);
        const omitIgnoredFields = ({ key, fields }: KeyedDocument): KeyedDocument => ({
          key,
          fields: Object.fromEntries(Object.entries(fields).filter(([field]) => !this.isIgnored(names, field))),
        });
        const csv = encodeDocuments(documents.map(omitIgnoredFields));
        const name = { dataSource: source.name, table: names[0]! };
        return snapshot.appendRows(stringifyJson([source.name, table]), name, DOCUMENT_FORMAT, csv);
      },
    });
  }

  private async readTable(snapshot: DataSnapshot, source: Source, table: BaseTable, limits: ReadLimits): Promise<void> {
    const names = this.listNames(source, table.name, table.sourceName);
    const name = { dataSource: source.name, table: names[0]! };
    this.knownTables.add(table.sourceName);
    const comparedColumns = table.columns.filter((column) => !this.isIgnored(names, column.name));
    if (this.isIgnored(names) || comparedColumns.length === 0) return;
    if (table.unreadableReason) {
      throw new FabricError(
        'TEST_NOT_ALLOWED',
        `The table ${table.sourceName} of source "${source.name}" cannot be compared: ${table.unreadableReason}.`,
        { hint: `Let that user read it, or add "${name.table}" to "ignore".` },
      );
    }
    // Part of a key does not identify a row.
    const key = table.key.some((column) => this.isIgnored(names, column)) ? [] : table.key;
    const columns = comparedColumns.toSorted((a, b) => Number(key.includes(b.name)) - Number(key.includes(a.name)));
    const format = createColumnFormat(columns, key.length);
    const id = stringifyJson([source.name, table.sourceName]);
    const toDocument = (row: readonly Json[]): KeyedDocument => {
      const entries = columns.map((column, index) => [column.name, row[index]!] as const);
      return { key: Object.fromEntries(entries.slice(0, key.length)), fields: Object.fromEntries(entries) };
    };
    const options: JsonObject = table.options ?? {};
    await source.connector
      .reader!.planScan({ name: name.table, table, kind: 'Table', options, columns, filters: [], parameters: {} })
      .fetch({
        ...limits,
        writeCsv: (csv) => snapshot.appendRows(id, name, format, csv),
        writeRows: (rows) => snapshot.appendRows(id, name, DOCUMENT_FORMAT, encodeDocuments(rows.map(toDocument))),
      });
  }
}

/** Lists the base tables of a database, and any other table that a step writes: a view, or a table of a service. */
async function listTables({ source, writtenTables }: ComparedSource): Promise<BaseTable[]> {
  const baseTables = (await source.connector.listBaseTables?.()) ?? [];
  const isOwnDatabase = baseTables.some(({ name }) => name === OWN_DATABASE_MARKER);
  const tables = new Map(
    baseTables
      .filter(({ name }) => !isOwnDatabase || !name.startsWith('kiwi_'))
      .map((table) => [table.sourceName, table]),
  );
  for (const { schema, row } of writtenTables)
    tables.getOrInsert(schema.sourceName, { ...schema, options: row.options as JsonObject });
  return [...tables.values()];
}
