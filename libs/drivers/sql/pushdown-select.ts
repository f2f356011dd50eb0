import {
  type Column,
  type ExactPredicate,
  type Field,
  type AggregateCall,
  listAllTables,
  type Predicate,
  type ScanRequest,
  type PushdownQuery,
  type ScalarExpression,
  type SelectedTable,
  type Subquery,
} from '#connector';
import { sortByCost } from './predicate-order.ts';
import {
  type PushdownDialect,
  buildConditionSql,
  createExactNumberOperand,
  type Operand,
  type ScanDialect,
  type SelectStatement,
  buildSelect,
} from './select.ts';

type OutputRequest = Pick<ScanRequest, 'columns' | 'filters' | 'paging'>;

const EXACT_TYPES = ['int', 'long', 'decimal'];
/** Sources differ in how they compare NaN and negative zero. */
const APPROXIMATE_TYPES = ['float', 'double'];

/** Thrown for a part of a `PushdownQuery` that the dialect cannot express exactly. */
class InexactPushdownError extends Error {}

export function canPushDown(query: PushdownQuery, dialect: ScanDialect): boolean {
  try {
    buildPushdownSelect(query, { columns: [...query.outputs.keys()], filters: [] }, dialect);
    return true;
  } catch (error) {
    if (error instanceof InexactPushdownError) return false;
    throw error;
  }
}

export function buildPushdownSelect(
  query: PushdownQuery,
  request: OutputRequest,
  dialect: ScanDialect,
): SelectStatement {
  return new PushdownSqlBuilder(query, dialect, requireExact(dialect.pushdown)).buildSelect(request);
}

class PushdownSqlBuilder {
  /** The alias of each table, by its id. Empty if the query has only one table. */
  private readonly aliases: ReadonlyMap<number, string>;

  constructor(
    private readonly query: PushdownQuery,
    private readonly dialect: ScanDialect,
    private readonly pushdownDialect: PushdownDialect,
  ) {
    const tables = listAllTables(query);
    const ids = [...new Set(tables.map(({ id }) => id))];
    this.aliases = new Map(ids.length > 1 ? ids.map((id, index) => [id, `t${index + 1}`]) : []);
  }

  buildSelect({ columns, filters, paging }: OutputRequest): SelectStatement {
    const { tables, where, groupBy, having, outputs } = this.query;
    const listAggregateFlags = (filter: Predicate): boolean[] =>
      'operands' in filter
        ? filter.operands.flatMap(listAggregateFlags)
        : [outputs.get(filter.column)!.kind === 'aggregate'];
    const items =
      columns.map((column) => this.buildValueSql(outputs.get(column)!)).join(', ') || (groupBy ? 'COUNT(*)' : '1');
    const { sortedGroupingHint } = this.pushdownDialect;
    return buildSelect(
      {
        items:
          sortedGroupingHint && !paging && this.mayGroupBySecondaryIndex() ? `${sortedGroupingHint} ${items}` : items,
        from: this.buildFromSql(tables),
        where: sortByCost(where).map((predicate) => this.buildPredicateSql(predicate)),
        groupBy: groupBy?.map((field) => this.buildGroupKeySql(field)),
        having: having?.map((predicate) => this.buildPredicateSql(predicate)),
        getClause(filter) {
          const kinds = new Set(listAggregateFlags(filter));
          return kinds.size > 1 ? undefined : kinds.has(true) ? 'HAVING' : 'WHERE';
        },
        getOperand: (column) => this.getOperand(outputs.get(column)!, column),
        buildOrderKey: ({ column, descending, collation }) =>
          collation ? undefined : this.buildOrderKey(outputs.get(column)!, column, descending),
        buildPagingSql: this.dialect.buildPagingSql,
      },
      { filters, paging },
    );
  }

  /**
   * Whether the source might read the rows in the order of a secondary index on the grouping keys. It would look up each
   * row for its other columns, which takes several times as long as a scan and a sort.
   */
  private mayGroupBySecondaryIndex(): boolean {
    const { tables, groupBy = [], outputs } = this.query;
    const readsOtherColumns = outputs.values().some((output) => output.kind === 'aggregate' && output.operand);
    return (
      tables.length === 1 &&
      groupBy.length > 0 &&
      readsOtherColumns &&
      groupBy.every(({ column }) => column.type !== 'string' && column.name !== tables[0]!.table.key[0])
    );
  }

