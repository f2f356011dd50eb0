import type { TriggerCatalog, WriteKind } from './catalog.ts';
import { INVERSE_KINDS, isInsertOnly, listUpdateLogs, WriteGraph } from './write-graph.ts';

/**
 * Implements `Writer.describeSideEffects`. It omits an audit trail: a table that triggers only append to, in both the
 * write and its undo.
 */
export async function describeSideEffects(
  catalog: TriggerCatalog,
  table: string,
  kind: WriteKind,
): Promise<string | undefined> {
  const graph = await WriteGraph.build(catalog, table, kind);
  const writes = graph.writes.filter(({ isCascade }) => !isCascade);
  const updateLogs = kind === 'insert' && writes.length > 0 ? await listUpdateLogs(catalog, table) : [];
  const isAuditTrail = (target: string): boolean => {
    const ownWrites = writes.filter((write) => write.target === target);
    const isFiredBy = (event: WriteKind): boolean => ownWrites.some(({ events }) => events.includes(event));
    const isLogged = isFiredBy(kind) || updateLogs.includes(target);
    return ownWrites.every(isInsertOnly) && isLogged && isFiredBy(INVERSE_KINDS[kind]);
  };
  const targets = [...new Set(writes.map(({ target }) => target))].filter((target) => !isAuditTrail(target));
  const isKnownOpaque = (origin: string): boolean =>
    !graph.tables.get(origin)?.triggers.some(({ isAssumed }) => isAssumed);
  if (graph.opaqueOrigins.values().some(isKnownOpaque))
    targets.push('tables that cannot be determined from their text');
  if (targets.length === 0) return undefined;
  return `Triggers or rules of ${table} can write to ${targets.join(', ')}. Changes that they do not reverse during the undo remain.`;
}
