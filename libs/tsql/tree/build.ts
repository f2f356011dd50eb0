import type { Call, Expression, Literal, Relation } from './nodes.ts';
import { toDuckDbType, INT, PREDICATE, type SqlType, TEXT } from './types.ts';

export function createLiteral(value: string | null, type: SqlType): Literal {
  return { kind: 'literal', value, type };
}

export function createIntegerLiteral(value: number): Literal {
  return createLiteral(String(value), INT);
}

export function createTextLiteral(value: string): Literal {
  return createLiteral(value, TEXT);
}

/** Creates a call node. User-supplied text must be passed in `args`, and never interpolated into `template`. */
export function createCall(name: string, type: SqlType, template: string, args: readonly Expression[]): Call {
  return { kind: 'call', name, type, template, args };
}

/** Creates a call whose result is cast to `type`, for a `template` that may have a different DuckDB type. */
export function createCastCall(name: string, type: SqlType, template: string, args: readonly Expression[]): Call {
  return createCall(name, type, `CAST(${template} AS ${toDuckDbType(type)})`, args);
}

export function createPredicate(kind: 'and' | 'or' | 'not' | 'isNull' | 'in', args: readonly Expression[]): Expression {
  return { kind, args, type: PREDICATE };
}

export function combineConjuncts(conjuncts: readonly Expression[]): Expression | undefined {
  return conjuncts.length > 1 ? createPredicate('and', conjuncts) : conjuncts[0];
}

export function applyFilter(input: Relation, conjuncts: readonly Expression[]): Relation {
  const condition = combineConjuncts(conjuncts);
  return condition ? { kind: 'filter', input, condition } : input;
}

/** Returns the template placeholders `$1`, `$2`, … for `args`. */
export function listPlaceholders(args: readonly unknown[]): string[] {
  return args.map((_, index) => `$${index + 1}`);
}

/** Returns the SQL that evaluates `value` once and binds it to `name` in `body`. */
export function buildLetSql(name: string, value: string, body: string): string {
  return `invoke(lambda ${name}: ${body}, ${value})`;
}

/** Returns the SQL that raises `message` if `condition` is true, and otherwise evaluates `otherwise`. */
export function buildFailIfSql(condition: string, message: string, otherwise: string): string {
  return `CASE WHEN ${condition} THEN error('${message}') ELSE ${otherwise} END`;
}
