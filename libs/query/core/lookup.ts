import {
  combineConjuncts,
  type Expression,
  getOutputIds,
  type Join,
  type Relation,
  type Scan,
  splitConjuncts,
} from '#tsql';
import { deriveCondition } from './conditions.ts';
import { referencesOnly } from './conjuncts.ts';
import type { CsvTable } from './csv-table.ts';
import { tryMapItems } from './expression-translator.ts';
import type { Fetch, QueryPlan } from './plan.ts';
import { compileFilter, compileSort, countTests, type RowOperator } from './row-comparisons.ts';
import { findJoinKey, joinRows } from './row-join.ts';
import { createRowSet, measureCsvLength, type RowField, type RowFields, type RowSet } from './row-set.ts';

// These limit the time for which a lookup blocks the event loop. Beyond them DuckDB is also faster.
const MAX_COMPARISONS_PER_ROW = 16;
const MAX_JOIN_COUNT = 3;
const MAX_COMPARED_CSV_LENGTH = 32 * 1024;
const MAX_JOINED_CSV_LENGTH = 1024 * 1024;

/** Returns a relation's rows, given those of each fetch. Returns undefined if there are too many. */
type RowReader = (tablesByFetch: ReadonlyMap<Fetch, CsvTable>) => RowSet | undefined;

/** A query that needs no DuckDB: it only joins, filters, sorts and pages fetched rows, and returns their columns. */
export interface Lookup {
  readonly resultFields: readonly RowField[];
  readonly readRows: RowReader;
}

interface CompiledRelation {
  readonly fields: RowFields;
  readonly scanCount: number;
  /** Whether the source has applied the next filter or sort. It pages only if it applies all the filters exactly. */
  readonly isPaged: boolean;
  readonly readRows: RowReader;
}

export function findLookup({ query, fetches }: QueryPlan): Lookup | undefined {
  const relation = new LookupCompiler(fetches).compileRelation(query.root);
  if (!relation) return undefined;
  return {
    resultFields: query.columns.map(({ column }) => relation.fields.get(column.id)!),
    readRows: relation.readRows,
  };
}

/** Each method returns undefined for a node that needs DuckDB. */
class LookupCompiler {
  private comparisonCount = 0;
  private joinCount = 0;

  constructor(private readonly fetches: readonly Fetch[]) {}

  compileRelation(node: Relation): CompiledRelation | undefined {
    if (node.kind === 'scan') return this.compileScan(node);
    if (node.kind === 'join') return this.compileJoin(node, []);
    if (node.kind === 'filter' && node.input.kind === 'join')
      return this.compileJoin(node.input, splitConjuncts(node.condition));
    if (node.kind !== 'project' && node.kind !== 'sort' && node.kind !== 'filter') return undefined;
    const input = this.compileRelation(node.input);
    if (!input) return undefined;
    switch (node.kind) {
      case 'project': {
        const copies = tryMapItems(node.items, ({ column, expression }) =>
          expression.kind === 'column' ? ([column.id, input.fields.get(expression.id)!] as const) : undefined,
        );
        return copies && { ...input, fields: new Map(copies) };
      }
      case 'sort':
        if (!input.isPaged) return this.addOperator(input, compileSort(node, input.fields), node.keys.length);
        // Only the innermost sort can have been pushed down. SQL Server requires a row limit of at least 1.
        return node.limit === 0 ? undefined : { ...input, isPaged: false };
      case 'filter':
        return input.isPaged ? input : this.addFilter(input, [node.condition]);
    }
  }

  private compileScan(scan: Scan): CompiledRelation {
    const fetch = this.fetches.find(({ scanIds }) => scanIds.includes(scan.id))!;
    const { request, columns, plan } = fetch;
    const fields = columns.map((column) => ({
      scanIndex: 0,
      columnIndex: request.columns.indexOf(column),
      type: column.type,
    }));
    return {
      fields: new Map(scan.columns.map(({ column }, index) => [column.id, fields[index]!])),
      scanCount: 1,
      isPaged: plan.isPaged,
      readRows: (tablesByFetch) => createRowSet(tablesByFetch.get(fetch)!),
    };
  }

  /** Compiles `join` and the filter `where` on its result. A conjunct on one side is applied before the join. */
  private compileJoin(join: Join, where: readonly Expression[]): CompiledRelation | undefined {
    const isInner = join.type === 'inner';
    if ((!isInner && join.type !== 'left') || join.lateral || ++this.joinCount > MAX_JOIN_COUNT) return undefined;
    const on = new Set([...(join.on ? splitConjuncts(join.on) : []), ...(isInner ? where : [])]);
    const resultConjuncts = isInner ? on : new Set(where);
    const compileSide = (side: Relation, conjuncts: Set<Expression>): CompiledRelation | undefined => {
      const ids = getOutputIds(side);
      const sideConjuncts = [...conjuncts].filter((conjunct) => referencesOnly(conjunct, ids));
      for (const conjunct of sideConjuncts) conjuncts.delete(conjunct);
      if (side.kind === 'join') return this.compileJoin(side, sideConjuncts);
      const relation = this.compileRelation(side);
      return relation && this.addFilter(relation, sideConjuncts);
    };
    const left = compileSide(join.left, resultConjuncts);
    const right = left && compileSide(join.right, on);
    if (!left || !right) return undefined;
    const key = on
      .values()
      .map((conjunct) => findJoinKey(conjunct, left.fields, right.fields))
      .find(Boolean);
    if (!key || (!isInner && on.size > 1)) return undefined;
    on.delete(key.conjunct);

    const rightFields = [...right.fields].map(
      ([id, field]) => [id, { ...field, scanIndex: left.scanCount + field.scanIndex }] as const,
    );
    const joined: CompiledRelation = {
      fields: new Map([...left.fields, ...rightFields]),
      scanCount: left.scanCount + right.scanCount,
      isPaged: false,
      readRows(tablesByFetch) {
        const leftRows = left.readRows(tablesByFetch);
        const rightRows = leftRows && right.readRows(tablesByFetch);
        const rows = rightRows && joinRows(isInner ? 'inner' : 'left', [leftRows!, rightRows], key);
        return rows && measureCsvLength(rows) <= MAX_JOINED_CSV_LENGTH ? rows : undefined;
      },
    };
    return this.addFilter(joined, [...resultConjuncts]);
  }

  private addFilter(input: CompiledRelation, conjuncts: readonly Expression[]): CompiledRelation | undefined {
    const predicate = combineConjuncts(conjuncts);
    if (!predicate) return input;
    const condition = deriveCondition(predicate, () => undefined);
    return this.addOperator(input, compileFilter(condition, input.fields), countTests(condition));
  }

  private addOperator(
    input: CompiledRelation,
    applyOperator: RowOperator | undefined,
    comparisonCount: number,
  ): CompiledRelation | undefined {
    this.comparisonCount += comparisonCount;
    if (!applyOperator || this.comparisonCount > MAX_COMPARISONS_PER_ROW) return undefined;
    return {
      ...input,
      readRows(tablesByFetch) {
        const rows = input.readRows(tablesByFetch);
        return rows && measureCsvLength(rows) <= MAX_COMPARED_CSV_LENGTH ? applyOperator(rows) : undefined;
      },
    };
  }
}
