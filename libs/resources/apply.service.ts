import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import type { Principal } from '#auth';
import { Catalog, StaleDraftError } from '#catalog';
import { FabricError } from '#errors';
import { StagedUploadService } from '#files';
import { type Json, parseJson, stringifyJson } from '#json';
import { DefinitionBatchService } from '#saga';
import { addMembers, createEmptyMembers, listUndeclaredMembers } from './apply-sets.ts';
import { CatalogPlanner } from './catalog-planner.ts';
import { DefinitionPlanner } from './definition-planner.ts';
import { listChanges } from './differences.ts';
import { parseResources } from './parse-resources.ts';
import { listResourceStates } from './resource-state.ts';
import { type ApplyRequestDto, type ApplyResultDto, RESOURCE_KINDS } from './resources.dto.ts';

const MAX_ATTEMPTS = 3;

/** Makes the stored resources equal to a list of documents, in one transaction. */
@Injectable()
export class ApplyService {
  constructor(
    private readonly catalog: Catalog,
    private readonly catalogPlanner: CatalogPlanner,
    private readonly definitionPlanner: DefinitionPlanner,
    private readonly definitions: DefinitionBatchService,
    private readonly uploads: StagedUploadService,
    private readonly database: DataSource,
  ) {}

  async applyResources(request: ApplyRequestDto, caller: Principal): Promise<ApplyResultDto> {
    if (caller.ownerTeam !== undefined)
      throw new FabricError('INVALID_FIELD', 'Applied resources are shared by all teams, so "?team=" cannot be set.');
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      try {
        return await this.attemptApply(request, caller);
      } catch (error) {
        if (!(error instanceof StaleDraftError)) throw error;
      }
    }
    throw new FabricError(
      'UNAVAILABLE',
      `Other requests changed the catalog during each of ${MAX_ATTEMPTS} attempts.`,
      {
        hint: 'Nothing was applied. Try again.',
      },
    );
  }

  private async attemptApply(request: ApplyRequestDto, caller: Principal): Promise<ApplyResultDto> {
    const { dryRun = false, prune, set: setName = 'default' } = request;
    // Validation modifies the documents, so each attempt needs a copy.
    const resources = await parseResources(parseJson(stringifyJson(request.resources)) as Json[]);
    await using disposables = new AsyncDisposableStack();
    await using draft = await this.catalog.createDraft();
    const members = createEmptyMembers();
    const context = { resources, caller, prunedSet: prune ? setName : undefined, draft, members, disposables };
    await this.catalogPlanner.planCatalog(context);
    const definitionEdits = await this.definitionPlanner.planDefinitions(context);

    const { changes } = await draft.runEdits(
      async (manager) => {
        await this.definitions.lockDefinitions(manager);
        const before = listResourceStates(draft.base, await this.definitions.listSharedDefinitions(manager));
        for (const edit of definitionEdits) await edit(manager);
        const after = listResourceStates(draft.snapshot, await this.definitions.listSharedDefinitions(manager));
        return { changes: listChanges(before, after), hasNewMembers: await addMembers(manager, setName, members) };
      },
      (result) => !dryRun && (result.changes.length > 0 || result.hasNewMembers),
    );
    await this.catalog.refresh();
    if (prune && !dryRun)
      await this.uploads.deleteUnused(
        await listUndeclaredMembers(this.database.manager, setName, 'File', members.File),
        caller,
      );

    const declaredCount = RESOURCE_KINDS.reduce((count, kind) => count + new Set(members[kind]).size, 0);
    const changedCount = changes.filter(({ kind, name }) => members[kind].includes(name)).length;
    return { changes, unchangedCount: declaredCount - changedCount };
  }
}
