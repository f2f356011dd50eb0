import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import type { CatalogEdit } from '#catalog';
import { throwIfInvalid, type ValidationIssue } from '#errors';
import { isJsonObject, type Json } from '#json';
import { DefinitionBatchService } from '#saga';
import { listUndeclaredMembers } from './apply-sets.ts';
import type { ApplyContext } from './catalog-planner.ts';
import { sortByDependencies } from './dependency-order.ts';
import { mapResources, withPointer } from './resource-issues.ts';

/** Validates definitions against a draft of the catalog and against each other. */
@Injectable()
export class DefinitionPlanner {
  constructor(
    private readonly batches: DefinitionBatchService,
    private readonly database: DataSource,
  ) {}

  /** Returns the edits that save and delete the definitions. */
  async planDefinitions({ resources, draft, members, caller, prunedSet }: ApplyContext): Promise<CatalogEdit[]> {
    const cycleIssues: ValidationIssue[] = [];
    const definitions = sortByDependencies(
      resources.definitions,
      ({ body }) => body.name,
      ({ body }) => listSubsagaNames(body.input.steps, body.name),
      ({ pointer }, names) => {
        const detail = `These definitions contain each other in a cycle: ${names.join(' → ')}.`;
        cycleIssues.push({ code: 'DEPENDENCY_CYCLE', pointer: `${pointer}/steps`, detail });
      },
    );
    throwIfInvalid(cycleIssues);
    members.Definition = definitions.map(({ body }) => body.name);
    const prunedNames =
      prunedSet === undefined
        ? []
        : await listUndeclaredMembers(this.database.manager, prunedSet, 'Definition', members.Definition);
    const batch = this.batches.createBatch(draft.snapshot, caller);
    const deletions = prunedNames.map((name) => withPointer('/prune', batch.prepareDelete(name)));
    const invalidNames = new Set<string>();
    const saves = await mapResources(definitions, async ({ name, input }, pointer) => {
      invalidNames.add(name);
      // The errors of a subsaga's definition are reported once, and they fail the request.
      if (listSubsagaNames(input.steps, name).some((subsagaName) => invalidNames.has(subsagaName))) return [];
      const edit = await batch.prepareSave(name, input);
      invalidNames.delete(name);
      return [withPointer(pointer, edit)];
    });
    return [...deletions, ...saves.flat()];
  }
}

/** Lists the other definitions that the unvalidated `steps` of the definition `ownName` refer to, at any depth. */
function listSubsagaNames(steps: Json | undefined, ownName: string): string[] {
  if (!Array.isArray(steps)) return [];
  return steps
    .filter(isJsonObject)
    .flatMap(({ definition, steps: childSteps }) =>
      typeof definition === 'string' && definition !== ownName ? [definition] : listSubsagaNames(childSteps, ownName),
    );
}
