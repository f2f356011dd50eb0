import type { Json, JsonObject } from '#json';
import type { Table } from '../../model/catalog-view.ts';
import { isIndirect } from '../../references/reference.ts';
import type { ReferenceResolver } from '../../references/resolver.ts';
import { listAssignedColumns, resolveMembers } from './members.ts';

/** `payload` is a row, an array of rows, or a reference to either. A row that is unresolved or invalid is undefined. */
export function resolveRows(resolver: ReferenceResolver, table: Table, payload: Json): (JsonObject | undefined)[] {
  const resolveRow = (row: Json, pointer: string): JsonObject | undefined => {
    const members = listAssignedColumns(resolver, table, row, pointer);
    return members && resolveMembers(resolver, members);
  };
  if (Array.isArray(payload)) return payload.map((row, index) => resolveRow(row, `/payload/${index}`));
  if (!isIndirect(payload)) return [resolveRow(payload, '/payload')];
  const resolved = resolver.resolve(payload, '/payload');
  return (Array.isArray(resolved) ? resolved : [resolved]).map((row) => resolveRow({ $literal: row }, '/payload'));
}
