import { foldText, isSourceCollation, quoteText } from '#connector';
import { unwrapCollationKey } from '../semantics/collation.ts';
import type { Call, ColumnRef, Expression, Literal, Relation } from '../tree/nodes.ts';
import { toDuckDbType } from '../tree/types.ts';

const PLACEHOLDER_PATTERN = /\$(\d+)/g;
const MAX_REPEATED_LITERAL_LENGTH = 200;

export function emitColumn({ id }: ColumnRef): string {
  return `c${id}`;
}

function emitLiteral({ value, type }: Literal): string {
  if (value === null) return `CAST(NULL AS ${toDuckDbType(type)})`;
  if (type.kind === 'string') return quoteText(value);
  if (type.kind === 'binary') return `unhex(${quoteText(value)})`;
  if (type.kind === 'int' && /^\d+$/.test(value)) return value;
  return `CAST(${quoteText(value)} AS ${toDuckDbType(type)})`;
}

/** Emits `node` as SQL that is valid as an operand of any operator. */
export function emitOperand(node: Expression, emitSubquery: (relation: Relation, isScalar?: true) => string): string {
  if (node.kind === 'column') return emitColumn(node);
  if (node.kind === 'literal') return emitLiteral(node);
  const args = node.args.map((arg) => emitOperand(arg, emitSubquery));
  const [firstArgument, secondArgument] = args;
  switch (node.kind) {
    case 'call':
      return emitCall(node, args);
    case 'compare':
      return `(${firstArgument} ${node.operator} ${secondArgument})`;
    case 'and':
    case 'or':
      return `(${args.join(` ${node.kind.toUpperCase()} `)})`;
    case 'not':
      return `(NOT ${firstArgument})`;
    case 'isNull':
      return `(${firstArgument} IS NULL)`;
    case 'in':
      return `(${firstArgument} IN (${args.slice(1).join(', ')}))`;
    case 'like': {
      const { collation } = unwrapCollationKey(node.args[0]!);
      const pattern = isSourceCollation(collation) ? foldText(node.pattern, collation) : node.pattern;
      // DuckDB turns a LIKE into a prefix or substring search only when it has no ESCAPE.
      return `(${firstArgument} LIKE ${quoteText(pattern)}${pattern.includes('\\') ? " ESCAPE '\\'" : ''})`;
    }
    case 'scalar':
      return `(${emitSubquery(node.relation, true)})`;
    case 'exists':
      return `(EXISTS (${emitSubquery(node.relation)}))`;
    case 'any':
      return `(${firstArgument} ${node.operator} ANY (${emitSubquery(node.relation)}))`;
  }
}

/**
 * Fills in the call's template. A compound argument that the template repeats is bound to a lambda parameter, so that
 * the SQL grows linearly with nested calls.
 */
function emitCall({ template, args }: Call, sql: readonly string[]): string {
  const fillTemplate = (values: readonly string[]): string =>
    template.replace(PLACEHOLDER_PATTERN, (_, position: string) => values[Number(position) - 1]!);
  const isCompound = args.map(
    ({ kind }, index) => kind !== 'column' && (kind !== 'literal' || sql[index]!.length > MAX_REPEATED_LITERAL_LENGTH),
  );
  const usedIndexes = [...template.matchAll(PLACEHOLDER_PATTERN)]
    .map((use) => Number(use[1]) - 1)
    .filter((index) => isCompound[index]);
  const lambdaIndexes = [...new Set(usedIndexes)];
  if (lambdaIndexes.length === usedIndexes.length) return fillTemplate(sql);
  const names = sql.map((value, index) => (isCompound[index] ? `arg${index}` : value));
  const listLambdaValues = (values: readonly string[]): string =>
    lambdaIndexes.map((index) => values[index]).join(', ');
  return `invoke(lambda ${listLambdaValues(names)}: ${fillTemplate(names)}, ${listLambdaValues(sql)})`;
}
