import { Injectable } from '@nestjs/common';
import type { Principal } from '#auth';
import { FabricError, MAX_ISSUES, type ValidationIssue } from '#errors';
import { estimateJsonLength, type Json } from '#json';
import { Settings } from '#runtime';
import { getChildSaga, mapStepTree, type Step, type SubsagaStep, withChildSteps } from '../core/index.ts';
import { DefinitionCache } from '../store/definition-cache.ts';
import { type DefinitionFinder, findVisibleDefinition } from '../store/definition-lookup.ts';
import { type Definition, DefinitionRepository } from '../store/definition.repository.ts';
import { describeMissingDefinition } from './missing-definition.ts';
import { assertSubsagaDepth, assertStepCount, type ParsedRequest } from './parse-request.ts';

/** A definition whose steps contain the step that is being resolved. Without `version`, it is being saved. */
interface EnclosingDefinition {
  readonly name: string;
  readonly version?: number;
}

/** What the names in a list of steps are resolved against. */
interface ResolutionScope {
  /** The author of the steps. */
  readonly author: Principal;
  readonly enclosingDefinitions: readonly EnclosingDefinition[];
}

/** Kept outside `resolvedDefinition`, which is stored and shown with the request. */
const authorsByResolvedDefinition = new WeakMap<object, Principal>();

/** Copies the definitions that subsagas name into a request, which fixes their versions for the life of the saga. */
@Injectable()
export class SubsagaDefinitionsService {
  constructor(
    private readonly repository: DefinitionRepository,
    private readonly cache: DefinitionCache,
    private readonly settings: Settings,
  ) {}

  /** Returns `parsedRequest` with a `resolvedDefinition` on each subsaga that has `definition`, or with an issue for it. */
  async resolveDefinitions(parsedRequest: ParsedRequest, author: Principal): Promise<ParsedRequest> {
    const resolver = new DefinitionResolver(this.repository, parsedRequest.draft ?? this.cache, this.settings);
    const { request, issues, malformedStepIndexes, definition, savedDefinitionName } = parsedRequest;
    const enclosingDefinitions = savedDefinitionName === undefined ? definition : { name: savedDefinitionName };
    const steps = await resolver.resolveSteps(
      request.steps,
      '',
      0,
      { author, enclosingDefinitions: enclosingDefinitions ? [enclosingDefinitions] : [] },
      malformedStepIndexes,
    );
    return { ...parsedRequest, request: { ...request, steps }, issues: [...issues, ...resolver.issues] };
  }
}

export function findAuthor(resolvedDefinition: object): Principal | undefined {
  return authorsByResolvedDefinition.get(resolvedDefinition);
}

export function isSubsaga(step: Step): step is SubsagaStep {
  return 'definition' in step || getChildSaga(step) !== undefined;
}

/** Returns `steps` as they were submitted, without the server's copies of definitions. */
export function omitResolvedDefinitions(steps: readonly Step[]): Step[] {
  return mapStepTree(steps, (step) => (isSubsaga(step) ? { ...step, resolvedDefinition: undefined } : step));
}

/** Resolves one request. A few small definitions can expand exponentially, so it checks the limits as it proceeds. */
class DefinitionResolver {
  readonly issues: ValidationIssue[] = [];
  /** Each name is read once, so that all the subsagas of a saga agree on the latest version. */
  private readonly definitions = new Map<string, Promise<Definition | undefined>>();
  private definitionNames?: Promise<string[]>;
  private stepCount = 0;
  private copiedLength = 0;

  constructor(
    private readonly repository: DefinitionRepository,
    private readonly cache: DefinitionFinder,
    private readonly settings: Settings,
  ) {}

  async resolveSteps(
    steps: readonly Step[],
    parentPointer: string,
    depth: number,
    scope: ResolutionScope,
    malformedStepIndexes?: ReadonlySet<number>,
  ): Promise<Step[]> {
    assertSubsagaDepth(depth, parentPointer);
    assertStepCount((this.stepCount += steps.length), this.settings.maxSteps, parentPointer);
    const resolvedSteps = [...steps];
    for (const [index, step] of steps.entries()) {
      if (!isSubsaga(step) || malformedStepIndexes?.has(index) || this.issues.length >= MAX_ISSUES) continue;
      const pointer = `${parentPointer}/steps/${index}`;
      resolvedSteps[index] = step.steps
        ? withChildSteps(step, await this.resolveSteps(step.steps, pointer, depth + 1, scope))
        : await this.resolveDefinition(step, pointer, depth + 1, scope);
    }
    return resolvedSteps;
  }

  private async resolveDefinition(
    step: SubsagaStep,
    pointer: string,
    depth: number,
    { author, enclosingDefinitions }: ResolutionScope,
  ): Promise<SubsagaStep> {
    const name = step.definition!;
    const definition = await this.definitions.getOrInsertComputed(
      JSON.stringify([name, step.version, author.ownerTeam, author.definitions]),
      () => findVisibleDefinition(this.cache, author, name, step.version),
    );
    const cycleStart = enclosingDefinitions.findIndex(
      (outerDefinition) =>
        outerDefinition.name === name &&
        outerDefinition.version === (outerDefinition.version ? definition?.version : step.version),
    );
    if (cycleStart >= 0) {
      const names = [...enclosingDefinitions.slice(cycleStart).map((outerDefinition) => outerDefinition.name), name];
      this.issues.push({
        code: 'DEPENDENCY_CYCLE',
        pointer: `${pointer}/definition`,
        detail: `These definitions contain each other in a cycle: ${names.join(' → ')}.`,
        hint: 'A subsaga is expanded at submission, so it cannot be recursive.',
      });
      return step;
    }
    if (!definition) {
      const names = await (this.definitionNames ??= this.repository.listNames());
      const description = describeMissingDefinition(names, author, name, step.version);
      this.issues.push({ code: 'UNKNOWN_DEFINITION', pointer: `${pointer}/definition`, ...description });
      return step;
    }
    const { version, body } = definition;
    if (body.locks?.length) {
      this.issues.push({
        code: 'INVALID_FIELD',
        pointer: `${pointer}/definition`,
        detail: `The definition "${name}" has "locks", so it cannot be a subsaga.`,
        hint: 'A saga acquires all its locks before its first step. Move "locks" to the outermost saga or definition.',
      });
      return step;
    }
    this.countCopiedLength(body as unknown as Json, pointer);
    const steps = await this.resolveSteps(body.steps, pointer, depth, {
      author: definition.author,
      enclosingDefinitions: [...enclosingDefinitions, { name, version }],
    });
    const { output, parameterSchema, sensitive } = body;
    const resolvedDefinition = { version, steps, output, parameterSchema, sensitive };
    authorsByResolvedDefinition.set(resolvedDefinition, definition.author);
    return { ...step, resolvedDefinition };
  }

  private countCopiedLength(body: Json, pointer: string): void {
    const { maxBodyBytes } = this.settings;
    this.copiedLength += estimateJsonLength(body);
    if (this.copiedLength <= maxBodyBytes) return;
    throw new FabricError('LIMIT_EXCEEDED', `The definitions of the saga's subsagas exceed ${maxBodyBytes} bytes.`, {
      pointer,
      hint: 'A definition counts once for each subsaga that names it. The setting KIWI_MAX_BODY_BYTES raises the limit.',
    });
  }
}
