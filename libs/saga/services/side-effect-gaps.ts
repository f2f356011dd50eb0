import type { CatalogSnapshot } from '#catalog';
import { flattenSubsagas, getOperation, getPlannedTarget, type PlannedSaga, type PlanPreview } from '../core/index.ts';

/** Adds a possible gap for each step whose table has triggers or rules that write elsewhere. Queries the sources. */
export async function addSideEffectGaps(
  preview: PlanPreview,
  saga: Pick<PlannedSaga, 'request' | 'plan'>,
  snapshot: CatalogSnapshot,
): Promise<PlanPreview> {
  const { request, plan } = flattenSubsagas(saga);
  const messageCache = new Map<string, string | undefined>();
  const gaps: PlanPreview['possibleGaps'] = [];
  for (const [stepIndex, { id, compensation }] of preview.steps.entries()) {
    const { tableWriteKind } = getOperation(request.steps[stepIndex]!);
    const target = compensation === 'automatic' ? getPlannedTarget(plan[stepIndex]!, snapshot) : undefined;
    if (!tableWriteKind || !target?.table) continue;
    const cacheKey = `${tableWriteKind} ${target.table.name}`;
    if (!messageCache.has(cacheKey)) {
      messageCache.set(cacheKey, await target.writer.describeSideEffects?.(target.table.schema, tableWriteKind));
    }
    const message = messageCache.get(cacheKey);
    if (message) gaps.push({ stepId: id, reason: 'not_restored', message });
  }
  return { ...preview, possibleGaps: [...preview.possibleGaps, ...gaps] };
}