  private buildFromSql(tables: readonly SelectedTable[]): string {
    const items = tables.map(({ id, table, isLeftJoined, on }, index) => {
      const tableSql = this.aliases.has(id) ? `${table.sourceName} ${this.aliases.get(id)}` : table.sourceName;
      const conditions = on.map((predicate) => this.buildPredicateSql(predicate)).join(' AND ') || '1 = 1';
      if (index === 0) return tableSql;
      if (on.length === 0 && !isLeftJoined) return `CROSS JOIN ${tableSql}`;
      return `${isLeftJoined ? 'LEFT JOIN' : 'JOIN'} ${tableSql} ON ${conditions}`;
    });
    return items.join(' ');
  }

  private buildValueSql(output: Field | AggregateCall): string {
    if (output.kind === 'aggregate') {
      const { name, operand } = output;
      const isMinOrMax = (name === 'min' || name === 'max') && operand?.kind === 'field';
      return isMinOrMax
        ? this.dialect.buildValueSql(operand.column, this.buildAggregateSql(output))
        : this.buildAggregateSql(output);
    }
    const name = this.buildFieldSql(output);
    const key = this.query.groupBy ? this.buildGroupKeySql(output) : name;
    return key === name
      ? this.dialect.buildValueSql(output.column, name)
      : this.pushdownDialect.buildGroupKeyValueSql(output.column, key);
  }

  private getOperand(output: Field | AggregateCall, column: Column, isQualified = false): Operand | undefined {
    if (output.kind === 'field') return this.dialect.getOperand(output.column, this.buildFieldSql(output, isQualified));
    const sql = this.buildAggregateSql(output, isQualified);
    if (EXACT_TYPES.includes(column.type)) return createExactNumberOperand(sql);
    // A sum of floats depends on the order of its terms, so the source cannot compare it exactly.
    const isMinOrMax = output.name !== 'sum' && output.operand?.kind === 'field';
    return isMinOrMax ? this.dialect.getOperand(output.operand.column, sql) : undefined;
  }

  private buildOrderKey(output: Field | AggregateCall, column: Column, isDescending: boolean): string | undefined {
    const ungroupedOperand = this.getOperand(output, column, true);
    const isGrouped = this.query.groupBy && output.kind === 'field';
    const operand =
      ungroupedOperand && isGrouped
        ? { ...ungroupedOperand, sql: this.buildGroupKeySql(output, true) }
        : ungroupedOperand;
    const outputTable = this.query.tables.find(({ id }) => output.kind === 'field' && id === output.table);
    const table =
      outputTable && !outputTable.isLeftJoined ? outputTable.table : { ...this.query.tables[0]!.table, key: [] };
    return operand && this.dialect.buildOrderKey({ column, descending: isDescending }, operand, table);
  }

  /** Returns SQL for `field` that has the same equality and order as in the query engine. */
  private buildKeySql(field: Field, isQualified = false): string {
    const { column } = field;
    const operand = requireExact(this.dialect.getOperand(column, this.buildFieldSql(field, isQualified)));
    if (APPROXIMATE_TYPES.includes(column.type)) throw new InexactPushdownError();
    requireExact(this.dialect.buildOrderKey({ column, descending: false }, operand, this.query.tables[0]!.table));
    return operand.sql;
  }

  /**
   * Returns the GROUP BY key of `field`. Grouping needs only equality, which is cheaper than ordering by code point.
   */
  private buildGroupKeySql(field: Field, isQualified = false): string {
    const { column } = field;
    const key = this.buildKeySql(field, isQualified);
    return (
      (column.type === 'string' &&
        this.pushdownDialect.buildExactTextSql?.(column, this.buildFieldSql(field, isQualified))) ||
      key
    );
  }

  private buildAggregateSql({ name, isDistinct, operand }: AggregateCall, isQualified = false): string {
    const buildArgumentSql = (expression: ScalarExpression): string => {
      if (expression.kind !== 'field' || name === 'sum') return this.buildNumberSql(expression, isQualified);
      if (name === 'count')
        return isDistinct ? this.buildKeySql(expression, isQualified) : this.buildFieldSql(expression, isQualified);
      if (this.getOperand(expression, expression.column)?.sql !== this.buildFieldSql(expression))
        throw new InexactPushdownError();
      return this.buildFieldSql(expression, isQualified);
    };
    return `${name.toUpperCase()}(${isDistinct ? 'DISTINCT ' : ''}${operand ? buildArgumentSql(operand) : '*'})`;
  }

