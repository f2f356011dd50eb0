import { MAX_RESULT_LENGTH } from '#expression';
import type { Json } from '#json';
import { resolveBoundedValue } from './bounded-value.ts';
import type { ReferenceResolver } from './resolver.ts';

/** Resolves the `output` of a saga whose steps have ended. `resolver` is for `NO_STEP`. */
export function resolveSagaOutput(resolver: ReferenceResolver, template: Json): { output?: Json; error?: string } {
  const output = resolveBoundedValue(resolver, template, '/output', MAX_RESULT_LENGTH);
  const error = resolver.formatFirstIssue();
  return error ? { error } : { output };
}
