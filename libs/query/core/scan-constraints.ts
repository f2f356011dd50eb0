import type { SourceCollation } from '#connector';
import {
  type Assignment,
  getChildren,
  splitConjuncts,
  listColumnEqualities,
  type Expression,
  getOutputIds,
  type Join,
  getOutputColumns,
  type Relation,
  type Scan,
  applyFilter,
} from '#tsql';
import { referencesOnly } from './conjuncts.ts';
import {
  findCollatedColumn,
  pushThroughCollatedGroups,
  pushThroughCollatedPartitions,
} from './collated-constraints.ts';
import {
  canCompareUnder,
  type Condition,
  deriveCondition,
  isComplete,
  listKnownConjuncts,
  mapTests,
  remapColumns,
  UNKNOWN_CONDITION,
  type ConstantEvaluator,
} from './conditions.ts';
import { deriveKeyTests, deriveSubqueryKeyTests } from './key-tests.ts';

/** Describes which rows of a relation can affect the query's result. */
export interface ScanConstraint {
  /** A row that fails any of these conditions can be omitted without changing the result. */
  readonly conditions: readonly Condition[];
  /** Set when only one page of the rows that pass `conditions` is needed. Valid only if every condition is complete. */
  readonly page?: Page;
}

interface Page {
  readonly order: readonly {
    readonly column: number;
    readonly descending: boolean;
    readonly collation?: SourceCollation;
  }[];
  readonly offset: number;
  readonly limit: number;
}

/** The position of a node in the query tree. */
interface VisitContext {
  /** The relations of enclosing queries, whose columns the node may reference. */
  readonly outerRelations: readonly Relation[];
  /** The conjuncts of the filters and inner joins directly above the node. */
  readonly parentConjuncts: readonly Expression[];
}

const NO_CONSTRAINT: ScanConstraint = { conditions: [] };

/**
 * Derives the constraint on each scan, by scan id. The tree keeps all its filters, so a source may ignore any
 * constraint.
 */
export function deriveScanConstraints(
  root: Relation,
  evaluateConstant: ConstantEvaluator,
): Map<number, ScanConstraint & { readonly scan: Scan }> {
  const visitor = new ConstraintVisitor(evaluateConstant);
  visitor.visit(root, NO_CONSTRAINT, { outerRelations: [], parentConjuncts: [] });
  return visitor.constraints;
}

class ConstraintVisitor {
  readonly constraints = new Map<number, ScanConstraint & { readonly scan: Scan }>();

  constructor(private readonly evaluateConstant: ConstantEvaluator) {}

  visit(node: Relation, constraint: ScanConstraint, { outerRelations, parentConjuncts }: VisitContext): void {
    const { relations: inputs, expressions } = getChildren(node);
    const visibleRelations = [...(node.kind === 'filter' ? [node] : inputs), ...outerRelations];
    for (const subquery of expressions.flatMap(listSubqueries)) {
      const keys = node.kind === 'filter' ? deriveSubqueryKeyTests(subquery, node, outerRelations) : [];
      this.visit(subquery, { conditions: keys }, { outerRelations: visibleRelations, parentConjuncts: [] });
    }
    const { conditions } = constraint;
    const visitInput = (input: Relation, inputConstraint: ScanConstraint): void =>
      this.visit(input, inputConstraint, { outerRelations, parentConjuncts: [] });
    switch (node.kind) {
      case 'scan':
        return void this.constraints.set(node.id, { ...restrictToScan(node, constraint), scan: node });
      case 'filter': {
        const conjuncts = splitConjuncts(node.condition);
        const combinedConditions = [
          ...conditions,
          deriveCondition(node.condition, this.evaluateConstant),
          ...deriveKeyTests(node.condition, visibleRelations),
        ];
        return this.visit(
          node.input,
          { ...constraint, conditions: combinedConditions },
          { outerRelations, parentConjuncts: [...parentConjuncts, ...conjuncts] },
        );
      }
      case 'project':
        return visitInput(node.input, remapConstraint(mapCopiedColumns(node.items), constraint));
      case 'virtual':
        return visitInput(node.input, constraint);
      case 'distinct':
        return visitInput(node.input, { conditions });
      case 'aggregate': {
        // A grouping set produces rows with NULL keys from input rows whose keys are not NULL.
        if (node.sets) return visitInput(node.input, NO_CONSTRAINT);
        const keyConditions = remapConstraint(mapCopiedColumns(node.keys), { conditions }).conditions;
        return visitInput(node.input, {
          conditions: [...keyConditions, ...pushThroughCollatedGroups(node, conditions)],
        });
      }
      case 'window': {
        const [first = [], ...rest] = node.functions.map(({ partitionBy }) => partitionBy.flatMap(listColumnId));
        const commonIds = first.filter((id) => rest.every((ids) => ids.includes(id)));
        const keyConditions = remapConstraint(new Map(commonIds.map((id) => [id, id])), { conditions }).conditions;
        return visitInput(node.input, {
          conditions: [...keyConditions, ...pushThroughCollatedPartitions(node.functions, conditions)],
        });
      }
      case 'sort': {
        const { keys, offset = 0, limit } = node;
        if (limit === undefined) return visitInput(node.input, offset > 0 ? NO_CONSTRAINT : { conditions });
        const order = keys.flatMap(({ expression, descending }) => {
          const key = findCollatedColumn(expression);
          return key ? { ...key, descending } : [];
        });
        const page = order.length === keys.length ? { order, offset, limit } : undefined;
        return visitInput(node.input, { conditions: [], page });
      }
      case 'set':
        for (const input of inputs) {
          const inputIds = new Map(getOutputColumns(input).map(({ id }, index) => [node.columns[index]!.id, id]));
          const page = node.operator === 'UNION ALL' ? foldOffsetIntoLimit(constraint.page) : undefined;
          visitInput(input, remapConstraint(inputIds, { conditions, page }));
        }
        return;
      case 'join':
        return this.visitJoin(node, constraint, { outerRelations, parentConjuncts });
      default:
        for (const input of inputs) visitInput(input, NO_CONSTRAINT);
    }
  }

