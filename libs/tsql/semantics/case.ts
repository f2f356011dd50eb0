import { createCall } from '../tree/build.ts';
import type { Expression } from '../tree/nodes.ts';
import { unifyTypes } from './convert.ts';
import { NULL_LITERAL } from './literals.ts';

/** Builds a searched `CASE`. The call's arguments are the conditions, then their results, then the `ELSE` result. */
export function buildCase(
  conditions: readonly Expression[],
  results: readonly Expression[],
  elseResult: Expression = NULL_LITERAL,
): Expression {
  const { type, values } = unifyTypes([...results, elseResult]);
  const branches = conditions.map((_, index) => `WHEN $${index + 1} THEN $${conditions.length + index + 1}`);
  return createCall('CASE', type, `CASE ${branches.join(' ')} ELSE $${conditions.length * 2 + 1} END`, [
    ...conditions,
    ...values,
  ]);
}
