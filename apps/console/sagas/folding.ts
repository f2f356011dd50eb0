import type { Edge } from '../graph/layout.ts';

export interface Topology {
  readonly ids: readonly string[];
  readonly edges: readonly Edge[];
}

/** Returns the ids of the subsagas that contain `stepId`, outermost first: "a" and "a/b[0]" for "a/b[0]/c". */
export function listEnclosingSubsagas(stepId: string): string[] {
  return Array.from(stepId.matchAll(/\//g), ({ index }) => stepId.slice(0, index));
}

/** Returns `topology` without the steps of subsagas that are not in `unfoldedIds`. A subsaga takes its steps' edges. */
export function foldSubsagas({ ids, edges }: Topology, unfoldedIds: ReadonlySet<string>): Topology {
  const getVisibleId = (id: string): string =>
    listEnclosingSubsagas(id).find((subsagaId) => !unfoldedIds.has(subsagaId)) ?? id;
  const visibleEdges = new Map<string, Edge>();
  for (const edge of edges) {
    const [from, to] = [getVisibleId(edge.from), getVisibleId(edge.to)];
    if (from !== to) visibleEdges.set(`${from}\n${to}`, { from, to });
  }
  return { ids: ids.filter((id) => getVisibleId(id) === id), edges: [...visibleEdges.values()] };
}

/** Returns the edges into `id`. A subsaga follows its last steps, since its first steps have its own dependencies. */
export function buildIncomingEdges(id: string, dependencyIds: readonly string[]): Edge[] {
  const innerIds = dependencyIds.filter((dependencyId) => dependencyId.startsWith(`${id}/`));
  return (innerIds.length > 0 ? innerIds : dependencyIds).map((from) => ({ from, to: id }));
}
