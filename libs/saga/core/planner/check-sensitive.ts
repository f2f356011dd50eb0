import { MASK } from '#connector';
import { appendPointer, suggestClosestName, type ValidationIssue } from '#errors';
import { stringifyJson } from '#json';
import { getChildSaga, type SagaRequest, type Step } from '../model/request.ts';
import { getOperation } from '../operations/operations.ts';
import { NO_STEP, UNRESOLVED } from '../references/resolver-context.ts';
import { ReferenceResolver } from '../references/resolver.ts';
import {
  type KeyPath,
  listSensitiveParameterPaths,
  matchesKey,
  parseSensitivePath,
  replaceAtPaths,
  WILDCARD,
} from '../references/sensitive-paths.ts';
import { hasSensitivePaths, redactRequest } from '../references/sensitive-request.ts';
import type { Submission } from './plan-step.ts';

type PathIssue = Pick<ValidationIssue, 'detail' | 'hint'>;

/** Validates `sensitive`, and the uses of the values that it marks. */
export function checkSensitivePaths(submission: Submission, issues: ValidationIssue[]): void {
  const { request, malformed } = submission;
  if (malformed?.size || !hasSensitivePaths(request)) return;
  request.sensitive?.forEach((text, index) => {
    const issue = findPathIssue(request, text);
    if (issue) issues.push({ code: 'INVALID_REFERENCE', pointer: `/sensitive/${index}`, ...issue });
  });
  replaceAtPaths(request.parameters ?? {}, listSensitiveParameterPaths(request.sensitive), (value, location) => {
    if (value !== MASK) return value;
    issues.push({
      code: 'INVALID_FIELD',
      pointer: location.reduce(appendPointer, '/parameters'),
      detail: `The sensitive parameter "${location.join('.')}" is masked, so its steps would receive the mask.`,
      hint: 'Specify the value.',
    });
    return value;
  });
  if (issues.length === 0 && request.locks) checkLocks(submission, issues);
}

function findPathIssue(request: SagaRequest, text: string): PathIssue | undefined {
  const parsedPath = parseSensitivePath(text);
  if (!parsedPath) {
    const hint = 'A path is "parameters.NAME" or "steps.ID.FIELD", and may continue with keys or "*".';
    return { detail: `"${text}" in "sensitive" is not a path.`, hint };
  }
  return parsedPath.root === 'parameters'
    ? findMisspelledParameter(request, parsedPath.path)
    : findOutputPathIssue(request, parsedPath.stepId, parsedPath.path);
}

/** A parameter may be optional, so an absent name is an issue only if no step mentions it and another name is similar. */
function findMisspelledParameter(
  { parameters = {}, steps, output }: SagaRequest,
  [name]: KeyPath,
): PathIssue | undefined {
  const suppliedNames = Object.keys(parameters);
  if (name === undefined || name === WILDCARD || suppliedNames.some((key) => matchesKey(name, key))) return undefined;
  const templateText = stringifyJson([steps, output]);
  if (templateText.includes(name)) return undefined;
  const readNames = Array.from(templateText.matchAll(/parameters\.(\w+)/g), ([, readName]) => readName!);
  const hint = suggestClosestName(name, [...new Set([...suppliedNames, ...readNames])]);
  return hint === undefined ? undefined : { detail: `"sensitive" names the unknown parameter "${name}".`, hint };
}

function findOutputPathIssue(request: SagaRequest, stepId: string, [field]: KeyPath): PathIssue | undefined {
  let step: Step | undefined;
  for (const id of stepId.split('/')) {
    const steps: readonly Step[] = step ? (getChildSaga(step)?.steps ?? []) : request.steps;
    step = steps.find((candidate) => candidate.id === id);
    if (step) continue;
    const ids = steps.map((candidate) => candidate.id);
    return { detail: `"sensitive" names the unknown step "${stepId}".`, hint: suggestClosestName(id, ids) };
  }
  const fields = [...getOperation(step!).outputFields, ...(step!.forEach === undefined ? [] : ['items'])];
  if (field === WILDCARD || fields.includes(field!)) return undefined;
  return {
    detail: `"sensitive" names "${field}", which is not in the output of step "${stepId}".`,
    hint: fields.length === 0 ? undefined : `The fields are ${fields.join(', ')}.`,
  };
}

/** Lock names are compared in SQL and listed by the API, so they can be neither encrypted nor masked. */
function checkLocks({ sagaId, request, hasOpenParameters }: Submission, issues: ValidationIssue[]): void {
  if (hasOpenParameters) return;
  const context = { sagaId, request: redactRequest(request).request, hasUnresolvedParameters: true };
  const resolver = new ReferenceResolver(context, NO_STEP, () => UNRESOLVED);
  request.locks!.forEach((lock, index) => {
    if (![resolver.resolve(lock, '')].flat().includes(UNRESOLVED)) return;
    issues.push({
      code: 'INVALID_REFERENCE',
      pointer: `/locks/${index}`,
      detail: '"locks" cannot read a sensitive parameter, because lock names are stored as plaintext.',
      hint: 'Use an id that is not sensitive.',
    });
  });
}
