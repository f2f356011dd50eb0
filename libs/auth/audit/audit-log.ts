import { isDeepStrictEqual } from 'node:util';
import type { EntityManager } from 'typeorm';

export const AUDIT_ACTIONS = [
  'source_created',
  'source_updated',
  'source_deleted',
  'capability_created',
  'capability_updated',
  'capability_deleted',
  'virtual_table_created',
  'virtual_table_updated',
  'virtual_table_deleted',
  'definition_created',
  'definition_updated',
  'definition_deleted',
  'key_created',
  'key_updated',
  'key_revoked',
  'storage_created',
  'storage_updated',
  'storage_deleted',
  'file_uploaded',
  'file_deleted',
  'saga_cancelled',
  'saga_repaired',
  'saga_erased',
  'bulk_operation_created',
  'bulk_operation_stopped',
] as const;
export type AuditAction = (typeof AUDIT_ACTIONS)[number];

/** Describes a change by names and ids. Entries are never deleted, so no member may hold a secret or a saga's data. */
export interface AuditedChange {
  readonly action: AuditAction;
  /** The name or id that the API's path has for the changed resource. */
  readonly target: string;
  readonly changedFields?: readonly string[];
  readonly details?: Readonly<Record<string, string | number | undefined>>;
}

const INSERT_ENTRIES = `
  INSERT INTO kiwi_audit_entries (actor, action, target, changed_fields, details)
  SELECT $1, action, target, ARRAY(SELECT json_array_elements_text(changed_fields)), details
  FROM unnest($2::text[], $3::text[], $4::json[], $5::json[]) AS change (action, target, changed_fields, details)`;

/**
 * Inserts an audit entry for each of `changes`. `manager` must belong to their transaction, so that both commit or neither
 * does. Skips a change whose `changedFields` is an empty array, which is an update that changed nothing.
 */
export async function recordAuditEntries(
  manager: EntityManager,
  caller: { readonly name: string },
  changes: readonly AuditedChange[],
): Promise<void> {
  const entries = changes.filter(({ changedFields }) => changedFields?.length !== 0);
  if (entries.length === 0) return;
  await manager.query(INSERT_ENTRIES, [
    caller.name,
    entries.map(({ action }) => action),
    entries.map(({ target }) => target),
    entries.map(({ changedFields = [] }) => JSON.stringify(changedFields)),
    entries.map(({ details }) => details && JSON.stringify(details)),
  ]);
}

export function recordAuditEntry(
  manager: EntityManager,
  caller: { readonly name: string },
  change: AuditedChange,
): Promise<void> {
  return recordAuditEntries(manager, caller, [change]);
}

/** Returns the sorted names of the top-level fields that differ. Null equals an absent field. */
export function listChangedFields(before: object, after: object): string[] {
  const [beforeValues, afterValues] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  return [...new Set(beforeValues.keys()).union(afterValues)]
    .filter((name) => !isDeepStrictEqual(toComparable(beforeValues.get(name)), toComparable(afterValues.get(name))))
    .sort();
}

/** Removes the differences that storing a value as JSON removes: prototypes and undefined members. */
function toComparable(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(toComparable);
  if (typeof value !== 'object' || value === null || value instanceof Date) return value ?? null;
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return new Map(members.map(([name, member]) => [name, toComparable(member)]));
}
