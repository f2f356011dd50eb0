import { quoteName } from '#connector';
import type { Frame } from '../syntax/tree.ts';
import type {
  Aggregate,
  Aggregation,
  BoundQuery,
  ColumnRef,
  Expression,
  Join,
  Recursion,
  Relation,
  Scan,
  Sort,
  SortKey,
  WindowFunction,
} from '../tree/nodes.ts';
import { toDuckDbType } from '../tree/types.ts';
import { getOutputColumns } from '../tree/walk.ts';
import { emitColumn, emitOperand } from './expressions.ts';
import {
  callsError,
  isCorrelated,
  isSelfContained,
  allowsFilterPushdown,
  type Replacements,
  findHoistedTables,
} from './correlation.ts';

/**
 * Returns the DuckDB relation that holds the rows of `scan`: a quoted name, a table function or a parenthesized query.
 */
type ScanSqlProvider = (scan: Scan) => string;

/** Emits the DuckDB SQL for a bound query. */
export function emitQuery({ root, columns }: BoundQuery, getScanSql: ScanSqlProvider): string {
  const items = columns.map(({ name, column }) => `${emitColumn(column)} AS ${quoteName(name)}`);
  return new Emitter(getScanSql).emitStatement(items, root);
}

/** Emits the SQL for one expression, so that DuckDB can evaluate a constant such as `DATEADD(day, -7, GETDATE())`. */
export function emitExpression(expression: Expression, getScanSql: ScanSqlProvider): string {
  return new Emitter(getScanSql).emitValue(expression);
}

/** Emits DuckDB SQL. Every column is named after its unique id, so no name needs a qualifier or can shadow another. */
class Emitter {
  private readonly hoistedCtes: string[] = [];
  private aliasCount = 0;
  /** Whether the current node is inside a subquery that references an outer row. */
  private isInCorrelatedSubquery = false;

  constructor(private readonly getScanSql: ScanSqlProvider) {}

  emitValue(expression: Expression): string {
    return emitOperand(expression, (relation, isScalar) => this.emitSubquery(relation, isScalar));
  }

  emitStatement(items: readonly string[], root: Relation): string {
    const sql = this.emitSelect(items, root);
    return this.hoistedCtes.length > 0 ? `WITH ${this.hoistedCtes.join(', ')} ${sql}` : sql;
  }

  private emitSelect(items: readonly string[], input: Relation): string {
    const fromClause =
      input.kind === 'sort' ? `${this.emitFromWhere(input.input)}${this.emitPaging(input)}` : this.emitFromWhere(input);
    return `SELECT ${emitListOrDummy(items)} FROM ${fromClause}`;
  }

  private emitSubquery(node: Relation, isScalar = false): string {
    if (isCorrelated(node)) return this.emitWithCorrelation(true, () => this.emitInline(node));
    if (!this.isInCorrelatedSubquery || !isSelfContained(node)) return this.emitInline(node);
    if (!isScalar) return this.emitHoistedIfFallible(node);
    // DuckDB adds its own `error()` call to a scalar subquery that is not an aggregate, so such a subquery is always
    // hoisted.
    return `SELECT first(value) FROM ${this.hoistCte(`SELECT (${this.emitUncorrelated(node)}) AS value`)}`;
  }

  private emitRelation(node: Relation): string {
    return this.isInCorrelatedSubquery && !allowsFilterPushdown(node) && isSelfContained(node)
      ? this.emitHoistedIfFallible(node)
      : this.emitInline(node);
  }

  private emitHoistedIfFallible(node: Relation): string {
    const sql = this.emitUncorrelated(node);
    return callsError(sql) ? `SELECT * FROM ${this.hoistCte(sql)}` : sql;
  }

  private emitUncorrelated(node: Relation): string {
    return this.emitWithCorrelation(false, () => this.emitInline(node));
  }

  /** Adds `sql` as a materialized CTE, which is evaluated once before the query, and returns the CTE's name. */
  private hoistCte(sql: string): string {
    const name = this.allocateAlias();
    this.hoistedCtes.push(`${name} AS MATERIALIZED (${sql})`);
    return name;
  }

  private emitWithCorrelation(isInCorrelatedSubquery: boolean, emitSql: () => string): string {
    const wasInCorrelatedSubquery = this.isInCorrelatedSubquery;
    this.isInCorrelatedSubquery = isInCorrelatedSubquery;
    const sql = emitSql();
    this.isInCorrelatedSubquery = wasInCorrelatedSubquery;
    return sql;
  }

