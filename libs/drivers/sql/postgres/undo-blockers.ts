import { createNotUndoableError } from '../keys.ts';
import type { WriteKind } from '../side-effects/catalog.ts';
import { INVERSE_KINDS } from '../side-effects/write-graph.ts';
import type { Table } from './tables.ts';

/** Returns why a write of `kind` could not be undone automatically, as a clause of a sentence. */
export function findUndoBlocker(
  { sql, kind: tableKind, privileges, references, ruleEvents }: Table,
  kind: WriteKind,
): string | undefined {
  const describeMissingPrivilege = (privilege: string): string => `the source's user lacks ${privilege} on ${sql}`;
  const hasRule = ruleEvents.includes(kind) || ruleEvents.includes(INVERSE_KINDS[kind]);
  if (hasRule && tableKind !== 'v') return `a rule of ${sql} rewrites the ${kind} or its undo`;
  if (kind === 'insert' && !privileges.includes('delete')) return describeMissingPrivilege('DELETE');
  if (kind === 'delete' && !privileges.includes('insert')) return describeMissingPrivilege('INSERT');
  // Following a cascade reads system columns, which column privileges do not cover.
  const readsWholeRows = kind === 'delete' || (kind === 'insert' && references.length > 0);
  return readsWholeRows && !privileges.includes('select') ? describeMissingPrivilege('table-level SELECT') : undefined;
}

export function assertUndoable(table: Table, kind: WriteKind): void {
  const blockingReason = findUndoBlocker(table, kind);
  if (blockingReason) throw createNotUndoableError(kind, blockingReason);
}
