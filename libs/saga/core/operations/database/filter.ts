import { type Condition, findByName } from '#connector';
import { isJsonObject, type JsonObject } from '#json';
import type { Table } from '../../model/catalog-view.ts';
import { resolveComparisons } from '../../references/comparisons.ts';
import type { ReferenceResolver } from '../../references/resolver.ts';
import { listColumnMembers } from './members.ts';

export function resolveFilter(resolver: ReferenceResolver, table: Table, filter: JsonObject): Condition[] {
  const members = listColumnMembers(resolver, table, filter, '/filter');
  if (members?.length === 0) reportEmptyFilter(resolver);
  return (members ?? []).flatMap(({ name: column, value, pointer }) =>
    resolveComparisons(resolver, value, pointer).map(({ operator, value: operand }) => {
      const condition = { column, operator, value: operand };
      validateOperand(resolver, table, condition, pointer);
      return condition;
    }),
  );
}

export function reportEmptyFilter(resolver: ReferenceResolver): void {
  const detail = 'The filter is empty, so it would match every row.';
  resolver.addIssue('EMPTY_FILTER', '/filter', detail, 'Name at least one column.');
}

/** Reports an array or object operand. A database would compare it as JSON text, so `$ne` would match every row. */
function validateOperand(
  resolver: ReferenceResolver,
  table: Table,
  { column, operator, value }: Condition,
  pointer: string,
): void {
  const operands = operator === 'in' && Array.isArray(value) ? value : [value];
  const structuredOperand = operands.find((operand) => Array.isArray(operand) || isJsonObject(operand));
  const type = structuredOperand && findByName(table.schema.columns, column)?.type;
  if (!type || type === 'Json') return;
  const [kind, hint] = Array.isArray(structuredOperand)
    ? ['an array', 'To match any value of an array, write {"$in": […]}.']
    : ['an object', 'Operators start with "$", as in {"$gte": 1}, and cannot come from a reference.'];
  resolver.addIssue(
    'INVALID_FIELD',
    pointer,
    `The filter compares column "${column}", of type ${type}, with ${kind}.`,
    hint,
  );
}
