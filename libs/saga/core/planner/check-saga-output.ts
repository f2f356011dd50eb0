import { suggestClosestName, type ValidationIssue } from '#errors';
import type { CatalogView } from '../model/catalog-view.ts';
import { formatPointer, formatUseDetail, listValueReferences } from '../references/list-references.ts';
import { NO_STEP, UNRESOLVED } from '../references/resolver-context.ts';
import { ReferenceResolver } from '../references/resolver.ts';
import { resolveSagaOutput } from '../references/saga-output.ts';
import { checkOutputReference } from './check-output-reference.ts';
import { checkValueSyntax } from './check-reference-syntax.ts';
import type { Submission } from './plan-step.ts';

/** Validates the references and expressions in the saga's `output`. Pointers start at `/output`. */
export function checkSagaOutput(
  submission: Submission,
  stepIndexById: ReadonlyMap<string, number>,
  catalog: CatalogView,
  issues: ValidationIssue[],
): void {
  const { output, steps } = submission.request;
  if (output === undefined) return;
  const resolver = new ReferenceResolver(submission, NO_STEP, () => UNRESOLVED, issues);
  checkValueSyntax(resolver, output, 'output');
  resolveSagaOutput(resolver, output);
  for (const use of listValueReferences(output, 'output')) {
    const { reference } = use;
    if (!('stepId' in reference)) {
      const detail = formatUseDetail(use, `The saga's "output" cannot read "${reference.root}".`);
      resolver.addIssue('INVALID_REFERENCE', formatPointer(use), detail);
      continue;
    }
    const targetIndex = stepIndexById.get(reference.stepId);
    if (targetIndex === undefined) {
      const detail = formatUseDetail(use, `"output" reads the step "${reference.stepId}", which is not in this saga.`);
      const getHint = (): string | undefined => suggestClosestName(reference.stepId, stepIndexById.keys());
      resolver.addIssue('UNKNOWN_DEPENDENCY', formatPointer(use), detail, getHint);
    } else if (reference.root === 'steps' && !submission.malformed?.has(targetIndex)) {
      const targetStep = steps[targetIndex]!;
      checkOutputReference({ resolver, catalog }, reference.path, use, targetStep, targetStep.forEach !== undefined);
    }
  }
}