  private emitInline(node: Relation): string {
    switch (node.kind) {
      case 'scan': {
        const alias = this.allocateAlias();
        const items = node.columns.map(({ column, source }) =>
          emitAliasedColumn(`${alias}.${quoteName(source.name)}`, column),
        );
        return `SELECT ${emitListOrDummy(items)} FROM ${this.getScanSql(node)} AS ${alias}`;
      }
      case 'values': {
        const rows = node.rows.map((row) => `(${emitListOrDummy(row.map((value) => this.emitValue(value)))})`);
        const names = node.columns.length > 0 ? `(${emitColumnList(node.columns)})` : '';
        return `SELECT * FROM (VALUES ${rows.join(', ')}) AS ${this.allocateAlias()}${names}`;
      }
      case 'unnest':
        return `SELECT ${emitAliasedColumn(`unnest(${this.emitValue(node.list)})`, node.column)}`;
      case 'project':
        return this.emitSelect(
          node.items.map(({ column, expression }) => emitAliasedColumn(this.emitValue(expression), column)),
          node.input,
        );
      case 'aggregate':
        return this.emitAggregate(node);
      case 'window':
        return `SELECT *, ${node.functions.map((call) => this.emitWindowFunction(call)).join(', ')} FROM ${this.emitFromWhere(node.input)}`;
      case 'distinct':
        return `SELECT DISTINCT ${emitColumnList(getOutputColumns(node.input))} FROM ${this.emitFromWhere(node.input)}`;
      case 'set':
        return node.inputs
          .map((input) => {
            const items = getOutputColumns(input).map((column, index) =>
              emitAliasedColumn(emitColumn(column), node.columns[index]!),
            );
            return `SELECT ${items.join(', ')} FROM ${this.emitFromWhere(input)}`;
          })
          .join(` ${node.operator} `);
      case 'recursion':
        return this.emitRecursion(node);
      case 'previous':
        return `SELECT ${emitColumnList(node.columns)} FROM r${node.id} AS ${this.allocateAlias()}(${emitColumnList(node.columns)})`;
      case 'virtual':
        return this.emitRelation(node.input);
      case 'filter':
      case 'join':
      case 'sort':
        return this.emitSelect(getOutputColumns(node).map(emitColumn), node);
    }
  }

  private emitFromWhere(node: Relation): string {
    if (node.kind !== 'filter') return this.emitFrom(node);
    const replacements = this.isInCorrelatedSubquery ? findHoistedTables(node) : undefined;
    return `${this.emitFrom(node.input, replacements)} WHERE ${this.emitValue(node.condition)}`;
  }

  private emitFrom(node: Relation, replacements?: Replacements): string {
    return node.kind === 'join' && !replacements?.has(node)
      ? this.emitJoin(node, replacements)
      : this.emitDerivedTable(node, replacements);
  }

  private emitDerivedTable(node: Relation, replacements?: Replacements): string {
    const replacement = replacements?.get(node);
    return `(${replacement ? this.emitHoistedIfFallible(replacement) : this.emitRelation(node)}) AS ${this.allocateAlias()}`;
  }

  private emitJoin({ type, lateral, left, right, on }: Join, replacements?: Replacements): string {
    const sides = [
      this.emitFrom(left, replacements),
      lateral
        ? `LATERAL (${this.emitSubquery(right)}) AS ${this.allocateAlias()}`
        : this.emitDerivedTable(right, replacements),
    ];
    if (type === 'inner' && !on) return sides.join(' CROSS JOIN ');
    return `${sides.join(` ${type.toUpperCase()} JOIN `)} ON ${on ? this.emitValue(on) : 'true'}`;
  }

  private emitAggregate({ input, keys, sets, aggregates }: Aggregate): string {
    // Keys are given names, because GROUP BY reads a constant as a position and GROUPING() must match its key.
    const getKeyName = (index: number): string => `k${keys[index]!.column.id}`;
    const keyItems = keys.map(({ expression }, index) => `, ${this.emitValue(expression)} AS ${getKeyName(index)}`);
    const rows =
      keys.length === 0
        ? this.emitFromWhere(input)
        : `(SELECT *${keyItems.join('')} FROM ${this.emitFromWhere(input)}) AS ${this.allocateAlias()}`;
    const calls = aggregates.map((call) => {
      const [firstArgument] = call.args;
      if (call.name === 'grouping' && firstArgument?.kind === 'column')
        return emitTypedColumn(`grouping(k${firstArgument.id})`, call.column);
      return emitTypedColumn(`${call.name}(${this.emitArguments(call)}${this.emitOrderBy(call.orderBy)})`, call.column);
    });
    const items = [...keys.map(({ column }, index) => emitAliasedColumn(getKeyName(index), column)), ...calls];
    const groups = (sets ?? [keys.map((_, index) => index)]).map((set) => `(${set.map(getKeyName).join(', ')})`);
    const groupBy = sets || keys.length > 0 ? ` GROUP BY GROUPING SETS (${groups.join(', ')})` : '';
    return `SELECT ${items.join(', ') || 'count(*)'} FROM ${rows}${groupBy}`;
  }

