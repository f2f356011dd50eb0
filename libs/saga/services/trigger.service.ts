import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import type { Principal } from '#auth';
import { Catalog, type CatalogSnapshot, getVisibleCatalog } from '#catalog';
import { FabricError, suggestClosestName, type ValidationIssue } from '#errors';
import { listTriggerIdIssues } from '../core/index.ts';
import type { DefinitionRecord, Trigger } from '../store/definition.repository.ts';
import { TriggerRepository } from '../store/trigger.repository.ts';

/** Validates and stores the `trigger` of a definition. `TriggerSupervisor` consumes its queue. */
@Injectable()
export class TriggerService {
  constructor(
    private readonly repository: TriggerRepository,
    private readonly catalog: Catalog,
  ) {}

  /**
   * DTO validation has removed, and reported, any field of the wrong type. `draftCatalog` has sources that are not
   * stored yet.
   */
  async listIssues(
    { dataSource, queue, sagaId }: Partial<Trigger>,
    caller: Principal,
    draftCatalog?: CatalogSnapshot,
  ): Promise<ValidationIssue[]> {
    const issues = sagaId === undefined ? [] : listTriggerIdIssues(sagaId);
    if (dataSource === undefined || queue === undefined) return issues;
    const snapshot = getVisibleCatalog(draftCatalog ?? (await this.catalog.refresh()), caller);
    const source = snapshot.findSource(dataSource);
    const pointer = '/trigger/dataSource';
    if (!source) {
      const queueSourceNames = snapshot.sources.filter(({ row }) => row.type === 'Queue').map(({ name }) => name);
      const hint = suggestClosestName(dataSource, queueSourceNames);
      issues.push({ code: 'UNKNOWN_SOURCE', pointer, detail: `There is no source "${dataSource}".`, hint });
    } else if (source.row.type !== 'Queue') {
      const detail = `A trigger needs a source of type Queue, and "${source.name}" has the type ${source.row.type}.`;
      issues.push({ code: 'INVALID_FIELD', pointer, detail });
    }
    const queueError = source?.connector.broker?.validateQueueName(queue);
    if (queueError) issues.push({ code: 'INVALID_FIELD', pointer: '/trigger/queue', detail: queueError });
    return issues;
  }

  /** Replaces the trigger of the definition whose stored name is `name`, and clears its errors. */
  async replaceTrigger(manager: EntityManager, name: string, trigger: Trigger | undefined): Promise<void> {
    await this.repository.deleteTrigger(manager, name);
    if (!trigger || trigger.paused) return;
    const dataSource = this.catalog.current.findSource(trigger.dataSource)?.name ?? trigger.dataSource;
    if (await this.repository.insertTrigger(manager, { name, dataSource, queue: trigger.queue })) return;
    throw new FabricError(
      'INVALID_FIELD',
      `Another definition's trigger already consumes the queue "${trigger.queue}" of "${dataSource}".`,
      {
        pointer: '/trigger/queue',
        hint: 'Each message reaches one consumer. Pause that trigger, or use another queue.',
      },
    );
  }

  /** Returns `definitions` with the errors of their triggers added to `lastError`. */
  async addTriggerErrors(definitions: DefinitionRecord[]): Promise<DefinitionRecord[]> {
    const names = definitions.filter(({ body }) => body.trigger).map(({ name }) => name);
    if (names.length === 0) return definitions;
    const errorsByName = await this.repository.readErrors(names);
    return definitions.map((definition) => {
      const errors = [errorsByName.get(definition.name), definition.lastError].filter(Boolean);
      return { ...definition, lastError: errors.join(' ') || undefined };
    });
  }
}
