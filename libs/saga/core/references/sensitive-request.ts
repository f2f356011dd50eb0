import { compileExpression, ExpressionError } from '#expression';
import type { Json, JsonObject } from '#json';
import { getChildSaga, type SagaRequest, type Step, type SubsagaStep, withChildSteps } from '../model/request.ts';
import { flattenSteps } from '../model/step-tree.ts';
import { bindVariables, type VariableTarget } from './expression-variables.ts';
import { getOperand, isComputed, parseReference, UNRESOLVED } from './reference.ts';
import {
  isContainer,
  type KeyPath,
  mapMembers,
  matchesKey,
  parseSensitivePath,
  replaceAtPath,
  replaceAtPaths,
  WILDCARD,
} from './sensitive-paths.ts';

/** What `sensitive` marks in a request, including the `sensitive` of its subsagas' definitions. */
export interface RedactedRequest {
  /** The request with `UNRESOLVED` in place of each sensitive value. */
  readonly request: SagaRequest;
  readonly removedValues: readonly Json[];
  /** The sensitive paths below `parameters`. */
  readonly parameterPaths: readonly KeyPath[];
  /** The sensitive paths in the output of each step or of its items, by an id such as `charge` or `pay/charge`. */
  readonly outputPaths: ReadonlyMap<string, readonly KeyPath[]>;
}

export function hasSensitivePaths({ sensitive, steps }: SagaRequest): boolean {
  return (
    Boolean(sensitive?.length) ||
    flattenSteps(steps).some((step) => (step as SubsagaStep).resolvedDefinition?.sensitive?.length)
  );
}

/** A value that the saga passes to a sensitive parameter of a subsaga is sensitive in the saga too. */
export function redactRequest(request: SagaRequest): RedactedRequest {
  const removedValues: Json[] = [];
  const outputPaths = new Map<string, KeyPath[]>();
  const removeValue = (value: Json): Json => {
    removedValues.push(value);
    return UNRESOLVED;
  };
  const scope = new SensitiveScope('', outputPaths, removeValue);
  const steps = scope.redactSteps(request);
  const parameters = request.parameters && replaceAtPaths(request.parameters, scope.parameterPaths, removeValue);
  return {
    request: { ...request, parameters, steps },
    removedValues,
    parameterPaths: scope.parameterPaths,
    outputPaths,
  };
}

/** Collects the sensitive paths of a saga, or of one subsaga. */
class SensitiveScope {
  readonly parameterPaths: KeyPath[] = [];

  constructor(
    private readonly stepIdPrefix: string,
    private readonly outputPaths: Map<string, KeyPath[]>,
    private readonly removeValue: (value: Json) => Json,
  ) {}

  redactSteps({ steps, sensitive = [] }: Pick<SagaRequest, 'steps' | 'sensitive'>): Step[] {
    for (const target of sensitive.map(parseSensitivePath)) if (target) this.addTarget(target, []);
    return steps.map((step) => this.redactSubsaga(step));
  }

  private redactSubsaga(step: Step): Step {
    const childSaga = getChildSaga(step);
    if (!childSaga) return step;
    const childScope = new SensitiveScope(`${this.stepIdPrefix}${step.id}/`, this.outputPaths, this.removeValue);
    const childSteps = childScope.redactSteps(childSaga);
    let { parameters, forEach } = step;
    const itemPaths: KeyPath[] = [];
    for (const path of childScope.parameterPaths)
      parameters &&= this.redactTemplate(parameters, path.length === 0 ? [WILDCARD] : path, itemPaths) as JsonObject;
    for (const path of itemPaths) forEach &&= this.redactTemplate(forEach, [WILDCARD, ...path], []);
    return { ...withChildSteps(step, childSteps), parameters, forEach };
  }

  /** Removes the literals at `path` of `template`, and marks what its references and expressions there read. */
  private redactTemplate(template: Json, path: KeyPath, itemPaths: KeyPath[]): Json {
    if (isComputed(template)) {
      const reference = getOperand(template, '$from');
      const pathInTarget = reference === undefined ? [] : path;
      for (const target of listTargets(template)) {
        if (target.root === 'item') itemPaths.push([...target.path, ...pathInTarget]);
        else this.addTarget(target, pathInTarget);
      }
      return template;
    }
    if (getOperand(template, '$literal') !== undefined)
      return replaceAtPath(template, ['$literal', ...path], this.removeValue);
    if (!isContainer(template)) return replaceAtPath(template, path, this.removeValue);
    const [pattern = WILDCARD, ...remainingPath] = path;
    return mapMembers(template, (member, key) =>
      matchesKey(pattern, key) ? this.redactTemplate(member, remainingPath, itemPaths) : member,
    );
  }

  private addTarget(target: VariableTarget, pathInTarget: KeyPath): void {
    if (target.root === 'parameters') this.parameterPaths.push([...target.path, ...pathInTarget]);
    if (target.root === 'steps') {
      const path = toItemOutputPath([...target.path, ...pathInTarget]);
      this.outputPaths.getOrInsert(this.stepIdPrefix + target.stepId, []).push(path);
    }
  }
}

/** A path into one item of a `forEach` step applies to every item, and a path into one row to every row. */
function toItemOutputPath(path: KeyPath): KeyPath {
  const [field, ...keys] = path[0] === 'items' ? path.slice(2) : path;
  if (field === undefined) return [];
  if (field === 'row') return ['rows', WILDCARD, ...keys];
  return field === 'rows' && keys.length > 0 ? [field, WILDCARD, ...keys.slice(1)] : [field, ...keys];
}

/** Lists what a `$from` or a `$cel` reads. An invalid one reads nothing, and the planner reports it. */
export function listTargets(template: Json): VariableTarget[] {
  const reference = getOperand(template, '$from');
  if (typeof reference === 'string') return [parseReference(reference) ?? []].flat();
  const expression = getOperand(template, '$cel');
  try {
    return typeof expression === 'string' ? [...bindVariables(compileExpression(expression)).values()] : [];
  } catch (error) {
    if (error instanceof ExpressionError) return [];
    throw error;
  }
}