  private visitJoin(join: Join, constraint: ScanConstraint, { outerRelations, parentConjuncts }: VisitContext): void {
    const { type, on } = join;
    const joinConjuncts = on ? splitConjuncts(on) : [];
    const equalities = listColumnEqualities(
      type === 'inner' ? [...joinConjuncts, ...parentConjuncts] : joinConjuncts,
    ).map(([a, b]) => [a.id, b.id] as const);
    // A filter above the join on the null-extended side cannot exclude a match, because the match prevents a row of
    // NULLs.
    const applicableConjuncts = parentConjuncts.filter(
      (part) => type === 'inner' || (type !== 'full' && referencesOnly(part, getOutputIds(join[type]))),
    );
    const matches = applyFilter({ ...join, type: 'inner', on: undefined }, [...joinConjuncts, ...applicableConjuncts]);
    for (const side of ['left', 'right'] as const) {
      const isPreserved = type === side || type === 'full';
      const isNullExtended = type !== side && type !== 'inner';
      const columnMapping = new Map(getOutputColumns(join[side]).map(({ id }) => [id, id]));
      // Rows of a non-preserved side matter only if they match, so they inherit the conditions on the columns that they
      // equal.
      for (const [leftId, rightId] of isPreserved ? [] : equalities) {
        if (columnMapping.get(leftId) === leftId && !columnMapping.has(rightId)) columnMapping.set(rightId, leftId);
        if (columnMapping.get(rightId) === rightId && !columnMapping.has(leftId)) columnMapping.set(leftId, rightId);
      }
      const conditions = [
        ...(isNullExtended ? constraint.conditions.map(withoutNullTests) : constraint.conditions),
        ...(on && !isPreserved
          ? [deriveCondition(on, this.evaluateConstant), ...deriveKeyTests(on, [matches, ...outerRelations])]
          : []),
      ];
      // Each row of the preserved side produces at least one row, so the first rows of the join come from its first
      // rows.
      const inputConstraint = remapConstraint(columnMapping, {
        conditions,
        page: type === side ? foldOffsetIntoLimit(constraint.page) : undefined,
      });
      const page = inputConstraint.conditions.every(isComplete) ? inputConstraint.page : undefined;
      this.visit(
        join[side],
        { conditions: inputConstraint.conditions.flatMap(listKnownConjuncts), page },
        {
          outerRelations:
            join.lateral && side === 'right'
              ? [applyFilter(join.left, parentConjuncts), ...outerRelations]
              : outerRelations,
          parentConjuncts: isNullExtended
            ? []
            : type === 'inner'
              ? [...parentConjuncts, ...joinConjuncts]
              : parentConjuncts,
        },
      );
    }
  }
}

/** Returns the page to read from one of several inputs: all rows from the first to the end of `page`. */
function foldOffsetIntoLimit(page: Page | undefined): Page | undefined {
  return page && { ...page, offset: 0, limit: Math.min(page.offset + page.limit, Number.MAX_SAFE_INTEGER) };
}

/** Translates a constraint to the columns of an input. `columnMapping` maps output ids to input ids. */
function remapConstraint(
  columnMapping: ReadonlyMap<number, number>,
  { conditions, page }: ScanConstraint,
): ScanConstraint {
  const keepsOrder = page?.order.every(({ column }) => columnMapping.has(column));
  return {
    conditions: conditions.map((condition) => remapColumns(condition, (id) => columnMapping.get(id))),
    page:
      page && keepsOrder
        ? { ...page, order: page.order.map((key) => ({ ...key, column: columnMapping.get(key.column)! })) }
        : undefined,
  };
}

/** Keeps the parts of a constraint that reference the scan's own columns, under collations that the source supports. */
function restrictToScan({ columns }: Scan, { conditions, page }: ScanConstraint): ScanConstraint {
  const sources = new Map(columns.map(({ column, source }) => [column.id, source]));
  const isSupported = ({ column, collation }: { column: number; collation?: SourceCollation }): boolean =>
    sources.has(column) && canCompareUnder(sources.get(column)!, collation);
  return {
    conditions: conditions.map((condition) =>
      mapTests(condition, (test) => (isSupported(test) ? test : UNKNOWN_CONDITION)),
    ),
    page: page?.order.every(isSupported) ? page : undefined,
  };
}

/**
 * Removes `IS NULL` tests. Omitting a row from the null-extended side of an outer join produces NULLs, which pass them.
 */
function withoutNullTests(condition: Condition): Condition {
  return mapTests(condition, (test) => (test.kind === 'null' && !test.isNegated ? UNKNOWN_CONDITION : test));
}

/** Returns the id of `node` as a one-element list if `node` is a column, and otherwise an empty list. */
function listColumnId(node: Expression): number[] {
  return node.kind === 'column' ? [node.id] : [];
}

function mapCopiedColumns(items: readonly Assignment[]): Map<number, number> {
  return new Map(items.flatMap(({ column, expression }) => listColumnId(expression).map((id) => [column.id, id])));
}

function listSubqueries(node: Expression): Relation[] {
  if (!('args' in node)) return [];
  return [...('relation' in node ? [node.relation] : []), ...node.args.flatMap(listSubqueries)];
}
