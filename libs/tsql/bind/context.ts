import type { Column } from '#connector';
import type { Json } from '#json';
import { CHARACTERS_PER_NODE, type Limits, NESTING_HINT } from '../limits.ts';
import { type Position, throwQueryError } from '../errors.ts';
import type * as syntax from '../syntax/tree.ts';
import type { Aggregation, ColumnRef, Expression, NamedColumn, Relation, WindowFunction } from '../tree/nodes.ts';
import type { SqlType } from '../tree/types.ts';
import { collectExpressionNodes } from '../tree/walk.ts';

/** A view of the catalog, whose rows are known when a statement is bound. */
export interface SystemView {
  readonly columnTypes: Readonly<Record<string, 'string' | 'int'>>;
  readonly rows: readonly (readonly (string | number | null)[])[];
}

/** A table, a virtual table or a system view. `name` has the letter case that the catalog uses. */
export type CatalogEntry =
  ({ readonly name: string } & ({ readonly columns: readonly Column[] } | { readonly sql: string })) | SystemView;

export interface BindOptions {
  /**
   * Finds a table, ignoring letter case. Receives the name as written, without a `dbo.` prefix. With `sourceName`, it
   * finds only what belongs to that source.
   */
  readonly lookup: (name: string, sourceName?: string) => CatalogEntry | undefined;
  /** Lists all table names, to suggest one when a table is not found. */
  readonly tableNames?: () => Iterable<string>;
  readonly parameters?: Readonly<Record<string, Json>>;
  /** Literals to use for parameters, by the name as written. `PreparedStatement` replaces them after binding. */
  readonly placeholders?: ReadonlyMap<string, Expression>;
  readonly now: Date;
  readonly limits?: Limits;
}

/** A relation with the names of its columns. An unnamed column has the empty name. */
export interface BoundTable {
  readonly relation: Relation;
  readonly columns: readonly NamedColumn[];
}

export interface SelectItem {
  readonly name: string;
  readonly expression: Expression;
}

/** One item of a FROM clause, under the name that qualifies its columns. */
export interface RangeVariable {
  readonly name: string;
  readonly columns: readonly NamedColumn[];
  /** Shorter names that also qualify the columns, such as `orders` for `shop.dbo.orders`. */
  readonly shortNames?: readonly string[];
}

export interface Scope {
  readonly ranges: readonly RangeVariable[];
  readonly outer?: Scope;
}

/** The CTEs in scope, as a linked list from the innermost. */
export interface CteScope {
  readonly name: string;
  /** Binds the CTE again on each call, so that each reference has its own scans and columns. */
  readonly expand: () => BoundTable;
  readonly outer?: CteScope;
}

/** The assignments to variables, as a linked list from the latest. */
export interface VariableScope {
  readonly name: string;
  /** Returns the assigned value. A subquery in it is bound again on each call, like a CTE. */
  readonly expand: () => Expression;
  readonly outer?: VariableScope;
}

export interface Context {
  readonly binder: Binder;
  readonly scope?: Scope;
  readonly ctes?: CteScope;
  readonly variables?: VariableScope;
  /** The source that `USE` names. */
  readonly sourceName?: string;
  /** The virtual tables being expanded, outermost first. */
  readonly virtualTables: readonly string[];
  readonly maxRecursion: number;
  /**
   * `aggregates` and `windows` collect the calls that are bound. Each is absent in clauses that do not allow such
   * calls.
   */
  readonly aggregates?: Aggregation[];
  readonly windows?: WindowFunction[];
  readonly namedWindows?: syntax.Select['windows'];
}

/** The mutually recursive bind functions. They are injected to avoid circular imports between their modules. */
interface BindRules {
  readonly bindQuery: (query: syntax.Query, context: Context) => BoundTable;
  readonly bindValue: (expression: syntax.Expression, context: Context) => Expression;
  readonly bindCondition: (expression: syntax.Expression, context: Context) => Expression;
}

/** The state shared while binding one statement: allocates ids, and enforces the depth and node limits. */
export class Binder {
  /** The source position of each column reference, for errors that are detected after the reference is bound. */
  readonly positions = new WeakMap<Expression, Position>();
  private lastId = 0;
  private depth = 0;
  private nodeCount = 0;

  constructor(
    readonly options: BindOptions,
    readonly limits: Limits,
    readonly rules: BindRules,
  ) {}

  allocateId(): number {
    this.countNodes(1);
    return ++this.lastId;
  }

  createColumn(type: SqlType): ColumnRef {
    return { kind: 'column', id: this.allocateId(), type };
  }

  runNested<T>(levels: number, action: () => T): T {
    this.countNodes(1);
    this.depth += levels;
    if (this.depth > this.limits.maxDepth) {
      throwQueryError(
        'LIMIT_EXCEEDED',
        `With its CTEs and virtual tables, the statement is more than ${this.limits.maxDepth} levels deep.`,
        NESTING_HINT,
      );
    }
    const result = action();
    this.depth -= levels;
    return result;
  }

  /** Counts `copyCount` additional copies of `operand` towards the node limit. */
  countCopies(operand: Expression, copyCount: number): void {
    this.countNodes(collectExpressionNodes(operand).expressions.length * copyCount);
  }

  countNodes(count: number): void {
    this.nodeCount += count;
    if (this.nodeCount <= this.limits.maxNodes) return;
    const hint = 'Shorten its lists, and use each CTE or virtual table fewer times.';
    throwQueryError('LIMIT_EXCEEDED', `The statement expands to more than ${this.limits.maxNodes} nodes.`, hint);
  }

  /** Counts one node for each `CHARACTERS_PER_NODE` characters of `text`. */
  countTextNodes(text: string | null): void {
    this.countNodes(Math.floor((text?.length ?? 0) / CHARACTERS_PER_NODE));
  }
}

export function isSameName(left: string, right: string): boolean {
  return left.toLowerCase() === right.toLowerCase();
}

/** Builds a projection over `input` with a new column for each of `items`. */
export function buildProjection(binder: Binder, input: Relation, items: readonly SelectItem[]): BoundTable {
  const outputs = items.map(({ name, expression }) => ({
    name,
    expression,
    column: binder.createColumn(expression.type),
  }));
  return {
    relation: { kind: 'project', input, items: outputs.map(({ column, expression }) => ({ column, expression })) },
    columns: outputs.map(({ name, column }) => ({ name, column })),
  };
}
