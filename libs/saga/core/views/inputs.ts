import { isJsonObject, type Json, type JsonObject } from '#json';
import type { Step } from '../model/request.ts';
import type { PlannedSaga } from '../model/saga.ts';
import type { SagaState } from '../model/state.ts';
import { getOperation } from '../operations/operations.ts';
import { isIndirect } from '../references/reference.ts';
import type { ReferenceResolver } from '../references/resolver.ts';
import { createRuntimeResolver } from '../references/runtime-resolver.ts';

export interface StepInput {
  readonly input: JsonObject;
  readonly compensationInput?: JsonObject;
}

/** The fields of one member of `StepInput`, and the parameters that their SQL and URLs name. */
interface InputTemplate {
  readonly fields: readonly [string, Json][];
  readonly parameterNames: ReadonlySet<string>;
}

/** All items of a `forEach` share their step. */
const templatesByStep = new WeakMap<Step, Record<keyof StepInput, InputTemplate>>();

/** `@name` in SQL, or `{name}` in a URL. */
const PARAMETER_PATTERN = /@([\p{L}\p{N}_]+)|\{([^{}]+)\}/gu;

/** Returns the fields of a step. Each reference that has a value in `state` is replaced by that value. */
export function describeStepInput(saga: PlannedSaga, state: SagaState, stepIndex: number): StepInput {
  const input = resolveStepInput(saga, state, stepIndex, 'input');
  const compensationInput = resolveStepInput(saga, state, stepIndex, 'compensationInput');
  return { input, ...(Object.keys(compensationInput).length > 0 && { compensationInput }) };
}

/** Returns one member of `describeStepInput`. It is empty if the step has no such fields. */
export function resolveStepInput(
  saga: PlannedSaga,
  state: SagaState,
  stepIndex: number,
  member: keyof StepInput,
): JsonObject {
  const resolver = createRuntimeResolver(saga, state, stepIndex);
  const { step } = resolver;
  if (step.forEach !== undefined && !saga.plan[stepIndex]!.item)
    return member === 'input' ? { forEach: resolveAvailableReferences(resolver, step.forEach) } : {};
  const { fields, parameterNames } = templatesByStep.getOrInsertComputed(step, buildInputTemplates)[member];
  const input = resolveEntries(resolver, fields);
  if (parameterNames.size === 0) return input;
  const selectParameters = (parameters: JsonObject): [string, Json][] =>
    [...parameterNames].filter((name) => Object.hasOwn(parameters, name)).map((name) => [name, parameters[name]!]);
  const parameters = {
    ...Object.fromEntries(selectParameters(resolver.scopeParameters)),
    ...resolveEntries(resolver, selectParameters(step.parameters ?? {})),
  };
  return Object.keys(parameters).length > 0 ? { ...input, parameters } : input;
}

function buildInputTemplates(step: Step): Record<keyof StepInput, InputTemplate> {
  const buildTemplate = (fieldNames: readonly string[]): InputTemplate => {
    const fields = Object.entries(step).filter(([name, value]) => fieldNames.includes(name) && value !== undefined);
    const texts = fields.filter(([name]) => /(sql|url)$/i.test(name)).map(([, text]) => text as string);
    const matches = texts.flatMap((text) => [...text.matchAll(PARAMETER_PATTERN)]);
    return { fields, parameterNames: new Set(matches.map(([, sqlName, urlName]) => (sqlName ?? urlName)!)) };
  };
  const { actionFields, compensationFields } = getOperation(step);
  return { input: buildTemplate([...actionFields, 'when']), compensationInput: buildTemplate(compensationFields) };
}

function resolveEntries(resolver: ReferenceResolver, entries: readonly [string, Json][]): JsonObject {
  return Object.fromEntries(entries.map(([name, value]) => [name, resolveAvailableReferences(resolver, value)]));
}

/** Like `resolver.resolve`, but leaves a reference that has no value unchanged. */
function resolveAvailableReferences(resolver: ReferenceResolver, value: Json): Json {
  if (Array.isArray(value)) return value.map((item) => resolveAvailableReferences(resolver, item));
  if (!isJsonObject(value)) return value;
  if (!isIndirect(value)) return resolveEntries(resolver, Object.entries(value));
  resolver.issues.length = 0;
  const resolvedValue = resolver.resolve(value, '');
  return resolver.issues.length === 0 ? resolvedValue : value;
}
