import { suggestClosestName } from '#errors';
import { throwUnsupportedFeature } from '../errors.ts';
import { AGGREGATE_FUNCTIONS, WINDOW_FUNCTIONS } from './aggregate.ts';
import { BIT_FUNCTIONS } from './bits.ts';
import { DATE_FUNCTIONS } from './date.ts';
import type { FunctionDefinition, FunctionFamily } from './definition.ts';
import { FORMAT_FUNCTIONS } from './format.ts';
import { JSON_FUNCTIONS } from './json.ts';
import { LOGICAL_FUNCTIONS } from './logical.ts';
import { MATH_FUNCTIONS } from './math.ts';
import { STRING_FUNCTIONS } from './string.ts';

export const FAMILIES: Readonly<Record<string, FunctionFamily>> = {
  String: STRING_FUNCTIONS,
  Formatting: FORMAT_FUNCTIONS,
  'Date and time': DATE_FUNCTIONS,
  Math: MATH_FUNCTIONS,
  Bits: BIT_FUNCTIONS,
  Logical: LOGICAL_FUNCTIONS,
  JSON: JSON_FUNCTIONS,
  Aggregate: AGGREGATE_FUNCTIONS,
  Window: WINDOW_FUNCTIONS,
};

const FUNCTIONS = new Map(Object.values(FAMILIES).flatMap((family) => Object.entries(family)));

export function findFunction(name: string): FunctionDefinition {
  return (
    FUNCTIONS.get(name) ??
    throwUnsupportedFeature(
      `The function ${name}`,
      suggestClosestName(name, FUNCTIONS.keys()) ?? 'The functions are listed in docs/tsql.md.',
    )
  );
}
