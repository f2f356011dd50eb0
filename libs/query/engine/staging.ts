import { type Column, quoteName, quoteText, toCollationKey } from '#connector';
import { type BoundQuery, buildKeySql, toDuckDbType, emitQuery, createRewriter, type Scan, toSqlType } from '#tsql';
import type { KeyRequest } from '../core/key-requests.ts';
import type { Fetch } from '../core/plan.ts';
import { TypeMismatchDetector } from './type-mismatch.ts';
import { getFieldName, type Spool } from './spool.ts';
import type { QueryWorkspace } from './workspace.ts';

/** The rows that one request to a source returned. */
export interface FetchPart {
  readonly spool: Spool;
  readonly rowCount: number;
  readonly relation?: string;
  /** The requested keys. A source may return additional rows, which would duplicate those of another part. */
  readonly only?: KeyRequest['chunk'];
}

/** Exposes the fetched rows as relations on one query's DuckDB connection. */
export class StagingArea {
  readonly mismatchDetector: TypeMismatchDetector;
  private readonly relations = new Map<number, string>();

  constructor(
    private readonly workspace: QueryWorkspace,
    readonly allowsNonFinite: boolean,
  ) {
    this.mismatchDetector = new TypeMismatchDetector(workspace, allowsNonFinite);
  }

  /**
   * Returns the query's SQL over the fetched rows. Columns are named by position, because DuckDB does not distinguish
   * `a` from `A`.
   */
  buildQuerySql({ root, columns }: BoundQuery, relations: ReadonlyMap<number, string> = this.relations): string {
    const renameScanColumns = (scan: Scan): Scan => ({
      ...scan,
      columns: scan.columns.map(({ column, source }, index) => ({
        column,
        source: { ...source, name: getValueName(index) },
      })),
    });
    const query = {
      root: createRewriter({ relation: (node) => (node.kind === 'scan' ? renameScanColumns(node) : node) }).relation(
        root,
      ),
      columns: columns.map(({ column }, index) => ({ column, name: getValueName(index) })),
    };
    return `(${emitQuery(query, ({ id }) => relations.get(id)!)})`;
  }

  /**
   * Registers `parts` as the relation of `fetch`. With `asTable`, loads them into a table, whose statistics guide the
   * join order.
   */
  async stage(fetch: Fetch, parts: readonly FetchPart[], asTable: boolean): Promise<void> {
    const partSqls = await Promise.all(parts.map((part) => this.buildPartSql(fetch, part)));
    let relation =
      partSqls.length === 1
        ? partSqls[0]!
        : `(${partSqls.join(' UNION ALL ') || buildEmptyRelationSql(fetch.columns)})`;
    if (asTable && fetch.columns.length > 0 && parts.some((part) => part.relation === undefined)) {
      const table = `fetched${fetch.scanIds[0]}`;
      await this.workspace.queryRows(`CREATE TEMPORARY TABLE ${table} AS ${relation}`);
      relation = table;
    }
    for (const id of fetch.scanIds) this.relations.set(id, relation);
  }

  async hasOnlyRequestedKeys(fetch: Fetch, part: FetchPart): Promise<boolean> {
    const [[count] = []] = await this.workspace.queryRows(
      `SELECT count(*) FROM ${await this.buildPartSql(fetch, part)}`,
    );
    return Number(count) === part.rowCount;
  }

  private async buildPartSql(fetch: Fetch, { spool, rowCount, relation, only }: FetchPart): Promise<string> {
    const { columns, request } = fetch;
    if (columns.length === 0) return `range(${rowCount})`;
    const from = relation ?? (await spool.close(rowCount));
    const items = columns.map((column, index) => {
      const field = getFieldName(request.columns.indexOf(column));
      if (relation !== undefined)
        return `${buildCastSql(`fetched.${quoteName(column.name)}`, column)} AS ${getValueName(index)}`;
      const value = spool.isTyped(column)
        ? field
        : this.mismatchDetector.buildCheckedValueSql({ fetch, column, file: from, field });
      return `${value} AS ${getValueName(index)}`;
    });
    const rows = `(SELECT ${items.join(', ')} FROM ${from} AS fetched)`;
    if (!only) return rows;
    const literals = only.keys.map((key) => quoteText(toCollationKey(key, only.collation)));
    const keys = `SELECT ${buildCastSql('key', only.column)} FROM unnest([${literals.join()}]) AS keys(key)`;
    return `(SELECT * FROM ${rows} WHERE ${buildKeySql(getValueName(columns.indexOf(only.column)), only.collation)} IN (${keys}))`;
  }
}

export function getValueName(index: number): string {
  return `v${index}`;
}

function buildCastSql(value: string, column: Column): string {
  return `CAST(${value} AS ${toDuckDbType(toSqlType(column))})`;
}

function buildEmptyRelationSql(columns: readonly Column[]): string {
  return `SELECT ${columns.map((column, index) => `${buildCastSql('NULL', column)} AS ${getValueName(index)}`).join(', ')} LIMIT 0`;
}
