import type { ValidationIssue } from '#errors';
import { compileExpression } from '#expression';
import { type Json, type JsonObject, stringifyJson } from '#json';
import type { SagaRequest } from '../model/request.ts';
import { getOperand, isComputed, parseReference } from '../references/reference.ts';
import { NO_STEP, type ResolverContext, UNRESOLVED } from '../references/resolver-context.ts';
import { ReferenceResolver } from '../references/resolver.ts';
import { type KeyPath, matchesKey } from '../references/sensitive-paths.ts';
import { listTargets, redactRequest } from '../references/sensitive-request.ts';

// A trigger's `sagaId` is an expression's text, a `$cel` or a `$from`.

const POINTER = '/trigger/sagaId';

export function listTriggerIdIssues(sagaId: Json): ValidationIssue[] {
  const value = toComputedValue(sagaId);
  if (!isComputed(value)) return [createIssue('"sagaId" must be an expression, or an object with "$cel" or "$from".')];
  const issues: ValidationIssue[] = [];
  resolveValue(value, { sagaId: '', request: { steps: [] }, hasOpenParameters: true }, issues);
  if (issues.length > 0) return issues;
  const variableNames = listVariableNames(value);
  if (variableNames.length === 0)
    return [createIssue('"sagaId" must read "parameters", or every message would have the same id.')];
  return variableNames
    .filter((name) => name !== 'parameters')
    .map((name) => createIssue(`"sagaId" cannot read "${name}", because a redelivery must give the same id.`));
}

/** `sagaId` must be valid, and `request` must include the definitions of its subsagas. */
export function listSensitiveTriggerIdIssues(sagaId: Json, request: SagaRequest): ValidationIssue[] {
  const { parameterPaths } = redactRequest(request);
  const overlapsSensitivePath = (readPath: KeyPath): boolean =>
    parameterPaths.some((path) =>
      path.slice(0, readPath.length).every((pattern, index) => matchesKey(pattern, readPath[index]!)),
    );
  const targets = listTargets(toComputedValue(sagaId));
  if (!targets.some((target) => target.root === 'parameters' && overlapsSensitivePath(target.path))) return [];
  const issue = createIssue('"sagaId" cannot read a sensitive parameter, because ids are stored as plaintext.');
  return [{ ...issue, hint: 'Read a parameter that is not sensitive, or omit "sagaId" to use the id of the message.' }];
}

/** Returns the id for `parameters`, or adds an issue. An integer is converted to text. */
export function resolveTriggerId(sagaId: Json, parameters: JsonObject, issues: ValidationIssue[]): string | undefined {
  const value = resolveValue(toComputedValue(sagaId), { sagaId: '', request: { steps: [], parameters } }, issues);
  if (issues.length > 0) return undefined;
  const id = typeof value === 'string' ? value : /^-?\d+$/.exec(stringifyJson(value))?.[0];
  if (id === undefined) issues.push(createIssue('"sagaId" must give text or an integer.'));
  return id;
}

function toComputedValue(sagaId: Json): Json {
  return typeof sagaId === 'string' ? { $cel: sagaId } : sagaId;
}

function resolveValue(value: Json, context: ResolverContext, issues: ValidationIssue[]): Json {
  return new ReferenceResolver(context, NO_STEP, () => UNRESOLVED, issues).resolve(value, POINTER);
}

/** `value` must be a valid `$cel` or `$from`. */
function listVariableNames(value: Json): string[] {
  const text = getOperand(value, '$cel') as string | undefined;
  if (text === undefined) return [parseReference(getOperand(value, '$from') as string)!.root];
  return compileExpression(text).variableUses.map(({ name }) => name);
}

function createIssue(detail: string): ValidationIssue {
  return { code: 'INVALID_FIELD', pointer: POINTER, detail };
}
