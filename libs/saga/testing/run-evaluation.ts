import type { RowDifferenceDto } from '../api/dto/saga-tests.dto.ts';
import { type GapReport, getOperation, INJECTED_FAILURE_MESSAGE, type SagaResult, type Step } from '../core/index.ts';
import type { SnapshotReader } from './snapshot-reader.ts';

type Coverage = Pick<SnapshotReader, 'isIgnored' | 'knownTables'>;

/** Returns why a run of a test did not pass, or undefined if it passed. */
export function findRunError(
  { status, steps, gaps, errorMessage }: SagaResult,
  differences: readonly RowDifferenceDto[],
  coverage: Coverage,
): string | undefined {
  if (status !== 'compensated' && status !== 'compensated_with_gaps')
    return `The saga's status is still "${status}", so the test stopped. Its writes may not be undone.`;
  if (differences.length > 0) {
    const tables = new Set(differences.map(({ table }) => table));
    return `Rows of ${[...tables].join(', ')} were not restored.`;
  }
  const gap = gaps.find((candidate) => !isDisprovedOrIgnored(candidate, coverage));
  if (gap) return `Step "${gap.stepId}" left a gap: ${gap.message}`;
  if (!steps.some((step) => step.errorMessage === INJECTED_FAILURE_MESSAGE))
    return `The saga ended before the injected failure, so the later steps were not tested. ${errorMessage}`;
  return undefined;
}

/** Whether a gap concerns only data that the comparison found restored, or that `ignore` lists. */
function isDisprovedOrIgnored({ reason, operation, target, details }: GapReport, coverage: Coverage): boolean {
  // Only a gap from triggers has `tables`. Another may concern a service's unregistered field, which is not compared.
  if (reason === 'not_restored' && Array.isArray(details.tables))
    return (details.tables as string[]).every((table) => coverage.knownTables.has(table));
  // The `target` of any other operation does not say which tables it writes.
  const isTableWrite = getOperation({ operation } as Step).tableWriteKind !== undefined;
  return (reason === 'no_compensation' || reason === 'not_restored') && isTableWrite && coverage.isIgnored([target]);
}

/** Lists the ids, without the indexes of items, of the steps that succeeded. Omits a `forEach` step with no items. */
export function listAppliedStepIds({ steps }: SagaResult): string[] {
  return steps
    .filter(({ success, output }) => success && !(Array.isArray(output?.items) && output.items.length === 0))
    .map(({ id }) => id.replaceAll(/\[\d+\]/g, ''));
}
