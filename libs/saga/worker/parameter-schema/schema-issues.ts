import type { ErrorObject } from 'ajv';
import { appendPointer, MAX_ISSUES, suggestClosestName, type ValidationIssue } from '#errors';
import { type Json, stringifyJson } from '#json';
import type { NumberSurrogates } from './number-surrogates.ts';

/** The keywords whose result for an array or an object can depend on any value inside it. */
const CONDITIONAL_KEYWORDS = new Set(['anyOf', 'oneOf', 'if', 'not', 'contains', 'const', 'enum', 'uniqueItems']);

/** Returns the errors that hold whatever the values at `unresolvedPointers` turn out to be. */
export function listCertainErrors(errors: ErrorObject[], unresolvedPointers: readonly string[]): ErrorObject[] {
  if (unresolvedPointers.length === 0) return errors;
  const uncertainPointers = new Set(unresolvedPointers);
  for (const { keyword, instancePath } of errors) {
    if (CONDITIONAL_KEYWORDS.has(keyword) && unresolvedPointers.some((pointer) => isWithin(pointer, instancePath)))
      uncertainPointers.add(instancePath);
  }
  return errors.filter(({ instancePath }) => ![...uncertainPointers].some((parent) => isWithin(instancePath, parent)));
}

/** Converts the errors of a run's parameters. Pointers are relative to the parameters. No issue quotes a value. */
export function toParameterIssues(errors: readonly ErrorObject[], surrogates: NumberSurrogates): ValidationIssue[] {
  return errors.slice(0, MAX_ISSUES).map(({ keyword, instancePath, message, params, parentSchema }) => {
    const missingName = params.missingProperty as string | undefined;
    if (missingName !== undefined) {
      const pointer = appendPointer(instancePath, missingName);
      const hint = (parentSchema?.properties?.[missingName]?.description as string | undefined) ?? SCHEMA_HINT;
      return { code: 'INVALID_FIELD', pointer, detail: `${formatSubject(pointer)} is required.`, hint };
    }
    const unknownName = (params.additionalProperty ?? params.unevaluatedProperty) as string | undefined;
    if (unknownName !== undefined) {
      const pointer = appendPointer(instancePath, unknownName);
      const hint = suggestClosestName(unknownName, Object.keys(parentSchema?.properties ?? {})) ?? SCHEMA_HINT;
      return { code: 'UNKNOWN_FIELD', pointer, detail: `${formatSubject(pointer)} is not in parameterSchema.`, hint };
    }
    const allowedValues = (keyword === 'const' ? [params.allowedValue] : params.allowedValues) as Json[] | undefined;
    const requirement = allowedValues
      ? `must be ${allowedValues.map((value) => stringifyJson(surrogates.restoreNumbers(structuredClone(value)))).join(' or ')}`
      : message;
    const detail = `${formatSubject(instancePath)} ${requirement}.`;
    return { code: 'INVALID_FIELD', pointer: instancePath, detail, hint: SCHEMA_HINT };
  });
}

const SCHEMA_HINT = "The definition's parameterSchema describes its parameters.";

function formatSubject(pointer: string): string {
  return pointer === '' ? '"parameters"' : `The parameter "${pointer.slice(1).replaceAll('/', '.')}"`;
}

function isWithin(pointer: string, parent: string): boolean {
  return pointer === parent || pointer.startsWith(`${parent}/`);
}