  private emitArguments({ args, distinct }: Aggregation): string {
    return `${distinct ? 'DISTINCT ' : ''}${args.map((arg) => this.emitValue(arg)).join(', ')}`;
  }

  private emitWindowFunction(call: WindowFunction): string {
    const partitions = call.partitionBy.map((expression) => this.emitValue(expression)).join(', ');
    const frame = emitFrame(call.frame, call.precedingDistance && this.emitValue(call.precedingDistance));
    const overClause = `${partitions && `PARTITION BY ${partitions}`}${this.emitOrderBy(call.orderBy)}${frame}`;
    return emitTypedColumn(
      `${call.name}(${this.emitArguments(call)}${call.ignoreNulls ? ' IGNORE NULLS' : ''}) OVER (${overClause})`,
      call.column,
    );
  }

  private emitRecursion({ id, columns, anchor, step, maxIterations }: Recursion): string {
    const iteration = `(SELECT max(iteration${id}) FROM r${id})`;
    const recursionErrorSql = `error('The maximum recursion ${maxIterations} has been exhausted. Raise it with OPTION (MAXRECURSION n).')`;
    const next =
      maxIterations === 0
        ? '0'
        : `CASE WHEN ${iteration} < ${maxIterations} THEN ${iteration} + 1 ELSE ${recursionErrorSql} END`;
    const emitMember = (input: Relation, counter: string): string =>
      `SELECT ${emitColumnList(getOutputColumns(input))}, ${counter} FROM ${this.emitFromWhere(input)}`;
    const members = `${emitMember(anchor, '0')} UNION ALL ${emitMember(step, next)}`;
    return `WITH RECURSIVE r${id}(${emitColumnList(columns)}, iteration${id}) AS (${members}) SELECT ${emitColumnList(columns)} FROM r${id}`;
  }

  private emitPaging({ keys, limit, offset }: Sort): string {
    return `${this.emitOrderBy(keys)}${limit === undefined ? '' : ` LIMIT ${limit}`}${offset ? ` OFFSET ${offset}` : ''}`;
  }

  private emitOrderBy(keys: readonly SortKey[]): string {
    const items = keys
      .filter(({ expression }) => expression.kind !== 'literal')
      // In ORDER BY, a bare name resolves to a result column first, and a user may name one "c1". `coalesce` prevents
      // that.
      .map(
        ({ expression, descending }) =>
          `coalesce(${this.emitValue(expression)}) ${descending ? 'DESC NULLS LAST' : 'NULLS FIRST'}`,
      );
    return items.length > 0 ? ` ORDER BY ${items.join(', ')}` : '';
  }

  private allocateAlias(): string {
    return `t${++this.aliasCount}`;
  }
}

function emitAliasedColumn(sql: string, column: ColumnRef): string {
  return `${sql} AS ${emitColumn(column)}`;
}

function emitTypedColumn(sql: string, column: ColumnRef): string {
  return emitAliasedColumn(
    column.type.kind === 'internal' ? sql : `CAST(${sql} AS ${toDuckDbType(column.type)})`,
    column,
  );
}

function emitColumnList(columns: readonly ColumnRef[]): string {
  return columns.map(emitColumn).join(', ');
}

/** Joins `items`, or returns a dummy item: a relation may have rows but no columns, which SQL cannot express. */
function emitListOrDummy(items: readonly string[]): string {
  return items.length > 0 ? items.join(', ') : '1';
}

function emitFrame(frame: Frame | undefined, precedingDistanceSql?: string): string {
  const emitBound = (distance: number): string => {
    if (distance === 0) return 'CURRENT ROW';
    return `${Number.isFinite(distance) ? Math.abs(distance) : 'UNBOUNDED'} ${distance < 0 ? 'PRECEDING' : 'FOLLOWING'}`;
  };
  if (!frame) return '';
  const start = precedingDistanceSql ? `(${precedingDistanceSql}) PRECEDING` : emitBound(frame.start);
  return ` ${frame.unit} BETWEEN ${start} AND ${emitBound(frame.end)}`;
}
