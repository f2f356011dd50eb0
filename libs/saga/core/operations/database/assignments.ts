import type { Assignment } from '#connector';
import { isJsonNumber, type JsonObject } from '#json';
import type { Table } from '../../model/catalog-view.ts';
import { listOperatorKeys, reportUnknownOperator } from '../../references/comparisons.ts';
import { getOperand } from '../../references/reference.ts';
import type { ReferenceResolver } from '../../references/resolver.ts';
import { listAssignedColumns } from './members.ts';

export function resolveAssignments(
  resolver: ReferenceResolver,
  table: Table,
  setClauses: JsonObject,
  { mayBeEmpty = false } = {},
): Assignment[] {
  const members = listAssignedColumns(resolver, table, setClauses, '/setClauses');
  if (members?.length === 0 && !mayBeEmpty)
    resolver.addIssue('INVALID_FIELD', '/setClauses', '"setClauses" sets no column.');
  return (members ?? []).map(({ name: column, value, pointer }) => {
    const increment = getOperand(value, '$increment');
    if (increment === undefined) {
      for (const key of listOperatorKeys(value)) reportUnknownOperator(resolver, key, pointer, ['$increment']);
      return { column, operator: 'set', value: resolver.resolve(value, pointer) };
    }
    const amount = resolver.resolve(increment, `${pointer}/$increment`);
    if (!isJsonNumber(amount))
      resolver.addIssue('INVALID_FIELD', `${pointer}/$increment`, '"$increment" takes a number.');
    return { column, operator: 'increment', value: amount };
  });
}
