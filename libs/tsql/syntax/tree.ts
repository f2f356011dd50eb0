import type { Position } from '../errors.ts';

interface PositionedNode {
  readonly position: Position;
}

export interface Name extends PositionedNode {
  readonly text: string;
}

export interface TypeName extends PositionedNode {
  readonly name: string;
  readonly sizes: readonly (number | 'MAX')[];
}

export interface Call extends PositionedNode {
  readonly kind: 'call';
  /** The function name, in upper case. */
  readonly name: string;
  readonly args: readonly Expression[];
  /** Keywords written among the arguments, such as `DISTINCT`, `LEADING` or `IGNORE NULLS`. */
  readonly modifiers: readonly string[];
  readonly withinGroup?: readonly Ordering[];
  readonly over?: Window;
}

export interface Operation extends PositionedNode {
  readonly kind: 'operation';
  readonly operator: string;
  readonly operands: readonly Expression[];
}

export interface Case extends PositionedNode {
  readonly kind: 'case';
  readonly operand?: Expression;
  readonly branches: readonly { readonly when: Expression; readonly result: Expression }[];
  readonly elseResult?: Expression;
}

export interface Cast extends PositionedNode {
  readonly kind: 'cast';
  readonly name: string;
  readonly operand: Expression;
  readonly type: TypeName;
  /** The style of `CONVERT`, or the culture of `PARSE`. */
  readonly style?: Expression;
}

export type Expression =
  | Call
  | Operation
  | Case
  | Cast
  | (PositionedNode &
      (
        | { readonly kind: 'number' | 'string' | 'nstring' | 'binary' | 'parameter' | 'null'; readonly text: string }
        | { readonly kind: 'name' | 'star'; readonly parts: readonly string[] }
        | { readonly kind: 'collate'; readonly operand: Expression; readonly collation: string }
        | { readonly kind: 'subquery' | 'exists'; readonly query: Query }
        | {
            readonly kind: 'any' | 'all';
            readonly operator: string;
            readonly operand: Expression;
            readonly query: Query;
          }
      ));

export interface Ordering {
  readonly expression: Expression;
  readonly descending: boolean;
}

export interface Frame {
  readonly unit: 'ROWS' | 'RANGE';
  /** `start` and `end` are offsets from the current row: negative is PRECEDING, and infinite is UNBOUNDED. */
  readonly start: number;
  readonly end: number;
}

export interface Window {
  readonly base?: Name;
  readonly partitionBy: readonly Expression[];
  readonly orderBy: readonly Ordering[];
  readonly frame?: Frame;
}

export interface AliasedNode extends PositionedNode {
  readonly alias?: Name;
  readonly columnNames?: readonly Name[];
}

export interface JsonColumn {
  readonly name: Name;
  readonly type: TypeName;
  readonly path?: string;
  readonly asJson: boolean;
}

export interface TableFunction extends AliasedNode {
  readonly kind: 'function';
  readonly name: string;
  readonly args: readonly Expression[];
  readonly schema?: readonly JsonColumn[];
}

export interface Join extends PositionedNode {
  readonly kind: 'join';
  readonly type: 'inner' | 'left' | 'right' | 'full';
  readonly lateral: boolean;
  readonly left: Source;
  readonly right: Source;
  readonly on?: Expression;
}

interface PivotClause extends AliasedNode {
  readonly input: Source;
  readonly names: readonly Name[];
}

export interface Pivot extends PivotClause {
  readonly kind: 'pivot';
  readonly aggregate: Expression;
  readonly key: Expression;
}

export interface Unpivot extends PivotClause {
  readonly kind: 'unpivot';
  readonly value: Name;
  readonly key: Name;
}

export type Source =
  | Join
  | Pivot
  | Unpivot
  | TableFunction
  | (AliasedNode &
      (
        | { readonly kind: 'table'; readonly parts: readonly string[] }
        | { readonly kind: 'derived'; readonly query: Query }
        | { readonly kind: 'values'; readonly rows: readonly (readonly Expression[])[] }
      ));

export interface Top {
  readonly count: Expression;
  readonly percent: boolean;
  readonly withTies: boolean;
}

export interface Select extends PositionedNode {
  readonly kind: 'select';
  readonly distinct: boolean;
  readonly top?: Top;
  readonly items: readonly { readonly expression: Expression; readonly alias?: string }[];
  readonly from?: Source;
  readonly where?: Expression;
  /** The grouping sets, with `ROLLUP` and `CUBE` expanded. A plain `GROUP BY` is one set. */
  readonly groupBy?: readonly (readonly Expression[])[];
  readonly having?: Expression;
  readonly windows: readonly { readonly name: Name; readonly window: Window }[];
}

export interface SetOperation extends PositionedNode {
  readonly kind: 'set';
  readonly operator: 'UNION' | 'UNION ALL' | 'EXCEPT' | 'INTERSECT';
  readonly inputs: readonly Body[];
}

export type Body = Select | SetOperation | Query;

export interface Cte {
  readonly name: Name;
  readonly columnNames?: readonly Name[];
  readonly query: Query;
}

export interface Paging {
  readonly orderBy: readonly Ordering[];
  readonly offset?: Expression;
  readonly fetch?: Expression;
}

/** `FOR JSON PATH` or `FOR XML PATH('')`, which serialize all rows into one string. */
export type Serialization =
  | { readonly kind: 'json'; readonly root?: string; readonly keepsNulls: boolean; readonly isArray: boolean }
  | { readonly kind: 'xml'; readonly isEscaped: boolean };

export interface Query extends PositionedNode, Paging {
  readonly kind: 'query';
  readonly ctes: readonly Cte[];
  readonly body: Body;
  readonly serialization?: Serialization;
}

/** Gives a variable of `type` a value. A declaration without one assigns NULL. */
export interface VariableAssignment {
  /** The name with its `@`. */
  readonly name: Name;
  readonly type: TypeName;
  readonly value: Expression;
  /** The source that the last `USE` before this assignment names. */
  readonly sourceName?: string;
}

/** The effect of the statements before a script's query. */
export interface Prologue {
  readonly assignments: readonly VariableAssignment[];
  /** The source that the last `USE` names. */
  readonly sourceName?: string;
}

export interface Statement extends Prologue {
  readonly query: Query;
  readonly maxRecursion?: number;
}
