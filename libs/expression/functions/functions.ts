import { suggestClosestName } from '#errors';
import { throwFailure } from '../errors.ts';
import type { WorkBudget } from '../limits.ts';
import { getTypeName, type Value } from '../values.ts';
import { CONVERSION_FUNCTIONS } from './conversion-functions.ts';
import { NUMBER_FUNCTIONS } from './number-functions.ts';
import { STRING_FUNCTIONS } from './string-functions.ts';
import { TIME_FUNCTIONS } from './time-functions.ts';

export const FUNCTIONS = new Map(
  Object.entries({ ...NUMBER_FUNCTIONS, ...STRING_FUNCTIONS, ...TIME_FUNCTIONS, ...CONVERSION_FUNCTIONS }),
);

const CALL_UNITS = 4;

/** Returns a function that selects an overload by the types of its arguments. Throws if none can exist. */
export function bindFunction(
  name: string,
  argumentCount: number,
  offset: number,
): (values: Value[], budget: WorkBudget) => Value {
  const allOverloads =
    FUNCTIONS.get(name) ??
    throwFailure(`Unknown function "${name}".`, offset, suggestClosestName(name, FUNCTIONS.keys()));
  const formatSignatures = (): string =>
    `It takes ${allOverloads.map(({ parameterTypes }) => `(${parameterTypes.join(', ')})`).join(' or ')}.`;
  const overloads = allOverloads.filter(({ parameterTypes }) => parameterTypes.length === argumentCount);
  if (overloads.length === 0)
    throwFailure(`${name}() has no overload with an argument count of ${argumentCount}.`, offset, formatSignatures());
  return (values, budget) => {
    budget.charge(CALL_UNITS);
    const typeNames = values.map(getTypeName);
    const overload =
      overloads.find(({ parameterTypes }) =>
        parameterTypes.every((type, index) => type === 'any' || type === typeNames[index]),
      ) ?? throwFailure(`${name}() does not apply to (${typeNames.join(', ')}).`, offset, formatSignatures());
    return overload.call(budget, ...values);
  };
}
