import { findByName } from '#connector';
import { suggestClosestName } from '#errors';
import type { Step } from '../model/request.ts';
import { getOperation } from '../operations/operations.ts';
import type { PlanContext } from '../operations/step-operation.ts';
import { formatPointer, formatUseDetail, type ReferenceUse } from '../references/list-references.ts';

/**
 * Reports a `path` that cannot exist in the output of `targetStep`. With `isItemList`, the path starts at the output of
 * a whole `forEach` step, which is `{ items }`.
 */
export function checkOutputReference(
  context: Pick<PlanContext, 'resolver' | 'catalog'>,
  path: readonly string[],
  use: ReferenceUse,
  targetStep: Step,
  isItemList: boolean,
): void {
  const { resolver, catalog } = context;
  const { outputFields, tableWriteKind } = getOperation(targetStep);
  const [field, , column] = path;
  if (field === undefined) return;
  const fields = isItemList ? ['items'] : outputFields;
  if (!fields.includes(field)) {
    const detail = formatUseDetail(use, `The output of step "${targetStep.id}" has no "${field}".`);
    return resolver.addIssue('INVALID_REFERENCE', formatPointer(use), detail, `The output has ${fields.join(', ')}.`);
  }
  if (isItemList) {
    if (path.length > 2) checkOutputReference(context, path.slice(2), use, targetStep, false);
    return;
  }
  const columnNames =
    column === undefined ? undefined : getOperation(targetStep).listOutputColumns?.(targetStep, catalog);
  if (columnNames && !columnNames.some((name) => name.toLowerCase() === column!.toLowerCase())) {
    const detail = formatUseDetail(use, `The result of step "${targetStep.id}" has no column "${column}".`);
    const getHint = (): string => suggestClosestName(column!, columnNames) ?? `It has ${columnNames.join(', ')}.`;
    return resolver.addIssue('UNKNOWN_COLUMN', formatPointer(use), detail, getHint);
  }
  const table = tableWriteKind && catalog.findTable(targetStep.table!);
  if (table && column !== undefined && !findByName(table.schema.columns, column)) {
    const getHint = (): string | undefined => suggestClosestName(column, table.schema.columns);
    resolver.addIssue(
      'UNKNOWN_COLUMN',
      formatPointer(use),
      formatUseDetail(use, `Table "${table.name}" has no column "${column}".`),
      getHint,
    );
  }
}
