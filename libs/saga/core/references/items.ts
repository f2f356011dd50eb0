import type { Json } from '#json';
import { getOperand, getValueAtPath } from './reference.ts';
import { type ReferenceResolver, UNRESOLVED } from './resolver.ts';

export interface StepLimit {
  /** The saga's current number of steps, items included. */
  readonly stepCount: number;
  readonly maxSteps: number;
}

/** Returns the items of a `forEach`, or undefined if they are not known yet or are invalid. */
export function resolveItems(
  resolver: ReferenceResolver,
  forEach: Json,
  { stepCount, maxSteps }: StepLimit,
): Json[] | undefined {
  const items = resolver.resolve(forEach, '/forEach');
  if (items === UNRESOLVED) return undefined;
  if (!Array.isArray(items)) {
    resolver.addIssue('INVALID_FIELD', '/forEach', '"forEach" takes an array, or a reference to one.');
  } else if (stepCount + items.length > maxSteps) {
    const detail = `The ${items.length} items of "forEach" would exceed the saga's limit of ${maxSteps} steps.`;
    resolver.addIssue('LIMIT_EXCEEDED', '/forEach', detail, 'The setting KIWI_MAX_STEPS raises the limit.');
  } else {
    return items;
  }
  return undefined;
}

export function resolveItem(resolver: ReferenceResolver, forEach: Json, itemIndex: number): Json {
  if (Array.isArray(forEach)) return resolver.resolve(forEach[itemIndex]!, `/forEach/${itemIndex}`);
  // Resolving the whole array for each item would take quadratic time.
  const arrayReference = getOperand(forEach, '$from');
  if (typeof arrayReference === 'string')
    return resolver.resolve({ $from: `${arrayReference}.${itemIndex}` }, '/forEach');
  return (resolver.resolve(forEach, '/forEach') as Json[])[itemIndex]!;
}

/** Returns the value at `path` in `item`. An item is often a row, so its top-level keys are case-insensitive. */
export function getItemValue(item: Json, path: readonly string[]): Json | undefined {
  return getValueAtPath(item, path, 0);
}
