import type { Step } from '../model/request.ts';
import { getOperation } from '../operations/operations.ts';
import { isIndirect } from '../references/reference.ts';
import type { ReferenceResolver } from '../references/resolver.ts';

/** Reports fields that contradict each other, or that would be ignored. */
export function checkFields(resolver: ReferenceResolver, step: Step): void {
  const { actionFields, compensationFields } = getOperation(step);
  const requiredField = compensationFields[0]!;
  for (const field of compensationFields) {
    if (!(field in step)) continue;
    if (step.compensation === 'none') {
      resolver.addIssue('INVALID_FIELD', `/${field}`, `"${field}" contradicts "compensation": "none".`);
    } else if (!(requiredField in step)) {
      resolver.addIssue('INVALID_FIELD', `/${field}`, `"${field}" needs "${requiredField}".`);
    }
  }
  // Only a subsaga resolves its `parameters` as one value. Other steps would read the saga's parameters instead.
  if (step.parameters && isIndirect(step.parameters) && !actionFields.includes('parameters')) {
    const detail = '"parameters" must name each parameter, and cannot be one reference or expression.';
    resolver.addIssue('INVALID_FIELD', '/parameters', detail, 'Write {"id": {"$from": "item.id"}}, for example.');
  }
  if (step.concurrency !== undefined && step.forEach === undefined) {
    resolver.addIssue('INVALID_FIELD', '/concurrency', '"concurrency" needs "forEach".');
  }
  if (step.pivot && (step.optional || step.forEach !== undefined)) {
    const detail = 'A pivot is one step that must succeed, so it takes neither "optional" nor "forEach".';
    resolver.addIssue('INVALID_PIVOT', '/pivot', detail);
  }
}