  private buildNumberSql(expression: ScalarExpression, isQualified: boolean): string {
    switch (expression.kind) {
      case 'field':
        if (!this.pushdownDialect.isSummable(expression.column)) throw new InexactPushdownError();
        return this.buildFieldSql(expression, isQualified);
      case 'aggregate':
        return this.buildAggregateSql(expression, isQualified);
      case 'average': {
        const [sum, count] = (['sum', 'count'] as const).map((name) =>
          this.buildAggregateSql({ ...expression.sum, name }, isQualified),
        );
        const unit = expression.scale === 0 ? '1' : `0.${'1'.padStart(expression.scale, '0')}`;
        // A source would round the quotient. Without the remainder, the division is exact.
        return `((${sum} - MOD(${sum}, ${count} * ${unit})) / ${count})`;
      }
      case 'number':
        return requireExact(createExactNumberOperand('').formatLiteral(expression.value));
      case 'arithmetic': {
        // One decimal operand makes the operation decimal, and MySQL would repeat a literal's conversion for each row.
        const hasDecimalOperand =
          expression.type === 'decimal' && expression.operands.some(({ kind }) => kind !== 'number');
        const operands = expression.operands.map((operand) => {
          if (hasDecimalOperand && operand.kind === 'number') return `(${this.buildNumberSql(operand, isQualified)})`;
          const operandType =
            operand.kind === 'field' ? operand.column.type : operand.kind === 'arithmetic' && operand.type;
          return requireExact(
            this.pushdownDialect.castToNumber(
              this.buildNumberSql(operand, isQualified),
              expression.type,
              operandType === expression.type,
              operand.kind === 'field' ? operand.column : undefined,
            ),
          );
        });
        return `(${operands.join(` ${expression.operator} `)})`;
      }
      case 'case': {
        const results = expression.results.map((result) => this.buildNumberSql(result, isQualified));
        const branches = expression.conditions.map(
          (when, index) => `WHEN ${this.buildPredicateSql(when)} THEN ${results[index]}`,
        );
        const otherwise = results.slice(branches.length).map((result) => `ELSE ${result}`);
        return ['CASE', ...branches, ...otherwise, 'END'].join(' ');
      }
    }
  }

  private buildPredicateSql(predicate: ExactPredicate): string {
    if ('operands' in predicate) {
      return `(${predicate.operands.map((operand) => this.buildPredicateSql(operand)).join(` ${predicate.kind.toUpperCase()} `)})`;
    }
    if (predicate.kind === 'exists') {
      if (predicate.needsHashJoin && !this.pushdownDialect.hasHashSemiJoin) throw new InexactPushdownError();
      return `${predicate.isNegated ? 'NOT ' : ''}EXISTS ${this.buildSubquerySql('1', predicate)}`;
    }
    if (predicate.kind === 'scalar') {
      const [left, value] = [predicate.left, predicate.value].map((operand) =>
        operand.kind === 'field' ? this.buildKeySql(operand) : this.buildNumberSql(operand, false),
      );
      return `${left} ${predicate.operator} ${this.buildSubquerySql(value!, predicate)}`;
    }
    if (predicate.kind !== 'pair') {
      const { column } = predicate.column;
      const operand = this.dialect.getOperand(column, this.buildFieldSql(predicate.column));
      return requireExact(buildConditionSql({ ...predicate, column }, () => operand, true));
    }
    const { left, operator, right } = predicate;
    const isText = left.column.type === 'string' && right.column.type === 'string';
    if (!isText) return `${this.buildKeySql(left)} ${operator} ${this.buildKeySql(right)}`;
    if (operator !== '=' && operator !== '<>') throw new InexactPushdownError();
    const [leftSql, rightSql] = [left, right].map((field) =>
      this.pushdownDialect.buildExactTextSql?.(field.column, this.buildFieldSql(field)),
    );
    return `${requireExact(leftSql)} ${operator} ${requireExact(rightSql)}`;
  }

  private buildSubquerySql(valueSql: string, { tables, where }: Subquery): string {
    const conditions = sortByCost(where)
      .map((condition) => this.buildPredicateSql(condition))
      .join(' AND ');
    return `(SELECT ${valueSql} FROM ${this.buildFromSql(tables)}${conditions && ` WHERE ${conditions}`})`;
  }

  /**
   * Returns the SQL name of a field. ORDER BY needs `isQualified`, because an unqualified name would refer to the
   * select list.
   */
  private buildFieldSql({ table, column }: Field, isQualified = false): string {
    const { tables } = this.query;
    const name = this.dialect.quoteName(column.name);
    if (this.aliases.has(table)) return `${this.aliases.get(table)}.${name}`;
    return isQualified ? `${tables[0]!.table.sourceName}.${name}` : name;
  }
}

function requireExact<T>(part: T | undefined): T {
  if (part === undefined) throw new InexactPushdownError();
  return part;
}
