import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import type { Principal } from '#auth';
import type { CatalogSnapshot } from '#catalog';
import type { JsonObject } from '#json';
import { DefinitionCache } from '../store/definition-cache.ts';
import { parseStoredName } from '../store/definition-names.ts';
import { type Definition, type DefinitionBody, DefinitionRepository } from '../store/definition.repository.ts';
import { maskSecrets } from '../store/request-secrets.ts';
import { type DefinitionEdit, DefinitionService } from './definition.service.ts';
import { isSameJson, type ValidationDraft } from './parse-request.ts';

/** The latest version of a definition that no team owns. */
export interface SharedDefinition {
  readonly name: string;
  readonly body: DefinitionBody;
  readonly maskedBody: DefinitionBody;
}

/** Prepares changes to several shared definitions that commit together with changes to the catalog. */
@Injectable()
export class DefinitionBatchService {
  constructor(
    private readonly definitions: DefinitionService,
    private readonly repository: DefinitionRepository,
    private readonly cache: DefinitionCache,
  ) {}

  /** `catalog` is the catalog as it will be when the batch commits. */
  createBatch(catalog: CatalogSnapshot, caller: Principal): DefinitionBatch {
    return new DefinitionBatch(this.definitions, this.cache, catalog, caller);
  }

  /** Must precede the edits of a batch in their transaction. */
  lockDefinitions(manager: EntityManager): Promise<void> {
    return this.repository.lockDefinitions(manager);
  }

  async listSharedDefinitions(manager: EntityManager): Promise<SharedDefinition[]> {
    const definitionsByName = await this.repository.listLatestDecrypted(manager);
    const sharedNames = [...definitionsByName.keys()].filter((name) => parseStoredName(name).ownerTeam === undefined);
    return sharedNames.sort().map((name) => {
      const { body } = definitionsByName.get(name)!;
      return { name, body, maskedBody: maskSecrets(body) };
    });
  }
}

/** Validates each definition as if the changes that were prepared before it had been stored. */
class DefinitionBatch implements ValidationDraft {
  /** The value of a deleted definition is undefined. */
  private readonly pendingDefinitions = new Map<string, Definition | undefined>();

  constructor(
    private readonly definitions: DefinitionService,
    private readonly cache: DefinitionCache,
    readonly catalog: CatalogSnapshot,
    private readonly caller: Principal,
  ) {}

  async prepareSave(name: string, input: JsonObject): Promise<DefinitionEdit> {
    const edit = await this.definitions.prepareSave(name, input, this.caller, this);
    // Validation has normalized `input` in place.
    const body = input as unknown as DefinitionBody;
    const latest = await this.cache.findDefinition(name);
    if (!latest || !(await isSameJson(latest.body, body)))
      this.pendingDefinitions.set(name, { version: (latest?.version ?? 0) + 1, body, author: this.caller });
    return edit;
  }

  prepareDelete(name: string): DefinitionEdit {
    this.pendingDefinitions.set(name, undefined);
    return this.definitions.prepareDelete(name, this.caller);
  }

  async findDefinition(name: string, version?: number): Promise<Definition | undefined> {
    const pending = this.pendingDefinitions.get(name);
    const isStored = pending ? (version ?? pending.version) !== pending.version : !this.pendingDefinitions.has(name);
    return isStored ? this.cache.findDefinition(name, version) : pending;
  }
}
