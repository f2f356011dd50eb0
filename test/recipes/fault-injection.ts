import { readRecipeFile, type RecipeCase } from './recipe.ts';

/** The id of an added step that fails after all the others. */
export const LAST_STEP_ID = 'injected-last';
const FAULT_STEP = { id: 'injected-fault', operation: 'wait', durationMs: 1 };

/** The documents of one run. Fault injection modifies them in place. */
export interface RecipeDocuments {
  readonly request: any;
  readonly definitions: Map<string, any>;
}

export function readDocuments({ file, definitions = [], parameters }: RecipeCase): RecipeDocuments {
  const request = readRecipeFile(file);
  return {
    request: parameters ? { ...request, parameters: { ...request.parameters, ...parameters } } : request,
    definitions: new Map(definitions.map((name) => [name, readRecipeFile(`${name}.definition`)])),
  };
}

/** Returns the steps of a request or a step, whether they are inline or in a definition. */
function getChildSteps({ definitions }: RecipeDocuments, parent: any): any[] | undefined {
  return parent.steps ?? definitions.get(parent.definition)?.steps;
}

/** Lists the path of each step that has no steps of its own, such as `order` or `pay/charge`. */
export function listStepPaths(documents: RecipeDocuments, parent = documents.request): string[] {
  return getChildSteps(documents, parent)!.flatMap((step) =>
    getChildSteps(documents, step) ? listStepPaths(documents, step).map((path) => `${step.id}/${path}`) : [step.id],
  );
}

/**
 * Makes the step at `path` fail without an effect, even if its `when` is false. The service rejects an HTTP call with
 * 422. Any other step gets a condition that reads a missing value.
 */
export function injectFailure(documents: RecipeDocuments, path: string): void {
  let siblings = getChildSteps(documents, documents.request)!;
  if (path === LAST_STEP_ID) siblings.push({ ...FAULT_STEP, id: path, dependsOn: siblings.map(({ id }) => id) });
  const ids = path.split('/');
  for (const parentId of ids.slice(0, -1)) siblings = getChildSteps(documents, findStep(siblings, parentId))!;
  const step = findStep(siblings, ids.at(-1)!);

  step.dependsOn = [...new Set([...(step.dependsOn ?? []), ...listConditionDependencies(step, siblings)])];
  delete step.when;
  if (step.actionUrl) {
    step.actionUrl = '/status/422';
  } else {
    step.when = { [`steps.${FAULT_STEP.id}.body.missing`]: true };
    siblings.push(FAULT_STEP);
  }
}

function findStep(steps: any[], stepId: string): any {
  return steps.find(({ id }) => id === stepId);
}

function listConditionDependencies({ when = {} }: any, siblings: any[]): string[] {
  const matches = JSON.stringify(when).matchAll(/\b(?:steps|outcomes)(?:\.|\[\\?["'])([\w-]+)/g);
  return [...matches].map(([, id]) => id!).filter((id) => findStep(siblings, id));
}
