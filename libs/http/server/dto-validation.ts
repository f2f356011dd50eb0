import {
  getMetadataStorage,
  type MetadataStorage,
  type ValidatorConstraintInterface,
  ValidationTypes,
} from 'class-validator';
import { suggestClosestName, type ValidationIssue, MAX_ISSUES, appendPointer, throwIfInvalid } from '#errors';
import { isJsonObject, type JsonObject } from '#json';
import { NESTED_RULE, ONE_OF_RULE, findCaseInsensitive, PREDICATE_RULE } from './field-decorators.ts';

export type DtoClass<T extends object = object> = abstract new () => T;

interface FieldRules {
  isOptional: boolean;
  readonly rules: ValidatorConstraintInterface[];
  enumValues?: readonly string[];
  nestedClass?: DtoClass;
}

interface DtoRules {
  readonly byName: ReadonlyMap<string, FieldRules>;
  readonly requiredNames: readonly string[];
}

type RuleMetadata = ReturnType<MetadataStorage['getTargetValidationMetadatas']>[number];

/** Other class-validator rules need arguments, options or conditions that `collectDtoIssues` does not evaluate. */
const SUPPORTED_RULE_NAMES = new Set(['isOptional', PREDICATE_RULE, ONE_OF_RULE, NESTED_RULE]);

const rulesByDtoClass = new Map<DtoClass, DtoRules>();

/**
 * Validates `value` against the class-validator rules of `dtoClass`, and appends to `issues`. Modifies `value`: removes
 * null and invalid fields, and normalizes the letter case of enum values. Visits only the fields that are present;
 * `validateSync` visits all declared fields and collects their rules on every call, which costs more than planning and
 * running a step.
 */
export function collectDtoIssues(dtoClass: DtoClass, value: unknown, pointer: string, issues: ValidationIssue[]): void {
  if (!isJsonObject(value)) {
    issues.push({ code: 'INVALID_FIELD', pointer, detail: `${pointer ? 'This' : 'The body'} must be a JSON object.` });
    return;
  }
  const { byName, requiredNames } = getDtoRules(dtoClass);
  for (const name of requiredNames) {
    if (value[name] === undefined || value[name] === null) {
      issues.push({ code: 'INVALID_FIELD', pointer: appendPointer(pointer, name), detail: `"${name}" is required.` });
    }
  }
  for (const name of Object.keys(value)) {
    const field = byName.get(name);
    if (value[name] !== null && field && validateField(field, value, name, pointer, issues)) continue;
    if (value[name] !== null && !field && issues.length < MAX_ISSUES) {
      const hint = suggestClosestName(name, byName.keys()) ?? `The fields are ${[...byName.keys()].join(', ')}.`;
      issues.push({
        code: 'UNKNOWN_FIELD',
        pointer: appendPointer(pointer, name),
        detail: `"${name}" is not a known field here.`,
        hint,
      });
    }
    delete value[name];
  }
}

/** Returns `value` typed as `dtoClass`. Throws a 422 error that lists every issue. */
export function validateDto<T extends object>(dtoClass: DtoClass<T>, value: unknown, pointer = ''): T {
  const issues: ValidationIssue[] = [];
  collectDtoIssues(dtoClass, value, pointer, issues);
  throwIfInvalid(issues);
  return value as T;
}

export function hasField(dtoClass: DtoClass, name: string): boolean {
  return getDtoRules(dtoClass).byName.has(name);
}

export function isDtoClass(type: unknown): type is DtoClass {
  return typeof type === 'function' && getDtoRules(type as DtoClass).byName.size > 0;
}

function validateField(
  { rules, enumValues, nestedClass }: FieldRules,
  object: JsonObject,
  name: string,
  pointer: string,
  issues: ValidationIssue[],
): boolean {
  const value = object[name];
  const failedRule = rules.find((rule) => !rule.validate(value));
  if (failedRule) {
    issues.push({
      code: 'INVALID_FIELD',
      pointer: appendPointer(pointer, name),
      detail: `"${name}" must be ${failedRule.defaultMessage!()}.`,
    });
    return false;
  }
  if (enumValues) object[name] = findCaseInsensitive(enumValues, value)!;
  if (nestedClass && Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      if (issues.length < MAX_ISSUES)
        collectDtoIssues(nestedClass, item, `${appendPointer(pointer, name)}/${index}`, issues);
    }
  } else if (nestedClass) {
    collectDtoIssues(nestedClass, value, appendPointer(pointer, name), issues);
  }
  return true;
}

/** Throws if any loaded class has a class-validator decorator that this validator does not support. */
export function assertDtoRulesSupported(): void {
  // class-validator has no public method that lists the decorated classes.
  const { validationMetadatas } = getMetadataStorage() as unknown as {
    validationMetadatas: Map<DtoClass, RuleMetadata[]>;
  };
  for (const [target, rules] of validationMetadatas) for (const rule of rules) assertRuleSupported(target, rule);
}

function assertRuleSupported(target: DtoClass, { name, type, propertyName, each, groups }: RuleMetadata): void {
  if (SUPPORTED_RULE_NAMES.has(name ?? '') && !each && !groups?.length) return;
  throw new Error(
    `${target.name}.${propertyName} has the class-validator rule "${name ?? type}", which the DTO validator does not support. ` +
      'Use @IsOptional() without options, or a decorator from #http/server.',
  );
}

function getDtoRules(dtoClass: DtoClass): DtoRules {
  return rulesByDtoClass.getOrInsertComputed(dtoClass, readDtoRules);
}

function readDtoRules(dtoClass: DtoClass): DtoRules {
  const storage = getMetadataStorage();
  const rulesByName = new Map<string, FieldRules>();
  for (const rule of storage.getTargetValidationMetadatas(dtoClass, '', false, false)) {
    const field = rulesByName.get(rule.propertyName) ?? { isOptional: false, rules: [] };
    rulesByName.set(rule.propertyName, field);
    if (rule.type === ValidationTypes.CONDITIONAL_VALIDATION) field.isOptional = true;
    else field.rules.push(...storage.getTargetValidatorConstraints(rule.constraintCls).map(({ instance }) => instance));
    if (rule.name === ONE_OF_RULE) field.enumValues = rule.constraints[0] as string[];
    if (rule.name === NESTED_RULE) field.nestedClass = rule.constraints[0] as DtoClass;
  }
  return {
    byName: rulesByName,
    requiredNames: [...rulesByName].filter(([, field]) => !field.isOptional).map(([name]) => name),
  };
}
